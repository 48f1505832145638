package check

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
	"github.com/kubeverdict/kubeverdict/internal/workspace"
)

// counterpart returns the unit of the base that a unit succeeds, or nil: the
// one at the same place or, where each side has only one, that one.
func counterpart(unit *workspace.Unit, current, base *workspace.Repository) *workspace.Unit {
	if base == nil {
		return nil
	}
	filled := func(repository *workspace.Repository) []*workspace.Unit {
		return slices.DeleteFunc(slices.Clone(repository.Units), func(u *workspace.Unit) bool { return len(u.Items) == 0 })
	}
	earlier := filled(base)
	if i := slices.IndexFunc(earlier, func(u *workspace.Unit) bool { return u.Key == unit.Key }); i >= 0 {
		return earlier[i]
	}
	if len(earlier) == 1 && len(filled(current)) == 1 {
		return earlier[0]
	}
	return nil
}

// applyBase applies the earlier manifests with the same client, but as an administrator: they are in place.
func (a *applier) applyBase(entries []*entry) {
	if len(entries) == 0 {
		return
	}
	checker := *a.Checker
	checker.User, checker.ForceConflicts, checker.Subresource = server.Identity{}, true, ""
	checker.Trace = trace.Verdict
	(&applier{Checker: &checker, isBase: true, assumed: a.assumed, judged: func() {}}).apply(entries)
	a.earlier = entries
	a.versions = map[identity][]*entry{}
	for _, e := range entries {
		a.versions[e.identity()] = append(a.versions[e.identity()], e)
	}
}

// judgeAgainstOwnBase takes out and judges the objects that several files hold.
// Each is an update of what its own file held in the base, and of nothing else.
func (a *applier) judgeAgainstOwnBase(phase []*entry) (rest []*entry) {
	if len(a.versions) == 0 {
		return phase
	}
	repeated := map[identity]bool{}
	for _, e := range phase {
		id := e.identity()
		repeated[id] = repeated[id] || e.dryRun || slices.ContainsFunc(a.versions[id], func(earlier *entry) bool { return earlier.dryRun })
	}
	for _, e := range phase {
		versions := a.versions[e.identity()]
		if len(versions) == 0 || !repeated[e.identity()] {
			rest = append(rest, e)
			continue
		}
		a.cluster.Drop(e.target)
		for _, earlier := range versions {
			if object := (&unstructured.Unstructured{}); earlier.file.Relative == e.file.Relative && object.UnmarshalJSON(earlier.stored) == nil {
				_ = a.cluster.Load(object) // the server wrote it
			}
		}
		a.judge(e)
		a.judged()
	}
	return rest
}

func isHook(object server.Object) bool {
	annotations := object.GetAnnotations()
	return annotations["helm.sh/hook"] != "" || annotations["argocd.argoproj.io/hook"] != ""
}

// isRecreated reports whether Helm, Argo CD or Flux would delete an object to change it.
func isRecreated(item *input.Item, unit *workspace.Unit, forced []string) bool {
	object := item.Object
	if kind := object.GroupVersionKind().GroupKind(); kind == definitionKind || kind == namespaceKind {
		return false // others live in these
	}
	const fluxForce = "kustomize.toolkit.fluxcd.io/force"
	annotations := object.GetAnnotations()
	syncOptions := annotations["argocd.argoproj.io/sync-options"]
	if isHook(object) || strings.Contains(syncOptions, "Replace=true") || strings.Contains(syncOptions, "Force=true") ||
		strings.EqualFold(cmp.Or(annotations[fluxForce], object.GetLabels()[fluxForce]), "enabled") {
		return true
	}
	return slices.ContainsFunc(forced, func(folder string) bool {
		return strings.Contains(filepath.ToSlash(input.RealPath(cmp.Or(unit.Folder, filepath.Dir(item.Document.File))))+"/", folder)
	})
}

// forcedFolders returns the path of each Flux Kustomization with `force: true`, with a slash at both ends.
func forcedFolders(repository *workspace.Repository) []string {
	var folders []string
	for _, unit := range repository.Units {
		for _, item := range unit.Items {
			if item.Object == nil || item.Object.GroupVersionKind().GroupKind() != (schema.GroupKind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}) {
				continue
			}
			if force, _, _ := unstructured.NestedBool(item.Object.Object, "spec", "force"); force {
				folders = append(folders, strings.TrimSuffix(path.Join("/", text(item.Object, "spec", "path")), "/")+"/")
			}
		}
	}
	return folders
}
