package objpath

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Change is a place where two values differ. Nil stands for absent.
type Change struct {
	Path          Path
	Before, After any
}

// Diff returns the deepest places at which two values differ, in order. List items are compared by index.
func Diff(before, after any) []Change {
	return diff(nil, nil, before, after)
}

func diff(changes []Change, path Path, before, after any) []Change {
	switch a := before.(type) {
	case map[string]any:
		if b, ok := after.(map[string]any); ok {
			keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
			slices.Sort(keys)
			for _, key := range slices.Compact(keys) {
				changes = diff(changes, path.Key(key), a[key], b[key])
			}
			return changes
		}
	case []any:
		if b, ok := after.([]any); ok {
			for i := range max(len(a), len(b)) {
				left, _ := Path{}.Index(i).Get(a)
				right, _ := Path{}.Index(i).Get(b)
				changes = diff(changes, path.Index(i), left, right)
			}
			return changes
		}
	}
	if reflect.DeepEqual(before, after) {
		return changes
	}
	return append(changes, Change{path, before, after})
}

// Equal reports whether two decoded values are the same. On a large CRD it is many times faster than reflect.DeepEqual.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, Equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	case string:
		return b == any(a)
	}
	return reflect.DeepEqual(a, b)
}

// Show writes a value as JSON on one line, and nil as "nothing".
func Show(value any) string {
	if value == nil {
		return "nothing"
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err.Error()
	}
	return strings.TrimSpace(text.String())
}
