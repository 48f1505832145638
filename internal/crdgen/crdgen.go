// Package crdgen makes the CRD of a kind from its Go type, for projects that publish their types and not their CRDs.
// Such a schema knows the fields and their types, and none of the further validation.
package crdgen

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Schema is that of one value.
type Schema = apiextensionsv1.JSONSchemaProps

// Options holds what a type does not say of its schema.
type Options struct {
	// Open lets every object have unknown fields.
	Open bool
	// Nullable keeps a null in any field, where the server would otherwise drop it.
	Nullable bool
	// Refine, if set, may change the schema of each type, such as to require fields.
	Refine func(reflect.Type, *Schema)
}

// Definition returns a CRD with one version. If the schema has a status, that is a subresource.
func Definition(kind schema.GroupVersionKind, plural string, namespaced bool, root *Schema) *apiextensionsv1.CustomResourceDefinition {
	version := apiextensionsv1.CustomResourceDefinitionVersion{
		Name: kind.Version, Served: true, Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root},
	}
	if _, ok := root.Properties["status"]; ok {
		version.Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
	}
	definition := &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + kind.Group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: kind.Group, Scope: apiextensionsv1.ClusterScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: plural, Kind: kind.Kind},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{version},
		},
	}
	if namespaced {
		definition.Spec.Scope = apiextensionsv1.NamespaceScoped
	}
	definition.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	return definition
}

// Of returns the schema of a kind's Go type.
func Of(kind reflect.Type, options Options) *Schema {
	root := options.schemaOf(kind, nil)
	root.Nullable = false
	for _, added := range []string{"apiVersion", "kind", "metadata"} { // by the server
		delete(root.Properties, added)
	}
	return root
}

// schemaOf leaves a type open where it is within itself, since a CRD cannot refer to a schema.
func (o Options) schemaOf(t reflect.Type, within []reflect.Type) *Schema {
	if t.Kind() == reflect.Pointer {
		return o.schemaOf(t.Elem(), within)
	}
	s := o.shapeOf(t, within)
	s.Nullable = o.Nullable
	if o.Refine != nil {
		o.Refine(t, s)
	}
	return s
}

func (o Options) shapeOf(t reflect.Type, within []reflect.Type) *Schema {
	switch t {
	case reflect.TypeFor[metav1.Time](), reflect.TypeFor[metav1.MicroTime]():
		return &Schema{Type: "string", Format: "date-time"}
	case reflect.TypeFor[metav1.Duration]():
		return &Schema{Type: "string"}
	case reflect.TypeFor[intstr.IntOrString]():
		return &Schema{XIntOrString: true}
	case reflect.TypeFor[resource.Quantity](): // 0.5 is one too
		return anything()
	}
	if slices.Contains(within, t) || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return anything()
	}
	switch kind := t.Kind(); kind {
	case reflect.String:
		return &Schema{Type: "string"}
	case reflect.Bool:
		return &Schema{Type: "boolean"}
	case reflect.Int32, reflect.Int64:
		return &Schema{Type: "integer", Format: kind.String()}
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return &Schema{Type: "integer"}
	case reflect.Float32, reflect.Float64:
		return &Schema{Type: "number"}
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return &Schema{Type: "string", Format: "byte"}
		}
		return &Schema{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: o.schemaOf(t.Elem(), append(within, t))}}
	case reflect.Map:
		values := o.schemaOf(t.Elem(), append(within, t))
		return &Schema{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: values}}
	case reflect.Struct:
		return o.objectOf(t, append(within, t))
	}
	return anything()
}

func (o Options) objectOf(t reflect.Type, within []reflect.Type) *Schema {
	s := &Schema{Type: "object", Properties: map[string]Schema{}}
	if o.Open {
		s.XPreserveUnknownFields = new(true)
	}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "-" || !field.IsExported():
		case name == "" && field.Anonymous:
			maps.Copy(s.Properties, o.schemaOf(field.Type, within).Properties)
		default:
			s.Properties[cmp.Or(name, field.Name)] = *o.schemaOf(field.Type, within)
		}
	}
	return s
}

func anything() *Schema {
	return &Schema{XPreserveUnknownFields: new(true)}
}
