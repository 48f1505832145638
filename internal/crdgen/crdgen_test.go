package crdgen

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"
)

type Shared struct {
	Size *int32 `json:"size,omitempty"`
}

type tree struct {
	Children []tree `json:"children"`
}

type holder[T any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Value             T `json:"value"`
}

func TestTheSchemaOfAField(t *testing.T) {
	type inline struct {
		Shared `json:",inline"`
		Hidden string `json:"-"`
	}
	required := func(t reflect.Type, s *Schema) {
		if t == reflect.TypeFor[Shared]() {
			s.Required = []string{"size"}
		}
	}
	for name, test := range map[string]struct {
		kind    reflect.Type
		options Options
		want    string
	}{
		"bytes":        {kind: reflect.TypeFor[holder[[]byte]](), want: `{type: string, format: byte}`},
		"time":         {kind: reflect.TypeFor[holder[*metav1.Time]](), want: `{type: string, format: date-time}`},
		"port":         {kind: reflect.TypeFor[holder[intstr.IntOrString]](), want: `{x-kubernetes-int-or-string: true}`},
		"own decoding": {kind: reflect.TypeFor[holder[runtime.RawExtension]](), want: `{x-kubernetes-preserve-unknown-fields: true}`},
		"map":          {kind: reflect.TypeFor[holder[map[string]bool]](), want: `{type: object, additionalProperties: {type: boolean}}`},
		"inline":       {kind: reflect.TypeFor[holder[inline]](), want: `{type: object, properties: {size: {type: integer, format: int32}}}`},
		"recursion": {
			kind: reflect.TypeFor[holder[tree]](),
			want: `{type: object, properties: {children: {type: array, items: {x-kubernetes-preserve-unknown-fields: true}}}}`,
		},
		"options": {
			kind: reflect.TypeFor[holder[Shared]](), options: Options{Open: true, Nullable: true, Refine: required},
			want: `{type: object, nullable: true, required: [size], x-kubernetes-preserve-unknown-fields: true,
				properties: {size: {type: integer, format: int32, nullable: true}}}`,
		},
	} {
		var want Schema
		if err := yaml.UnmarshalStrict([]byte(test.want), &want); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(map[string]Schema{"value": want}, Of(test.kind, test.options).Properties); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAStatusIsASubresource(t *testing.T) {
	kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Box"}
	with := Definition(kind, "boxes", true, &Schema{Properties: map[string]Schema{"status": {}}})
	without := Definition(kind, "boxes", false, &Schema{})
	if with.Spec.Versions[0].Subresources == nil || without.Spec.Versions[0].Subresources != nil {
		t.Errorf("got %v and %v", with.Spec.Versions, without.Spec.Versions)
	}
}
