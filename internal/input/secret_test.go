package input

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

const secretHead = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n"

// everythingShown returns every message and excerpt that a report could take from a file.
func everythingShown(text string) string {
	var shown strings.Builder
	for _, item := range Parse(File{Path: "f", Named: true}, []byte(text)).Items {
		if item.Fault != nil {
			fmt.Fprintln(&shown, item.Fault.Text(), item.Fault.Excerpt)
			continue
		}
		fmt.Fprintln(&shown, item.Locate(nil).Excerpt, item.Document.Oddities())
		objpath.Walk(item.Object.Object, func(path objpath.Path, _ any) bool {
			fmt.Fprintln(&shown, item.Locate(path).Excerpt)
			return true
		})
	}
	return shown.String()
}

func TestNoExcerptShowsASecretsValue(t *testing.T) {
	for name, text := range map[string]string{
		"data":                  secretHead + "data:\n  a: hunter2\n",
		"under metadata":        secretHead + "  password: hunter2\n",
		"at the top":            secretHead + "password: hunter2\n",
		"an annotation":         secretHead + "  annotations: {copy: hunter2}\n",
		"a key called name":     secretHead + "stringData:\n  name: hunter2\n",
		"a key called type":     secretHead + "stringData:\n  type: hunter2\n",
		"no space in flow":      secretHead + "stringData: {password:hunter2}\n",
		"a value for a key":     secretHead + "stringData: {hunter2}\n",
		"written twice":         secretHead + "data:\n  a: hunter2\n  a: hunter2\n",
		"one line":              "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: hunter2}}",
		"JSON":                  `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"a": "hunter2"}}`,
		"broken JSON":           `{"data": {"a": "hunter2" "b"}`,
		"a plural kind":         "{apiVersion: v1, kind: Secrets, data: {a: hunter2}}",
		"a misspelt kind":       "{apiVersion: v1, kind: Secert, data: {a: hunter2}}",
		"a lower-case kind":     "{apiVersion: v1, Kind: secret, data: {a: hunter2}}",
		"the wrong kind":        "{apiVersion: v1, kind: ConfigMap, stringData: {a: hunter2}}",
		"the type for the kind": "{apiVersion: v1, kind: Opaque, type: Opaque, data: {a: hunter2}}",
		"an escaped kind":       `{apiVersion: v1, kind: "\x53ecret", data: {a: hunter2}}`,
		"an aliased kind":       "{apiVersion: v1, x: &k Secret, kind: *k, data: {a: hunter2}}",
		"no kind":               "{apiVersion: v1, metadata: {name: a}, data: {a: hunter2}}",
		"a list":                "apiVersion: v1\nkind: SecretList\nitems:\n- data: {a: hunter2}\n",
		"an anchor elsewhere":   "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: A, a: &a hunter2}\n- {apiVersion: v1, kind: Secret, data: {a: *a}}\n",
		"an unknown anchor":     secretHead + "stringData:\n  a: *hunter2\n",
		"a tag":                 secretHead + "stringData:\n  a: !!int hunter2\n",
		"braces":                secretHead + "stringData:\n  a: {{hunter2}}\n",
		"a tab":                 secretHead + "stringData:\n\ta: hunter2\n",
		"cut by a separator":    secretHead + "data:\n---\n  a: hunter2\n",
		"cut, and a scalar":     secretHead + "---\nhunter2\n",
		"cut, and broken":       secretHead + "---\na: *hunter2\n",
		"on the separator":      secretHead + "--- hunter2\n",
		"an unindented PEM":     secretHead + "stringData:\n  a: |\n-----BEGIN A-----\nhunter2\n-----END A-----\n  b: hunter2\nkind: ConfigMap\n",
		"within another":        "apiVersion: a/v1\nkind: Template\nobjects:\n- {kind: Secret, metadata: {name: a}, data: {a: hunter2}}\n",
		"as text":               "apiVersion: v1\nkind: ConfigMap\ndata: {a: \"kind: Secret\\ndata: {a: hunter2}\"}\n",
		"a patch's target":      "apiVersion: a/v1\nkind: A\npatches:\n- target: {kind: Secret, name: a}\n  patch: 'data: {a: hunter2}'\n",
		"a generator":           "apiVersion: a/v1\nkind: A\nsecretGenerator:\n- literals: [a=hunter2]\n",
	} {
		if shown := everythingShown(text); shown == "" || strings.Contains(shown, "hunter2") {
			t.Errorf("%s shows:\n%s", name, shown)
		}
	}
}

func TestExcerptsThatAreSafeAreKept(t *testing.T) {
	for want, text := range map[string]string{
		"  name: a":         secretHead,
		"  a: <redacted>":   secretHead + "data:\n  a: hunter2\n",
		"  port: 80":        "apiVersion: a/v1\nkind: A\nspec:\n  port: 80\n  valuesFrom:\n  - kind: Secret\n    name: a\n",
		"  refresh: hourly": "apiVersion: a/v1\nkind: ExternalSecret\nspec:\n  refresh: hourly\n",
		"\tb: c":            configMap("a") + "data:\n\tb: c\n",
	} {
		if shown := everythingShown(text); !strings.Contains(shown, want) {
			t.Errorf("%q lacks %q", shown, want)
		}
	}
}

func TestAnotherFilesLineIsNotShownForASecret(t *testing.T) {
	for _, test := range []struct{ object, line, want string }{
		{secretHead, "word: hunter2", ""},
		{configMap("a"), "word: plain", "word: plain"},
		{configMap("a"), "db: {port: 1, word: hunter2}", ""},
	} {
		item := Parse(File{}, []byte(test.object)).Items[0]
		item.Trace = func(objpath.Path, bool) (finding.Place, bool) { return finding.Place{Excerpt: test.line}, true }
		if got := item.LocateCause(objpath.Of("data", "a"), false).Excerpt; got != test.want {
			t.Errorf("%s: got %q, want %q", test.line, got, test.want)
		}
	}
}
