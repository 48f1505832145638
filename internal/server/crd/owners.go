package crd

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/conversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/apimachinery/pkg/util/managedfields"
)

// Owners returns the managedFields of a custom resource that the manager has just created.
func (r *Registry) Owners(object *unstructured.Unstructured, manager string) ([]metav1.ManagedFieldsEntry, error) {
	kind := object.GroupVersionKind()
	definition := r.For(kind.GroupKind())
	types, err := r.Types(definition, kind.Version)
	if err != nil {
		return nil, err
	}
	oneVersion := *definition
	oneVersion.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter}
	converter, _, err := (&conversion.CRConverterFactory{}).NewConverter(&oneVersion)
	if err != nil {
		return nil, err
	}
	fields, err := managedfields.NewDefaultCRDFieldManager(types, converter, unstructuredscheme.NewUnstructuredDefaulter(),
		unstructuredscheme.NewUnstructuredCreator(), kind, kind.GroupVersion(), "", nil)
	if err != nil {
		return nil, err
	}
	empty, created := &unstructured.Unstructured{}, object.DeepCopy()
	empty.SetGroupVersionKind(kind)
	delete(created.Object, "status") // controllers write that
	owned, err := fields.Update(empty, created, manager)
	if err != nil {
		return nil, err
	}
	return owned.(metav1.Object).GetManagedFields(), nil
}
