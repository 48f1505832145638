package flux

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/kustomize"
	"github.com/kubeverdict/kubeverdict/internal/workspace/substitute"
)

// variable is one that a Kustomization's postBuild defines.
type variable struct {
	value string
	// hole is set if value is not the real one.
	hole *sight.Hole
}

// variables is all that a Kustomization substitutes.
type variables struct {
	byName map[string]variable
	// absent names a source of more, which we cannot see.
	absent string
	// mayBeNone is set if there may be no variable at all, in which case Flux substitutes nothing.
	mayBeNone bool
}

func (k *kustomization) variables() variables {
	v := variables{byName: map[string]variable{}}
	required := false
	for _, from := range k.spec.PostBuild.SubstituteFrom {
		ref, item, entries := k.data(from.Kind, from.Name)
		if item == nil {
			v.absent, required = ref.String(), required || !from.Optional
		}
		for name, e := range entries {
			defined := variable{value: e.Value(), hole: e.Hole}
			if e.Hole != nil && e.Hole.Sort == sight.Input {
				defined.hole = &sight.Hole{Variable: name, What: sight.Placeholder(name) + ", which is encrypted in " + ref.String(), Doubt: finding.Encrypted}
			}
			v.byName[name] = defined
		}
	}
	for name, value := range k.spec.PostBuild.Substitute {
		v.byName[name] = variable{value: value, hole: k.item.Holes.At(objpath.Of("spec", "postBuild", "substitute", name))}
	}
	v.mayBeNone = len(v.byName) == 0 && !required && k.spec.PostBuild.SubstituteStrategy != kustomizev1.SubstituteStrategyAlways
	if v.absent == "" && k.site.Parent != nil {
		v.absent = k.site.Parent[0].What
	}
	// --var stands in for what we cannot see. It does not overrule the repository, whose clusters may differ.
	for name, value := range k.site.Variables {
		if defined, found := v.byName[name]; (!found || defined.hole != nil) && validName.MatchString(name) {
			v.byName[name] = variable{value: value}
		}
	}
	return v
}

// substitute applies postBuild to what was built.
func (k *kustomization) substitute(built *kustomize.Result) {
	var items []*input.Item
	for _, item := range built.Items {
		const optOut = "kustomize.toolkit.fluxcd.io/substitute"
		if item.Object == nil || !sight.HasPlaceholder(string(item.Document.Text)) && !bytes.Contains(item.Document.Text, []byte("$$")) {
			continue
		}
		if item.Object.GetLabels()[optOut] != kustomizev1.DisabledValue && item.Object.GetAnnotations()[optOut] != kustomizev1.DisabledValue {
			items = append(items, item)
		}
	}
	if k.spec.PostBuild == nil {
		if len(items) > 0 && k.mayGetPostBuild() {
			for _, item := range items {
				substitute.Fill(item, k.site.Variables, built.IsQuoted)
			}
		}
		return
	}
	v := k.variables()
	if v.mayBeNone && v.absent == "" {
		return
	}
	if fault := k.run(v, items); fault != nil {
		built.Items = slices.DeleteFunc(built.Items, func(item *input.Item) bool { return slices.Contains(items, item) })
		built.Items = append(built.Items, input.Unreadable(fault))
	}
}

// mayGetPostBuild reports whether something that we do not see may add postBuild: a parent, or a webhook that a chart installs.
// The name of its release is the one sign of such a webhook until the chart is pulled.
func (k *kustomization) mayGetPostBuild() bool {
	return k.site.Parent != nil || slices.ContainsFunc(k.site.List(helmReleaseKind), func(release *input.Item) bool {
		return strings.Contains(release.Object.GetName(), "mutat")
	})
}

// run substitutes within items. The finding is for a failure that is no single object's.
func (k *kustomization) run(v variables, items []*input.Item) *finding.Finding {
	job := substitution{Values: map[string]string{}, OthersUnseen: v.absent != "", Strict: k.controller.isStrict()}
	for name, defined := range v.byName {
		job.Values[name] = defined.value
		if defined.hole != nil {
			job.Values[name] = sight.Placeholder(name)
		}
	}
	if err := checkNames(job.Values); err != nil {
		return finding.Refusal(k.at("spec", "postBuild"), "post build failed: "+err.Error())
	}
	if len(items) == 0 {
		return nil
	}
	for _, item := range items {
		data, _ := json.Marshal(item.Object.Object) // It came from JSON.
		job.Objects = append(job.Objects, data)
	}
	results, stopped := Task.Run(k.site.Pool, job, finding.Place{})
	if stopped != nil {
		stopped.Place = k.at("spec", "postBuild")
		return stopped
	}
	for i, item := range items {
		v.apply(item, results[i])
	}
	return nil
}

// apply puts the outcome of a substitution into its item.
func (v variables) apply(item *input.Item, result substituted) {
	for _, use := range result.Uses {
		defined, found := v.byName[use.Name]
		if !found && v.absent != "" {
			what := fmt.Sprintf("%s, which may be set in %s (give it with --var)", sight.Placeholder(use.Name), v.absent)
			defined.hole = &sight.Hole{What: what, Doubt: finding.Placeholder}
		}
		if defined.hole != nil {
			hole := defined.hole.At(use.Path)
			if hole.Variable = use.Name; substitute.IsSecretValue(item.Object, use.Path) {
				hole.What = "a placeholder, which has no value (give it with --var)"
			}
			item.Lack(hole)
		}
	}
	var fields map[string]any
	if result.Error == "" && utiljson.Unmarshal(result.JSON, &fields) == nil {
		item.Object = &unstructured.Unstructured{Object: fields}
		return
	}

	message := "post build failed: " + result.Error
	if item.IsSecret() && (result.At == nil || substitute.IsSecretValue(item.Object, result.At)) {
		message = "post build failed; the reason is left out, because it could show a Secret's value"
	}
	fault := finding.Refusal(item.Locate(result.At), message)
	if result.At != nil {
		fault.Hint = "if Flux is not to substitute it, write $${...}, or annotate the object with kustomize.toolkit.fluxcd.io/substitute: disabled"
	}
	holes := item.Holes.Of(sight.Value)
	if v.mayBeNone {
		holes = append(holes, sight.Without(finding.Placeholder, v.absent+", without which Flux substitutes nothing"))
	}
	refuse(item, sight.Weigh(fault, sight.Basis{AnyValue: result.At == nil}, holes))
}
