package check

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// planShortcuts marks the entries whose field owners nothing can observe, so that the server need not track them.
func (a *applier) planShortcuts(entries []*entry) {
	if a.NoShortcuts || a.isBase || a.KeepStored {
		return
	}
	synced := false
	for _, item := range a.around(entries, admissionGroup, controller.ConstraintKind.Group) {
		if readsOwners(item) {
			return
		}
		synced = synced || item.Object.GetKind() == controller.ConstraintKind.Kind
	}
	a.shortcuts = true
	// By the kind's name alone, since one object may be written in two versions or groups.
	first := make(map[[3]string]*entry, len(entries))
	for _, e := range entries {
		target := a.cluster.Canonical(server.Target{Kind: e.target.Kind, Namespace: cmp.Or(e.target.Namespace, a.Namespace), Name: e.target.Name})
		key := [3]string{target.Kind.Kind, target.Namespace, target.Name}
		if earlier := first[key]; earlier != nil { // the second apply meets the owners of the first
			earlier.untracked = false
		} else if resource, served := a.cluster.Resolve(target.Kind); served && !resource.Custom && target.Name != "" {
			first[key], e.untracked = e, !synced || target.Kind != controller.NamespaceKind
		}
	}
}

// around returns the state, and those of the base's objects and of some entries that are in one of the groups.
func (a *applier) around(entries []*entry, groups ...string) []*input.Item {
	items := slices.Clone(a.State)
	for _, e := range slices.Concat(a.earlier, entries) {
		if slices.Contains(groups, e.target.Kind.Group) {
			items = append(items, e.item)
		}
	}
	return items
}

var released = &unstructured.Unstructured{}

// release lets go of an object's fields once nothing will read them. They are half of what a large run holds.
func (e *entry) release(at phase) {
	if e.untracked && e.result.Verdict == Allowed && at >= phaseAccountsAndRoles && e.target.Kind.GroupKind() != secretKind {
		item := *e.item
		item.Object, e.item = released, &item
	}
}

func readsOwners(item *input.Item) bool {
	if item.Object.GroupVersionKind().Group != admissionGroup {
		return false
	}
	spec, _ := json.Marshal([]any{item.Object.Object["spec"], item.Object.Object["webhooks"]}) // it came from JSON
	return bytes.Contains(spec, []byte("managedFields"))
}
