package celreads

import (
	"maps"
	"slices"

	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// value is what an expression stands for. The zero value is one that is no field.
type value struct {
	path Path
	// schemas is empty if the value may be anything.
	schemas []*spec.Schema
	// wrapped is set for a CEL optional, from which no selection fails.
	wrapped bool
}

func (v value) child(step string) value {
	if v.path == nil {
		return value{}
	}
	return value{path: append(slices.Clip(v.path), step), wrapped: v.wrapped}
}

func isOpen(s *spec.Schema) bool {
	preserves, _ := s.Extensions.GetBool("x-kubernetes-preserve-unknown-fields")
	return preserves || len(s.Properties) == 0
}

// field selects by name from an object or a map.
func (v value) field(name string) (value, Read) {
	child := v.child(name)
	read := Read{Path: child.path, Optional: len(v.schemas) > 0}
	siblings := map[string]spec.Schema{}
	for _, s := range v.schemas {
		key := name
		if _, ok := s.Properties[key]; !ok {
			key, _ = apiservercel.Unescape(name)
		}
		switch property, ok := s.Properties[key]; {
		case ok:
			child.schemas = append(child.schemas, &property)
			read.Optional = read.Optional && !slices.Contains(s.Required, key) && property.Default == nil
		case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
			child.schemas = append(child.schemas, s.AdditionalProperties.Schema)
		case isOpen(s):
			return v.child(name), Read{Path: child.path}
		}
		maps.Copy(siblings, s.Properties)
	}
	if len(v.schemas) > 0 && len(child.schemas) == 0 {
		return child, Read{Path: child.path, Undefined: true, Siblings: slices.Sorted(maps.Keys(siblings))}
	}
	return child, read
}

// item is any item of a list, or any value of a map.
func (v value) item() value {
	child := v.child(Item)
	for _, s := range v.schemas {
		switch {
		case s.Items != nil && s.Items.Schema != nil:
			child.schemas = append(child.schemas, s.Items.Schema)
		case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
			child.schemas = append(child.schemas, s.AdditionalProperties.Schema)
		default:
			return v.child(Item)
		}
	}
	return child
}

func (v value) isMap() bool {
	return slices.ContainsFunc(v.schemas, func(s *spec.Schema) bool { return s.Type.Contains("object") })
}

func (v value) isNullable() bool {
	return len(v.schemas) > 0 && !slices.ContainsFunc(v.schemas, func(s *spec.Schema) bool { return !s.Nullable })
}

// either is a value that may be one or the other. It keeps the first path that there is.
func either(a, b value) value {
	switch {
	case a.path == nil:
		a.path = b.path
	case len(a.schemas) > 0 && len(b.schemas) > 0 && slices.Equal(a.path, b.path):
		return a
	}
	return value{path: a.path}
}
