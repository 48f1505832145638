package redact

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// Stored returns an allowed object as the server holds it, less a Secret's
// values and what a real server would choose otherwise than ours.
func (c *Censor) Stored(manifest *unstructured.Unstructured, stored []byte) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(stored); err != nil {
		panic(err) // the server encoded it
	}
	for _, field := range []string{"uid", "resourceVersion", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	if object.GetKind() == "Service" {
		dropAllocated(object, manifest)
	}
	if manifest.GetName() == "" {
		c.masker.Generated(manifest.GetGenerateName())
	}
	if object.GetKind() != "CustomResourceDefinition" {
		secretFields(object.Object, func(path objpath.Path, value any) {
			if isMisplacedValue(path, value) {
				path.Remove(object.Object)
				path = path[:len(path)-1].Key(input.Redacted)
			}
			path.Set(object.Object, input.Redacted)
		})
	}

	own, shared := c.valuesOf(holder{manifest.GetKind(), manifest.GetName()}), c.shared()
	isSecret := input.LooksLikeSecret(object.Object)
	objpath.Walk(object.Object, func(path objpath.Path, value any) bool {
		text, isText := value.(string)
		if !isText {
			return true
		}
		written, _ := path.Get(manifest.Object)
		isUsers := written == value
		switch {
		case !isPublic(path, isSecret) && (holdsValue(text, own) || !isUsers && holdsValue(text, shared)):
			path.Set(object.Object, input.Redacted)
		case !isUsers:
			path.Set(object.Object, c.masker.Mask(text))
		}
		return true
	})
	return object
}

// isPublic reports whether a field says which object this is, and so is printed whatever it spells.
func isPublic(path objpath.Path, isSecret bool) bool {
	if len(path) == 1 {
		return path[0].Key == "apiVersion" || path[0].Key == "kind" || isSecret && path[0].Key == "type"
	}
	return path[0].Key == "metadata" && (path[1].Key == "name" || path[1].Key == "namespace" || isSecret && path[1].Key != "annotations")
}

// holdsValue reports whether a field is a copy of a value, or has an unusual one within it.
func holdsValue(text string, values valueSet) bool {
	if len(values) == 0 || text == "true" || text == "false" {
		return false
	}
	for i := range len(text) {
		if length := values.longestAt(text[i:]); length == len(text) || length > 0 && isDistinctive(text[i:i+length]) {
			return true
		}
	}
	return false
}

func dropAllocated(stored, written *unstructured.Unstructured) {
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
