package input

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	strictjson "sigs.k8s.io/json"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// explain turns the decoder's error, which names Go's types and no line, into one at the faulty value.
func (o *Own) explain(err error, into any) error {
	format := reflect.TypeOf(into).Elem()
	decode := func(value any) error {
		data, _ := json.Marshal(value) // it was decoded from JSON
		return strictjson.UnmarshalCaseSensitivePreserveInts(data, reflect.New(format).Interface())
	}
	path, err := narrow(nil, o.Decoded, err, decode)
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok || len(path) == 0 {
		return o.ErrorAt(path, "%v", err)
	}
	value, _ := path.Get(o.Decoded)
	wanted, found, advice := describeType(mismatch.Type), describeType(reflect.TypeOf(value)), ""
	if wanted == found {
		return o.ErrorAt(path, "%s is out of range, or holds a value of the wrong type", path)
	}
	if _, isList := value.([]any); wanted == "text" && !isList && found != "a map" {
		advice = "; put it in quotes"
	}
	return o.ErrorAt(path, "%s must be %s, not %s%s", path, wanted, found, advice)
}

// narrow returns the innermost part of a value that fails to decode when all the rest is left out, and its error.
// A map or list that fails even when it is empty is itself the fault.
func narrow(path objpath.Path, value any, failure error, decode func(any) error) (objpath.Path, error) {
	var children []objpath.Path
	var emptied any
	switch value := value.(type) {
	case map[string]any:
		emptied = map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			children = append(children, objpath.Of(key))
		}
	case []any:
		emptied = []any{}
		for i := range value {
			children = append(children, objpath.Path{}.Index(i))
		}
	}
	if len(children) == 0 || decode(alone(path, emptied)) != nil {
		return path, failure
	}
	for _, step := range children {
		child, _ := step.Get(value)
		childPath := slices.Concat(path, step)
		if err := decode(alone(childPath, child)); err != nil {
			return narrow(childPath, child, err, decode)
		}
	}
	return path, failure
}

// alone returns a document that holds just one value, at a path.
func alone(path objpath.Path, value any) any {
	for _, step := range slices.Backward(path) {
		if step.IsIndex {
			value = []any{value}
		} else {
			value = map[string]any{step.Key: value}
		}
	}
	return value
}

func describeType(t reflect.Type) string {
	if t == nil {
		return "nothing"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return describeType(t.Elem())
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice, reflect.Array:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "a map"
	case reflect.Float32, reflect.Float64:
		return "a decimal number"
	}
	return "a whole number"
}

// describeValue writes a scalar as it is, and names any other value's type.
func describeValue(value any) string {
	switch value.(type) {
	case nil, map[string]any, []any:
		return describeType(reflect.TypeOf(value))
	}
	return fmt.Sprint(value)
}
