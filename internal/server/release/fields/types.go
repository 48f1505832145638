package fields

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	smdvalue "sigs.k8s.io/structured-merge-diff/v6/value"
)

// AllKnown reports whether a Go type has a place for each key of a JSON value. A type that decodes itself takes any.
// Upstream's converter can tell as much, but that doubles its time.
func AllKnown(of reflect.Type, value any) bool {
	for of.Kind() == reflect.Pointer {
		of = of.Elem()
	}
	switch value := value.(type) {
	case []any:
		return of.Kind() != reflect.Slice || !slices.ContainsFunc(value, func(item any) bool { return !AllKnown(of.Elem(), item) })
	case map[string]any:
		if smdvalue.TypeReflectEntryOf(of).CanConvertFromUnstructured() {
			return true
		}
		for key, child := range value {
			if place := typeOf(of, key); place == nil || !AllKnown(place, child) {
				return false
			}
		}
	}
	return true
}

// typeOf returns the type of a map's or struct's entry; nil if it has none by that key.
func typeOf(parent reflect.Type, key string) reflect.Type {
	switch parent.Kind() {
	case reflect.Map:
		return parent.Elem()
	case reflect.Struct:
		return fieldsOf(parent)[key]
	}
	return nil
}

// structs holds what fieldsOf has returned for each type.
var structs sync.Map

// fieldsOf returns the types of a struct's fields by their JSON keys, with those of the structs that it inlines.
func fieldsOf(parent reflect.Type) map[string]reflect.Type {
	if known, ok := structs.Load(parent); ok {
		return known.(map[string]reflect.Type)
	}
	types := map[string]reflect.Type{}
	for field := range parent.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			types[name] = field.Type
		} else if field.Anonymous && field.Type.Kind() == reflect.Struct {
			maps.Copy(types, fieldsOf(field.Type))
		}
	}
	structs.Store(parent, types)
	return types
}
