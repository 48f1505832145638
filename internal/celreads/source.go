package celreads

import (
	"maps"
	"slices"

	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// value is what an expression stands for. The zero value is an empty list or map, or null.
type value struct {
	// sources holds the fields that it may be, or may hold.
	sources []source
	// foreign is set if it may also be something that is no field, of which no schema speaks.
	foreign bool
	// wrapped is set for a CEL optional, from which no selection fails.
	wrapped bool
}

// computed is a value that holds no field.
var computed = value{foreign: true}

// source is a field of the object, or of another root.
type source struct {
	path Path
	// schemas is empty if the field may hold anything.
	schemas []*spec.Schema
	// nesting counts the lists and maps that the expression has built around the field.
	nesting int
}

// either is a value that may be one or the other.
func either(a, b value) value {
	sources := slices.Clone(a.sources)
	for _, s := range b.sources {
		if !slices.ContainsFunc(sources, func(other source) bool { return other.nesting == s.nesting && slices.Equal(other.path, s.path) }) {
			sources = append(sources, s)
		}
	}
	return value{sources: sources, foreign: a.foreign || b.foreign}
}

func (v value) each(change func(source) source) value {
	changed := value{foreign: v.foreign, wrapped: v.wrapped}
	for _, s := range v.sources {
		changed.sources = append(changed.sources, change(s))
	}
	return changed
}

// collected is a list or a map that holds the value.
func (v value) collected() value {
	v.wrapped = false
	return v.each(func(s source) source {
		s.nesting++
		return s
	})
}

// item is any item of a list, or any value of a map.
func (v value) item() value { return v.each(source.item) }

// field selects by name. It returns one Read for all the sources, with no path if there is nothing to say.
func (v value) field(name string) (value, Read) {
	var reads []Read
	child := v.each(func(s source) source {
		child, read := s.field(name)
		reads = append(reads, read)
		return child
	})
	if len(reads) == 0 {
		return child, Read{}
	}
	first := max(slices.IndexFunc(reads, func(read Read) bool { return !read.Undefined }), 0)
	merged := reads[first]
	if v.foreign {
		return child, Read{Path: merged.Path}
	}
	merged.Optional = merged.Optional && !slices.ContainsFunc(reads, func(read Read) bool { return !read.Optional && !read.Undefined })
	return child, merged
}

func (v value) isMap() bool {
	return slices.ContainsFunc(v.sources, func(s source) bool {
		return s.nesting == 0 && slices.ContainsFunc(s.schemas, func(schema *spec.Schema) bool { return schema.Type.Contains("object") })
	})
}

func (v value) isNullable() bool {
	if len(v.sources) != 1 || v.foreign {
		return false
	}
	s := v.sources[0]
	return s.nesting == 0 && len(s.schemas) > 0 && !slices.ContainsFunc(s.schemas, func(schema *spec.Schema) bool { return !schema.Nullable })
}

func (s source) child(step string) source {
	return source{path: append(slices.Clip(s.path), step)}
}

func (s source) field(name string) (source, Read) {
	if s.nesting > 0 {
		return s.item(), Read{}
	}
	if unescaped, ok := apiservercel.Unescape(name); ok {
		name = unescaped
	}
	child := s.child(name)
	read := Read{Path: child.path, Optional: len(s.schemas) > 0}
	siblings := map[string]spec.Schema{}
	for _, schema := range s.schemas {
		property, declared := schema.Properties[name]
		switch {
		case declared:
			child.schemas = append(child.schemas, &property)
			read.Optional = read.Optional && !slices.Contains(schema.Required, name) && property.Default == nil
		case valuesOf(schema) != nil:
			child.schemas = append(child.schemas, valuesOf(schema))
		case isOpen(schema):
			return s.child(name), Read{Path: child.path}
		}
		maps.Copy(siblings, schema.Properties)
	}
	if len(s.schemas) > 0 && len(child.schemas) == 0 {
		return child, Read{Path: child.path, Undefined: true, Siblings: slices.Sorted(maps.Keys(siblings))}
	}
	return child, read
}

func (s source) item() source {
	if s.nesting > 0 {
		s.nesting--
		return s
	}
	child := s.child(Item)
	for _, schema := range s.schemas {
		switch {
		case schema.Items != nil && schema.Items.Schema != nil:
			child.schemas = append(child.schemas, schema.Items.Schema)
		case valuesOf(schema) != nil:
			child.schemas = append(child.schemas, valuesOf(schema))
		default:
			return s.child(Item)
		}
	}
	return child
}

func (s source) isList() bool {
	return slices.ContainsFunc(s.schemas, func(schema *spec.Schema) bool { return schema.Type.Contains("array") })
}

// valuesOf returns the schema of a map's values; nil for anything else.
func valuesOf(schema *spec.Schema) *spec.Schema {
	if schema.AdditionalProperties == nil {
		return nil
	}
	return schema.AdditionalProperties.Schema
}

func isOpen(schema *spec.Schema) bool {
	preserves, _ := schema.Extensions.GetBool("x-kubernetes-preserve-unknown-fields")
	return preserves || len(schema.Properties) == 0
}
