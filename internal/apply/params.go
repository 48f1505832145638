package apply

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Params holds, by kind, the names of the objects that policy bindings take as parameters; "" for a selector.
type Params map[schema.GroupKind][]string

// FindParams reads them from the policies and bindings among some objects.
func FindParams(objects []server.Object) Params {
	kinds := map[string]schema.GroupKind{}
	var bindings []server.Object
	for _, object := range objects {
		switch kind := object.GroupVersionKind().GroupKind(); phaseOfKind[kind] {
		case phasePolicies:
			kinds[kind.Kind+"Binding/"+object.GetName()] = paramKindOf(object).GroupKind()
		case phasePolicyBindings:
			bindings = append(bindings, object)
		}
	}
	found := Params{}
	for _, binding := range bindings {
		if kind := kinds[binding.GetKind()+"/"+text(binding, "spec", "policyName")]; kind.Kind != "" {
			found[kind] = append(found[kind], text(binding, "spec", "paramRef", "name"))
		}
	}
	return found
}

func paramKindOf(policy server.Object) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(text(policy, "spec", "paramKind", "apiVersion"), text(policy, "spec", "paramKind", "kind"))
}

// HaveKind reports whether any binding takes parameters of a kind.
func (p Params) HaveKind(kind schema.GroupKind) bool {
	return len(p[kind]) > 0
}

// include may say yes for an object that a selector does not match, which only applies it early.
func (p Params) include(object server.Object) bool {
	if len(p) == 0 {
		return false
	}
	names := p[object.GroupVersionKind().GroupKind()]
	return slices.Contains(names, object.GetName()) || slices.Contains(names, "") && len(object.GetLabels()) > 0
}
