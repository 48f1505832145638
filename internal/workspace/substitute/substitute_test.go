package substitute_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/workspace/substitute"
)

func TestFill(t *testing.T) {
	const configMap, deployment, secret = "apiVersion: v1\nkind: ConfigMap\n", "apiVersion: apps/v1\nkind: Deployment\n", "apiVersion: v1\nkind: Secret\n"
	for _, c := range []struct{ name, text, field, want, gap string }{
		{"a given value takes its own type", configMap + "data:\n  a: ${PORT}", "data.a", `80`, ""},
		{"quotes keep a string", configMap + "data:\n  a: '${PORT}'", "data.a", `"80"`, ""},
		{"a given value beats a default", deployment + "spec:\n  replicas: ${PORT:=2}", "spec.replicas", `80`, ""},
		{"a default where a number is wanted", deployment + "spec:\n  replicas: ${N:=2}", "spec.replicas", `2`, "whether ${N:=2} is substituted"},
		{"a default where a string is wanted", configMap + "data:\n  a: ${N:-2}", "data.a", `"${N:-2}"`, "whether ${N:-2} is substituted"},
		{"a default that is text", configMap + "data:\n  a: ${N:-two}", "data.a", `"two"`, ""},
		{"no value", configMap + "data:\n  a: ${PORT}-${N}", "data.a", `"${PORT}-${N}"`, "${N}, which has no value (give it with --var)"},
		{"a key", configMap + "data:\n  a${PORT}: b", "data.a80", `"b"`, ""},
		{"a script", deployment + "args:\n- ${HOME:-/} $${PORT} ${PORT}", "args[0]", `"${HOME:-/} $${PORT} 80"`, ""},
		{"a password", secret + "stringData:\n  a: ${hunter2}", "stringData.a", `"${hunter2}"`, "a placeholder, which has no value (give it with --var)"},
	} {
		t.Run(c.name, func(t *testing.T) {
			item := input.Parse(input.File{Path: "a.yaml"}, []byte(c.text)).Items[0]
			substitute.Fill(item, map[string]string{"PORT": "80"}, substitute.AsWritten)
			path, _ := objpath.Resolve(c.field, item.Object.Object)
			value, _ := path.Get(item.Object.Object)
			gap := ""
			for _, found := range item.Holes {
				gap += found.What
			}
			if got := objpath.Show(value); got != c.want || gap != c.gap {
				t.Errorf("got %s with the gap %q, want %s with %q", got, gap, c.want, c.gap)
			}
		})
	}
}

func FuzzFill(f *testing.F) {
	for _, seed := range []string{"${A}", "${B:=${A}}-${C}", "$${A} $(A) $A", "${A:1:9}${#A}${A/a/b}${A^^}", "${", "a\n${B}"} {
		f.Add(seed, "[1, a]")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		item := &input.Item{
			Document: &input.Document{Text: []byte(text)},
			Object:   &unstructured.Unstructured{Object: map[string]any{"field": text}},
		}
		substitute.Fill(item, map[string]string{"A": value}, func(*input.Item, objpath.Path) bool { return false })
		unresolved := len(item.Holes) > 0 && strings.Contains(item.Holes[0].What, "no value")
		if got := item.Object.Object["field"]; (!strings.Contains(text, "${") || unresolved) && got != text {
			t.Errorf("%q became %q", text, got)
		}
	})
}
