package workspace

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
)

// This file says when a root may have a parent that we have not seen, and what follows from that.

func (r *reader) isPartial(t *root) bool {
	return !t.deploysItself() && (t.isLeftOver || !r.seesAllOf(t))
}

// seesAllOf reports whether the command line names the whole of the repository that a root leads into.
func (r *reader) seesAllOf(t *root) bool {
	for _, s := range t.seeds {
		for _, lead := range s.leads {
			if slices.ContainsFunc(r.paths, func(path string) bool { return path != input.Stdin && confine.Holds(r.files.Real(path), lead.Top) }) {
				return true
			}
		}
	}
	return false
}

// mayHaveParent reports whether there is a sign that a root's objects are not meant to be applied as they stand.
func (r *reader) mayHaveParent(t *root, roots []*root) bool {
	deploysFolders := func(other *root) bool { return len(other.reach.Uses) > 0 }
	isSpare := !deploysFolders(t) && slices.ContainsFunc(roots, deploysFolders)
	return t.isLeftOver || r.isPartial(t) && (isSpare || r.isPartOfCheckout(t))
}

// isPartOfCheckout reports whether a root was found in a folder that is less than its whole checkout.
func (r *reader) isPartOfCheckout(t *root) bool {
	checkout := r.files.Checkout(t.folder)
	isWhole := func(path string) bool { return confine.Holds(r.files.Real(path), checkout) }
	isNamed := func(s *seed) bool { return s.manifest.Named }
	return checkout != "" && !slices.ContainsFunc(r.paths, isWhole) && !slices.ContainsFunc(t.seeds, isNamed)
}

var incomplete = finding.Doubt{
	Label:  "lack required fields that a parent's patches may supply",
	Remedy: "check them with the root that deploys them",
}

// doubtIncomplete keeps a custom resource from being denied for the fields that people set once, in a parent's patch.
func (r *reader) doubtIncomplete(d deployment.Deployment) {
	for _, object := range d.Objects {
		if object.Object == nil {
			continue
		}
		spec, _ := object.Object.Object["spec"].(map[string]any)
		if slices.ContainsFunc(r.requiredOf(object.Object.GroupVersionKind()), func(field string) bool { return spec[field] == nil }) {
			object.Doubt = &incomplete
		}
	}
}

// requiredOf returns the fields that the spec of a kind must have, by the repository's CRD or by a deployer's own.
func (r *reader) requiredOf(kind schema.GroupVersionKind) []string {
	if required, known := r.required[kind]; known {
		return required
	}
	definition, _ := Definition(kind.GroupKind(), []string{kind.Version})
	if at := slices.IndexFunc(r.definitions, func(item *input.Item) bool { return defines(item, kind.GroupKind()) }); at >= 0 {
		definition = &apiextensionsv1.CustomResourceDefinition{}
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(r.definitions[at].Object.Object, definition) // A faulty one has its own verdict.
	}
	r.required[kind] = nil
	if definition == nil {
		return nil
	}
	for _, version := range definition.Spec.Versions {
		if version.Name == kind.Version && version.Schema != nil && version.Schema.OpenAPIV3Schema != nil {
			r.required[kind] = version.Schema.OpenAPIV3Schema.Properties["spec"].Required
		}
	}
	return r.required[kind]
}

func defines(definition *input.Item, kind schema.GroupKind) bool {
	group, _, _ := unstructured.NestedString(definition.Object.Object, "spec", "group")
	name, _, _ := unstructured.NestedString(definition.Object.Object, "spec", "names", "kind")
	return group == kind.Group && name == kind.Kind
}
