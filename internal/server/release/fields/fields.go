// Package fields knows which fields of the linked API types an older release does not have.
// Upstream's emulation moves feature gates and served APIs, but its types stay the newest.
package fields

//go:generate go run ./generate v1.34.3 v1.35.4 v1.36.3

import (
	"maps"
	"reflect"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// field is a JSON key of a type, which is given by its OpenAPI name.
type field struct{ owner, name string }

// Unknown is a field of an object that a release does not have.
type Unknown struct {
	Path objpath.Path
	// Since is the first minor release that has it.
	Since int
}

// Find returns the fields of a JSON value that a minor release does not have, in order. The value is one of the given Go type.
// What that type does not have either is passed over.
func Find(minor int, of reflect.Type, value any) []Unknown {
	f := finder{minor: minor}
	f.walk(nil, of, value)
	return f.found
}

type finder struct {
	minor int
	found []Unknown
}

func (f *finder) walk(path objpath.Path, of reflect.Type, value any) {
	for of.Kind() == reflect.Pointer {
		of = of.Elem()
	}
	if items, isList := value.([]any); isList && of.Kind() == reflect.Slice {
		for i, item := range items {
			f.walk(path.Index(i), of.Elem(), item)
		}
	}
	entries, _ := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if first := since[field{modelName(of), key}]; first > f.minor {
			f.found = append(f.found, Unknown{path.Key(key), first})
		} else if child := typeOf(of, key); child != nil {
			f.walk(path.Key(key), child, entries[key])
		}
	}
}

func modelName(of reflect.Type) string {
	if named, ok := reflect.Zero(of).Interface().(interface{ OpenAPIModelName() string }); ok {
		return named.OpenAPIModelName()
	}
	return ""
}
