package deployer

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/input"
)

// Index finds objects by kind and name. A nil Index is empty.
type Index map[schema.GroupKind]map[string][]indexed

type indexed struct {
	// namespace is where the object goes; empty if nothing says so.
	namespace string
	item      *input.Item
}

// Add takes an object in. If it names no namespace, it has the given one.
func (x Index) Add(item *input.Item, namespace string) {
	if item.Object == nil {
		return
	}
	kind, name := kindOf(item), item.Object.GetName()
	if x[kind] == nil {
		x[kind] = map[string][]indexed{}
	}
	x[kind][name] = append(x[kind][name], indexed{cmp.Or(item.Object.GetNamespace(), namespace), item})
}

// find returns the match that was added last. A Ref with no namespace matches any, as it must for a kind that has none.
func (x Index) find(ref Ref) *input.Item {
	for _, entry := range slices.Backward(x[ref.Kind][ref.Name]) {
		if entry.namespace == ref.Namespace || ref.Namespace == "" {
			return entry.item
		}
	}
	return nil
}

// candidates returns the objects in the Ref's namespace or, failing that, those to which a build may yet give it.
func (x Index) candidates(ref Ref) []*input.Item {
	var exact, open []*input.Item
	for _, entry := range x[ref.Kind][ref.Name] {
		switch {
		case entry.namespace == ref.Namespace || ref.Namespace == "":
			exact = append(exact, entry.item)
		case entry.namespace == "":
			open = append(open, entry.item)
		}
	}
	if exact != nil {
		return exact
	}
	return open
}
