package redact

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Stored returns an allowed object as the server holds it, less a Secret's
// values and what a real server would choose otherwise than ours.
func (c *Censor) Stored(manifest server.Object, stored []byte) server.Object {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON([]byte(c.masker.Mask(string(stored)))); err != nil {
		panic(err) // the server encoded it
	}
	for _, field := range []string{"uid", "resourceVersion", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	switch object.GetKind() {
	case "Service":
		dropAllocated(object, manifest)
	case "Secret":
		objpath.Walk(object.Object, func(path objpath.Path, _ any) bool {
			if len(path) == 2 && (path[0].Key == "data" || path[0].Key == "stringData") || path[len(path)-1].Key == corev1.LastAppliedConfigAnnotation {
				path.Set(object.Object, input.Redacted)
			}
			return true
		})
	}
	return object
}

func dropAllocated(stored, written server.Object) {
	objpath.Walk(stored.Object, func(path objpath.Path, _ any) bool {
		switch key := path[len(path)-1].Key; {
		case path[0].Key != "spec" || slices.Contains(path, objpath.Step{Key: "selector"}):
			return false
		case key == "clusterIP" || key == "clusterIPs":
			address, _, _ := unstructured.NestedString(written.Object, "spec", "clusterIP")
			if _, listed := objpath.Of("spec", "clusterIPs").Get(written.Object); !listed && address == "" {
				path.Remove(stored.Object)
			}
		case key == "nodePort" || key == "healthCheckNodePort":
			if value, _ := path.Get(written.Object); value == nil {
				path.Remove(stored.Object)
			}
		}
		return true
	})
}
