package objpath

import (
	"reflect"
	"testing"
)

func TestEqualAgreesWithReflection(t *testing.T) {
	values := []any{
		nil, "", "1", int64(1), 1.0, true, []any{}, []any{nil}, []any{"1"}, []any{"1", "1"},
		map[string]any{}, map[string]any{"a": nil}, map[string]any{"b": nil}, map[string]any{"a": []any{"1"}},
	}
	for _, a := range values {
		for _, b := range values {
			if got := Equal(a, b); got != reflect.DeepEqual(a, b) {
				t.Errorf("Equal(%#v, %#v) is %t", a, b, got)
			}
		}
	}
}
