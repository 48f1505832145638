package server

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
)

// Decode returns JSON of a built-in kind as its versioned Go type.
func Decode(kind schema.GroupVersionKind, data []byte) (runtime.Object, error) {
	scheme, _ := codec.SchemeFor(kind.Group)
	object, err := scheme.New(kind)
	if err != nil {
		return nil, err
	}
	return object, json.Unmarshal(data, object)
}

// ConversionError is what server-side apply would say on turning fields into the
// Go type of a kind: that a quantity does not parse, say. A custom kind has no such type.
func ConversionError(kind schema.GroupVersionKind, fields map[string]any) error {
	scheme, _ := codec.SchemeFor(kind.Group)
	if !scheme.Recognizes(kind) {
		return nil
	}
	object, err := scheme.New(kind)
	if err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(fields, object)
}
