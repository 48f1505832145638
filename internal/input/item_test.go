package input

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

func jsonConfigMap(name string) string {
	return `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "` + name + `"}}`
}

func utf16(t *testing.T, order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, mark).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

// outline gives each item as "line:name" or "line:!", and a skipped file as its reason.
func outline(manifest Manifest) string {
	parts := []string{manifest.Skip}
	for _, item := range manifest.Items {
		if item.Fault != nil {
			parts = append(parts, fmt.Sprint(item.Fault.Line, ":!"))
		} else {
			parts = append(parts, fmt.Sprint(item.Locate(nil).Line, ":", item.Object.GetName()))
		}
	}
	return strings.TrimSpace(strings.Join(parts, " "))
}

func TestParse(t *testing.T) {
	two := configMap("a") + "---\n" + configMap("b")
	bomb := "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 100) + "]\n"
	for name, test := range map[string]struct{ text, want string }{
		"two documents":          {two, "1:a 6:b"},
		"CRLF":                   {strings.ReplaceAll(two, "\n", "\r\n"), "1:a 6:b"},
		"UTF-8 mark":             {"\ufeff" + two, "1:a 6:b"},
		"UTF-16 little-endian":   {utf16(t, unicode.LittleEndian, unicode.UseBOM, two), "1:a 6:b"},
		"UTF-16 big-endian":      {utf16(t, unicode.BigEndian, unicode.UseBOM, two), "1:a 6:b"},
		"UTF-16 with no mark":    {utf16(t, unicode.LittleEndian, unicode.IgnoreBOM, configMap("a")), "1:!"},
		"comments and empties":   {"# top\n---\n--- # none\n\n# first\n" + configMap("a") + "---\n", "6:a"},
		"text after separator":   {configMap("a") + "--- b\n" + configMap("c"), "1:a 5:! 6:c"},
		"a comment run into ---": {"---#a\n" + configMap("a"), "2:!"},
		"a bad document":         {configMap("a") + "---\nb:\n\tc: d\n---\n" + configMap("e"), "1:a 7:! 9:e"},
		"an unquoted template":   {configMap("a") + "data:\n  b: {{c}}\n", "6:!"},
		"a JSON stream":          {jsonConfigMap("a") + "\n\n" + jsonConfigMap("b") + jsonConfigMap("c"), "1:a 3:b 3:c"},
		"bad JSON in a stream":   {jsonConfigMap("a") + "\n" + jsonConfigMap("b") + "\n{\n\"c\" 1}\n" + jsonConfigMap("d"), "1:a 2:b 4:! 5:d"},
		"flow YAML":              {"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n---\n" + configMap("b"), "1:a 3:b"},
		"a typed list":           {"apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}\n- metadata: {name: b}\n", "4:a 5:b"},
		"a list in a list":       {"apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n  kind: List\n  items:\n  - " + jsonConfigMap("a"), "7:a"},
		"a JSON array":           {"[" + jsonConfigMap("a") + "]", "1:!"},
		"no apiVersion":          {"kind: ConfigMap\nmetadata: {name: a}\n", "1:!"},
		"a stray document":       {configMap("a") + "---\ndata: {}\n", "1:a 6:!"},
		"values":                 {"replicas: 2\n", skipNotObject},
		"a chart":                {"apiVersion: v2\nname: web\n", skipNotObject},
		"JSON with comments":     {"// settings\n{\"a\": [1,}\n", skipNotObject},
		"only a comment":         {"# nothing\n", SkipEmpty},
		"aliases of a big text":  {configMap("a") + bomb, "1:!"},
		"too many values":        {configMap("a") + "b: [" + strings.Repeat("c,", maxSeparators) + "]", "1:!"},
		"deep nesting":           {configMap("a") + "b: " + strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth), "1:!"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := outline(Parse(File{Path: "f"}, []byte(test.text))); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestScalarsAreThoseOfYAML11(t *testing.T) {
	value, fault := Split("f", []byte("{a: yes, b: 0644, c: 2026-01-02, d: 1e3, e: 1.0, on: ~}"))[0].Value()
	want := map[string]any{"a": true, "b": int64(420), "c": "2026-01-02", "d": int64(1000), "e": int64(1), "true": nil}
	if diff := cmp.Diff(any(want), value); fault != nil || diff != "" {
		t.Errorf("%v\n%s", fault, diff)
	}
}

func TestLocate(t *testing.T) {
	document := Split("f", []byte(`---
base: &base
  inherited: 1
  overridden: 1
merged:
  <<: *base
  overridden: 2
twice: 1
twice: 2
list:
  - {é: 1, b: 2}
  - *base
on: 1
`))[0]
	for want, path := range map[string]objpath.Path{
		"3:3 true":   objpath.Of("merged", "inherited"),
		"7:3 true":   objpath.Of("merged", "overridden"),
		"9:1 true":   objpath.Of("twice"),
		"11:12 true": objpath.Of("list").Index(0).Key("b"),
		"4:3 true":   objpath.Of("list").Index(1).Key("overridden"),
		"13:1 true":  objpath.Of("true"),
		"10:1 false": objpath.Of("list").Index(2),
		"2:1 false":  objpath.Of("absent"),
	} {
		position, exact := document.Locate(path)
		if got := fmt.Sprintf("%d:%d %t", position.Line, position.Column, exact); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
