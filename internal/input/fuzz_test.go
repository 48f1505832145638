package input

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

func addSeeds(f *testing.F) {
	for _, seed := range []string{
		configMap("a") + "--- # b\r\n" + configMap("b") + "...\n",
		jsonConfigMap("a") + "\n" + jsonConfigMap("b") + " {",
		"{a: 1}\n---\n- &x {b: [1, 2]}\n- <<: *x\n",
		"\ufeffa: |\n  ---\n---x\n",
		"a: |\n  the file has no final line break",
		"a: 0.5\nb: >\n  nor has this one, which goes through JSON",
	} {
		f.Add([]byte(seed))
	}
}

// asKubectl reads with the decoder that kubectl uses, which stops at the first error.
func asKubectl(data []byte) (values []any, err error) {
	decoder := utilyaml.NewYAMLOrJSONDecoder(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(unicode.UTF8.NewDecoder())), 4096)
	for {
		var raw runtime.RawExtension
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		if len(raw.Raw) == 0 {
			continue
		}
		var value any
		if err := utiljson.Unmarshal(raw.Raw, &value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
}

// FuzzSplit holds our splitter to kubectl's: where both read a file, they find the same values.
func FuzzSplit(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		var got []any
		for _, document := range Split("f", data) {
			value, fault := document.Value()
			if fault != nil {
				return
			}
			if value != nil {
				got = append(got, value)
			}
		}
		want, err := asKubectl(data)
		if diff := cmp.Diff(want, got); err == nil && diff != "" && !keysCollide(data) {
			t.Errorf("(-kubectl +ours):\n%s", diff)
		}
	})
}

// keysCollide finds input on which kubectl differs from itself: keys such as 1 and "1" become one, and either may win.
func keysCollide(data []byte) bool {
	first, _ := asKubectl(data)
	for range 50 {
		if again, _ := asKubectl(data); !cmp.Equal(first, again) {
			return true
		}
	}
	return false
}

// FuzzLocate checks that every value and every error has a position within its file.
func FuzzLocate(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		lines := bytes.Count(data, []byte("\n")) + 1
		check := func(position finding.Place) {
			if position.Line < 1 || position.Line > lines || position.Column < 1 || strings.Contains(position.Excerpt, "\n") {
				t.Errorf("%+v is not within %d lines", position, lines)
			}
		}
		for _, document := range Split("f", data) {
			value, fault := document.Value()
			if fault != nil {
				check(fault.Place)
			}
			objpath.Walk(value, func(path objpath.Path, _ any) bool {
				position, _ := document.Locate(path)
				check(position)
				return true
			})
		}
	})
}
