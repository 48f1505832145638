package kustomize

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/suggest"
)

// IdlePatch is the rule of a patch that kustomize applies to nothing.
var IdlePatch = &finding.Rule{
	Name:     "idle-patch",
	Severity: finding.Warning,
	Summary:  "A patch's target names an object that the kustomization does not have, so the patch does nothing.",
	Help:     "kustomize passes over such a patch in silence. It happens when an object is renamed, or moves to another API version.",
	Example:  "patches:\n  - target: {kind: Deployment, name: wbe}\n    path: replicas.yaml\n",
	Remedy:   "Mend the target, or delete the patch.",
}

// idlePatches must be given all the objects of a build that lacks nothing.
// A Component's patches are for whoever includes it, and prefixes give objects names that neither end of the build shows.
func (t *tree) idlePatches(built []parsedObject) (findings []finding.Finding) {
	if slices.ContainsFunc(t.kustomizations, func(k *kustomization) bool { return k.has("namePrefix") || k.has("nameSuffix") }) {
		return nil
	}
	for _, k := range t.kustomizations {
		if k.document == nil || k.isComponent() {
			continue
		}
		objects := sync.OnceValue(func() []start {
			all := t.starts(k, nil)
			for _, object := range built {
				all = append(all, startsOf("", object.items)...)
			}
			return all
		})
		typed := &k.decode(false).typed
		for field, patches := range map[string][]types.Patch{"patches": typed.Patches, "patchesJson6902": typed.PatchesJson6902} { //nolint:staticcheck // People still write it.
			for i, patch := range patches {
				at := objpath.Of(field).Index(i).Key("target")
				if patch.Target == nil || patch.Target.Name == "" || !k.wrote(at) {
					continue
				}
				if found := whyIdle(patch.Target, objects()); found != nil {
					found.Place, _ = k.document.Locate(at)
					findings = append(findings, *found)
				}
			}
		}
	}
	slices.SortFunc(findings, func(a, b finding.Finding) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	return findings
}

// whyIdle goes by kind and name alone, since namespaces and labels change on the way.
func whyIdle(target *types.Selector, objects []start) *finding.Finding {
	selector, _ := types.NewSelectorRegex(target) // The build has compiled it.
	if selector == nil || sight.HasPlaceholder(target.Name) {
		return nil
	}
	var hint string
	var ofKind []string
	for _, object := range objects {
		isOfKind := selector.MatchGvk(resid.NewGvk(object.kind.Group, object.kind.Version, object.kind.Kind))
		switch isNamed := selector.MatchName(object.name); {
		case isOfKind && isNamed:
			return nil
		case isOfKind:
			ofKind = append(ofKind, object.name)
		case isNamed && (object.kind.Kind == target.Kind || suggest.IsSlip(object.kind.Kind, target.Kind)):
			hint = fmt.Sprintf("there is a %s of that name in %s", object.kind.Kind, object.kind.GroupVersion())
		}
	}
	if meant := suggest.Closest(target.Name, ofKind); meant != "" && hint == "" {
		hint = suggest.Hint(meant)
	}
	subject := finding.Subject{Kind: cmp.Or(target.Kind, "object"), Name: target.Name}
	found := IdlePatch.At(finding.Place{}, "the patch does nothing, since its target "+subject.String()+" matches no object")
	found.Reason, found.Hint = subject.String(), hint
	return &found
}
