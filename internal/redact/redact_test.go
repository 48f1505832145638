package redact

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
)

func parse(text string) []*input.Item {
	return input.Parse(input.File{Path: "f", Named: true}, []byte(text)).Items
}

func cleaner(c *Censor, item *input.Item) func(string) string {
	return c.For(finding.Subject{Kind: item.Object.GetKind(), Name: item.Object.GetName()}, item.Object)
}

const login = `apiVersion: v1
kind: Secret
metadata: {name: postgres-login, stray: stray-4711}
stringData: {user: postgres, short: a, password: password, lines: "first-4711\nsecond-4711", no:space-4711}
data: {encoded: aHVudGVyMg==}
---
apiVersion: v1
kind: Secret
metadata: {name: postgres-login}
stringData: {user: earlier-4711}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
`

func TestMessagesAboutASecret(t *testing.T) {
	items := parse(login)
	clean := cleaner(New(items, false), items[0])
	for text, want := range map[string]string{
		`Secret "postgres-login" is invalid: data[password]: a valid key is [a-z]`: "",
		`x: Invalid value: "a": a name is longer`:                                  `x: Invalid value: "<redacted>": a name is longer`,
		`.data.x: expected string, got &value.valueUnstructured{Value:1}`:          `.data.x: expected string, got <redacted>`,
		`.stringData.no:space-4711: field not declared in schema`:                  `.stringData.<redacted>: field not declared in schema`,
		`a policy denied request: a, postgres and hunter2 in postgres-login`:       `a policy denied request: <redacted>, <redacted> and <redacted> in postgres-login`,
		`it was earlier-4711, or cG9zdGdyZXM=`:                                     `it was <redacted>, or <redacted>`,
		`a line is second-4711, xstray-4711x`:                                      `a line is <redacted>, x<redacted>x`,
		`the user postgres is a default`:                                           `the user <redacted> is a default`,
	} {
		if want == "" {
			want = text
		}
		if got := clean(text); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestMessagesAboutOtherObjects(t *testing.T) {
	items := parse(login)
	const text = "denied request: hunter2 and from-a-secret"
	if got := cleaner(New(items, false), items[2])(text); got != text {
		t.Errorf("with no way to a Secret, got %s", got)
	}
	items[2].Hidden = []string{"from-a-secret"}
	if got := cleaner(New(items, true), items[2])(text); got != "denied request: <redacted> and <redacted>" {
		t.Errorf("with Secrets for parameters and a hidden value, got %s", got)
	}
}

func TestStored(t *testing.T) {
	const uid = "3f2b8c1e-5a4d-4e6f-9b7a-0c1d2e3f4a5b"
	for name, test := range map[string]struct{ manifest, stored, want string }{
		"a Secret": {
			manifest: `kind: Secret, type: Opaque, data: {a: aHVudGVyMg==}, metadata: {name: hunter2, labels: {b: hunter2},
				annotations: {owner: me, copy: '{"a":1}', url: 'db://hunter2@db', openshift.io/token-secret.value: x}}`,
			want: `kind: Secret, type: Opaque, data: {a: <redacted>}, metadata: {name: hunter2, labels: {b: hunter2},
				annotations: {owner: me, copy: <redacted>, url: <redacted>, openshift.io/token-secret.value: <redacted>}}`,
		},
		"a value for a key": {manifest: `kind: Secret, data: {EMPTY_1: "", MIIEvQIBADAN9: PSI=}`, want: `kind: Secret, data: {EMPTY_1: <redacted>, <redacted>: <redacted>}`},
		"Secrets within": {
			manifest: `kind: A, a: [{kind: Secret, data: {b: c}}, {kind: Secret, name: d}], e: "kind: Secret\ndata: {}", f: {target: {kind: Secret}, patch: g}`,
			want:     `kind: A, a: [{kind: Secret, data: {b: <redacted>}}, {kind: Secret, name: d}], e: <redacted>, f: {target: {kind: Secret}, patch: <redacted>}`,
		},
		"the user's values": {manifest: "kind: A, id: " + uid + `, at: "2999-01-01T00:00:00Z", name: kube-api-access-https`},
		"the server's values": {
			manifest: "kind: Job, metadata: {generateName: web-}, service: web-https",
			stored:   "kind: Job, metadata: {generateName: web-, name: web-b2c4d, uid: " + uid + "}, service: web-https, owner: " + uid,
			want:     "kind: Job, metadata: {generateName: web-, name: web-xxxxx}, service: web-https, owner: 00000000-0000-4000-8000-000000000001",
		},
		"what was allocated": {
			manifest: "kind: Service, spec: {ports: [{port: 1}, {nodePort: 30001}]}",
			stored:   "kind: Service, spec: {clusterIP: 10.0.0.1, ports: [{port: 1, nodePort: 30002}, {nodePort: 30001}]}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			object := func(texts ...string) []*input.Item {
				for _, text := range texts {
					if text != "" {
						return parse("{apiVersion: v1, " + strings.ReplaceAll(text, "\t", " ") + "}")
					}
				}
				return nil
			}
			items := object(test.manifest)
			text, _ := yaml.Marshal(object(test.stored, test.manifest)[0].Object)
			stored, _ := yaml.YAMLToJSON(text)
			got := New(items, false).Stored(items[0].Object, stored)
			if diff := cmp.Diff(object(test.want, test.manifest)[0].Object, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestBuildError(t *testing.T) {
	values := map[string]any{"auth": map[string]any{"password": "word", "user": "x9!Kq7vT2"}, "dsn": "x9!Kq7vT3", "pull": "IfNotPresent", "tag": "1.2.3-rc"}
	for text, want := range map[string]string{
		`invalid literal source hunter2, expected key=value`:   `invalid literal source <redacted>`,
		`missing metadata.name in object {"data":{"a":"b"}}`:   `missing metadata.name in object <redacted>`,
		"line 2: cannot unmarshal !!str `hunter2` into a type": `line 2: cannot unmarshal !!str <redacted>`,
		`"hunter 2" is not a valid key name`:                   `<redacted> is not a valid key name`,
		`the password word and x9!Kq7vT3 are too short`:        `the password <redacted> and <redacted> are too short`,
		`IfNotPresent is wrong: run ` + "`helm help`":          "",
	} {
		if want == "" {
			want = text
		}
		if got := BuildError(text, values); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestLongestAt(t *testing.T) {
	set := newValueSet([]string{"a", "abc", "abcx", "abd", "b", ""})
	for text, want := range map[string]int{"": 0, "a": 1, "abcy": 3, "abe": 1, "abcxy": 4, "c": 0, "A": 0} {
		if got := set.longestAt(text); got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}

func BenchmarkSecretsOfOneName(b *testing.B) {
	for _, count := range []int{300, 3000} {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, "---\n{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: n%d}, stringData: {a: value-%[1]d}}\n", i)
		}
		items := parse(text.String())
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				censor := New(items, true)
				for _, item := range items {
					cleaner(censor, item)("denied request: value-7 is too short")
				}
			}
		})
	}
}
