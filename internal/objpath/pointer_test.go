package objpath

import (
	"slices"
	"testing"
)

func TestAPointerIsReadAgainstItsValue(t *testing.T) {
	value := map[string]any{"a/b": []any{"x", map[string]any{"0": "zero", "~1": "tilde"}}}
	item := Of("a/b").Index(1)
	for pointer, want := range map[string]struct {
		path  Path
		found any
	}{
		"/a~1b/0":     {Of("a/b").Index(0), "x"},
		"/a~1b/1/0":   {item.Key("0"), "zero"},
		"/a~1b/1/~01": {item.Key("~1"), "tilde"},
		"/a~1b/-1":    {Of("a/b", "-1"), nil},
		"/a~1b/7/0":   {Of("a/b").Index(7).Key("0"), nil},
	} {
		if path, found := Follow(value, Tokens(pointer)); !slices.Equal(path, want.path) || found != want.found {
			t.Errorf("%s: got %v at %v, want %v at %v", pointer, found, path, want.found, want.path)
		}
	}
}
