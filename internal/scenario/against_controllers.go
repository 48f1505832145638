package scenario

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

var (
	// modelledManagers write here as they do on a real cluster.
	modelledManagers = []string{"kube-apiserver", "before-first-apply", "clusterrole-aggregation-controller"}
	// modelledStatuses are the kinds whose status we keep as their controllers do, though with no entry in managedFields.
	modelledStatuses = []string{"ResourceQuota", "CustomResourceDefinition"}
)

// discountControllers takes out of both answers what a real cluster's controllers have written, as its managedFields tell.
// They write in their own time, and most of them do not run here.
func discountControllers(ours, theirs any, testManagers []string, writesStatus bool) {
	var objects []objpath.Path
	objpath.Walk(theirs, func(path objpath.Path, _ any) bool {
		last := len(path) - 1
		if last > 1 && path[last].Key == "managedFields" && path[last-1].Key == "metadata" {
			objects = append(objects, path[:last-1])
			return false
		}
		return true
	})
	for _, path := range objects {
		ourValue, _ := path.Get(ours)
		theirValue, _ := path.Get(theirs)
		ourObject, _ := ourValue.(map[string]any)
		discountInObject(ourObject, theirValue.(map[string]any), testManagers, writesStatus)
	}
}

func discountInObject(ours, theirs map[string]any, testManagers []string, writesStatus bool) {
	kind, _ := theirs["kind"].(string)
	hasOurStatus := slices.Contains(modelledStatuses, kind)
	var written []map[string]any
	for _, object := range []map[string]any{ours, theirs} {
		entries, found, _ := unstructured.NestedSlice(object, "metadata", "managedFields")
		entries = slices.DeleteFunc(entries, func(value any) bool {
			entry, _ := value.(map[string]any)
			manager, _ := entry["manager"].(string)
			fields, _ := entry["fieldsV1"].(map[string]any)
			switch {
			case slices.Contains(testManagers, manager):
				return false
			case hasOurStatus && entry["subresource"] == "status":
				return true
			case slices.Contains(modelledManagers, manager):
				return false
			}
			written = append(written, fields)
			return true
		})
		if found {
			_ = unstructured.SetNestedSlice(object, entries, "metadata", "managedFields") // it was read from there
		}
	}

	for _, object := range []map[string]any{ours, theirs} {
		for _, fields := range written {
			if fields["f:status"] != nil && !writesStatus {
				delete(object, "status")
			}
			removeOwned(object, fields)
			forgetWhoMadeMaps(object)
			// An update that leaves out the controller's revision annotation makes a new generation.
			if kind == "Deployment" {
				unstructured.RemoveNestedField(object, "metadata", "generation")
			}
		}
	}
}

// forgetWhoMadeMaps takes the key "." out of managedFields. It marks who wrote to a map first, which may have been a controller.
func forgetWhoMadeMaps(object map[string]any) {
	entries, _ := objpath.Of("metadata", "managedFields").Get(object)
	objpath.Walk(entries, func(_ objpath.Path, value any) bool {
		fields, _ := value.(map[string]any)
		delete(fields, ".")
		return true
	})
}

// removeOwned takes out the fields that an entry of managedFields names. A list goes whole if the entry names any of its items.
func removeOwned(object, owned map[string]any) {
	for step, inner := range owned {
		key, isField := strings.CutPrefix(step, "f:")
		if !isField {
			continue
		}
		child, isMap := object[key].(map[string]any)
		ownedInside, _ := inner.(map[string]any)
		removeOwned(child, ownedInside)
		if !isMap || len(ownedInside) == 0 || len(child) == 0 {
			delete(object, key)
		}
	}
}
