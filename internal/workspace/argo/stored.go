package argo

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// This file holds what Argo CD does about an object that the cluster has already.

const resourcesFinalizer = "resources-finalizer.argocd.argoproj.io"

// deletesWith returns which objects go when the Application does. Without its finalizer none does, whatever it prunes.
func (a *application) deletesWith() func(*unstructured.Unstructured) bool {
	cascades := slices.ContainsFunc(a.item.Object.GetFinalizers(), func(name string) bool { return strings.HasPrefix(name, resourcesFinalizer) })
	inherited := a.SyncPolicy.SyncOptions
	return func(object *unstructured.Unstructured) bool {
		marks := marksOf(object)
		options := slices.Concat(marks.list(optionsAnnotation), inherited)
		choice := slices.IndexFunc(options, func(option string) bool { return strings.HasPrefix(option, "Delete=") })
		isKept := choice >= 0 && options[choice] == "Delete=false" || slices.Contains(marks.list("helm.sh/resource-policy"), "keep")
		return cascades && !isKept && kindOf(object) != definitionKind
	}
}

// adaptation returns how a sync meets an earlier version of a task's object, or nil if no option makes that matter.
func (a *application) adaptation(t *task) func(deployment.Versions) (*unstructured.Unstructured, deployment.IfPresent) {
	// Any other method changes nothing in an object that is in sync.
	skipsSynced := t.Method == deployment.Replace && slices.Contains(a.SyncPolicy.SyncOptions, "ApplyOutOfSyncOnly=true")
	ignored := a.ignoredIn(t.Item.Object)
	mayBeMadeAnew := t.Method == deployment.ServerSide && isBinding(t.Item.Object)
	if t.marks.isHook() || !skipsSynced && !mayBeMadeAnew && ignored == nil {
		return nil
	}
	return func(versions deployment.Versions) (*unstructured.Unstructured, deployment.IfPresent) {
		stored, sent := versions.Stored(), versions.Manifest.DeepCopy()
		if stored == nil {
			return sent, deployment.Update
		}
		if mayBeMadeAnew && roleOf(stored) != roleOf(sent) {
			t.Lack(sight.Without(unseenRelease, "Argo CD's release: 3.4.3 makes the binding anew, and 3.5 does not"))
		}
		for _, keys := range ignored {
			keepStored(sent.Object, stored.Object, keys)
		}
		earlier := versions.LastSent()
		isUnchanged := earlier != nil && objpath.Equal(earlier.Object, t.Item.Object.Object)
		differs := slices.ContainsFunc(objpath.Diff(stored.Object, sent.Object), func(change objpath.Change) bool { return change.After != nil })
		if skipsSynced && (isUnchanged || !differs) {
			return sent, deployment.Leave
		}
		return sent, deployment.Update
	}
}

var unseenRelease = finding.Doubt{Label: "rest on the release of Argo CD", Remedy: "give the binding a new name, which works in every release"}

func isBinding(object *unstructured.Unstructured) bool {
	return kindOf(object).Group == rbacv1.GroupName && strings.HasSuffix(object.GetKind(), "Binding")
}

func roleOf(binding *unstructured.Unstructured) string {
	return objpath.Of("roleRef", "kind").Text(binding.Object) + " " + objpath.Of("roleRef", "name").Text(binding.Object)
}

var plainQuery = regexp.MustCompile(`^(\.\w+)+$`)

// ignoredIn returns the keys that lead to each field which a sync leaves as it is stored. Of jq it reads only a plain path.
func (a *application) ignoredIn(object *unstructured.Unstructured) (fields [][]string) {
	if !slices.Contains(a.SyncPolicy.SyncOptions, "RespectIgnoreDifferences=true") {
		return nil
	}
	kind := kindOf(object)
	for _, rule := range a.IgnoreDifferences {
		isElsewhere := rule.Namespace != "" && rule.Namespace != cmp.Or(object.GetNamespace(), a.Destination.Namespace)
		if !matcher(rule.Group)(kind.Group) || !matcher(rule.Kind)(kind.Kind) || rule.Name != "" && rule.Name != object.GetName() || isElsewhere {
			continue
		}
		for _, pointer := range rule.JSONPointers {
			fields = append(fields, objpath.Tokens(pointer))
		}
		for _, query := range rule.JQPathExpressions {
			if plainQuery.MatchString(query) {
				fields = append(fields, strings.Split(query, ".")[1:])
			}
		}
	}
	return fields
}

// keepStored gives a field of a manifest the value that is stored.
func keepStored(manifest, stored map[string]any, keys []string) {
	if at, value := objpath.Follow(stored, keys); len(at) > 0 && at.IsIn(stored) && at.IsIn(manifest) {
		at.Set(manifest, runtime.DeepCopyJSONValue(value))
	}
}
