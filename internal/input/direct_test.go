package input

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func holdDirectToTheLongWay(t *testing.T, name string, text []byte) {
	for _, document := range Split(name, text) {
		got, gotFault := document.Value()
		odd := document.odd
		want, wantFault := document.valueThroughJSON()
		if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(gotFault, wantFault) || odd != document.odd && len(document.Oddities()) > 0 {
			t.Errorf("%s:%d: got %v (%v), want %v (%v)", name, document.Line, got, gotFault, want, wantFault)
		}
	}
}

func FuzzDirectValue(f *testing.F) {
	for _, seed := range []string{
		"a: [1, 1.0, 1e3, 0o17, 017, 0x1f, 9223372036854775808, .inf, ~, yes, 2001-01-01, 1:30]", "1: a\ntrue: b\nnull: c", "a: !!binary /w==", "a: 1\na: 2",
		"a: &x {b: [1]}\nc: {<<: *x, d: *x}", "a: !!timestamp 2001-01-01", "? [a]\n: b", "a: \"\\ud800\"", "a: " + strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) { holdDirectToTheLongWay(t, "file.yaml", text) })
}

func TestDirectValueOnTheRecordedFiles(t *testing.T) {
	if filepath.WalkDir("../../../shared", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && isManifestName(path) && filepath.Ext(path) != ".json" {
			var text []byte
			text, err = os.ReadFile(path)
			holdDirectToTheLongWay(t, path, text)
		}
		return err
	}) != nil {
		t.Skip("the recorded files are not beside the checkout")
	}
}
