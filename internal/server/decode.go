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

// Convert turns fields into the Go type of a kind, as server-side apply does: it
// fails on a quantity that does not parse, and wraps an integer that does not
// fit. A custom kind has no such type, and gives nil.
func Convert(kind schema.GroupVersionKind, fields map[string]any) (runtime.Object, error) {
	scheme, _ := codec.SchemeFor(kind.Group)
	object, _ := scheme.New(kind) // It fails only for a kind that is not built in.
	if object == nil {
		return nil, nil
	}
	return object, runtime.DefaultUnstructuredConverter.FromUnstructured(fields, object)
}
