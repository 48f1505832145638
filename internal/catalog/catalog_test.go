package catalog

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/input"
)

var kettle = schema.GroupKind{Group: "kitchen.example", Kind: "Kettle"}

// folder returns a catalogue whose files are given in YAML, for brevity.
func folder(files map[string]string) *Catalog {
	disk := fstest.MapFS{}
	for path, text := range files {
		data, _ := yaml.YAMLToJSON([]byte(text))
		disk["schemas/"+path] = &fstest.MapFile{Data: data}
	}
	return &Catalog{Folder: "schemas", Files: confine.Fake(disk, true, "schemas")}
}

func TestASchemaBecomesThatOfACRD(t *testing.T) {
	const open = "x-kubernetes-preserve-unknown-fields: true"
	for name, test := range map[string]struct{ from, want string }{
		"a closed map":        {"type: object, additionalProperties: false, properties: {a: {type: string, description: b}}", "type: object, properties: {a: {type: string}}"},
		"an open map":         {"properties: {a: {type: string}}", "type: object, properties: {a: {type: string}}, " + open},
		"open, though closed": {"type: object, additionalProperties: false, " + open, "type: object, " + open},
		"a map of values":     {"type: object, additionalProperties: {type: string}", ""},
		"int or string":       {"oneOf: [{type: string}, {type: integer}]", "x-kubernetes-int-or-string: true"},
		"a type or null":      {`type: [string, "null"], const: a`, "type: string, nullable: true, enum: [a]"},
		"a reference":         {"$ref: 'https://example.com/a.json'", open},
		"a bound":             {"type: integer, exclusiveMinimum: 0", "type: integer, minimum: 0, exclusiveMinimum: true"},
		"a foreign pattern":   {"type: string, pattern: '(?!a)'", "type: string"},
		"a list of anything":  {"type: array, uniqueItems: true", "type: array, items: {" + open + "}"},
		"a field called properties": {
			"type: object, additionalProperties: false, properties: {properties: {type: string}, additionalProperties: false}",
			"type: object, properties: {properties: {type: string}}",
		},
		"CEL":                     {"type: string, default: a, x-kubernetes-validations: [{rule: self != 'b'}]", ""},
		"CEL that is not for us":  {"type: string, default: a, x-kubernetes-validations: [{rule: self.none()}]", "type: string, default: a"},
		"a default that is wrong": {"additionalProperties: false, required: [a], properties: {a: {type: string, default: 1}}", "type: object, properties: {a: {type: string}}"},
	} {
		t.Run(name, func(t *testing.T) {
			schemas := folder(map[string]string{"kitchen.example/kettle_v1.json": "properties: {spec: {" + test.from + "}}"})
			definition, _ := schemas.Definition(kettle, []string{"v1"})
			if definition == nil {
				t.Fatal(schemas.Problems())
			}
			if test.want == "" {
				test.want = test.from
			}
			var want apiextensionsv1.JSONSchemaProps
			if err := yaml.UnmarshalStrict([]byte("{"+test.want+"}"), &want); err != nil {
				t.Fatal(err)
			}
			wantText, _ := json.Marshal(want)
			gotText, _ := json.Marshal(definition.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"])
			if diff := cmp.Diff(string(wantText), string(gotText)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestTheTopIsOpenOnlyIfTheSchemaSaysSo(t *testing.T) {
	for text, want := range map[string]bool{
		"{}": true, "properties: {spec: {}}": false, "{properties: {spec: {}}, additionalProperties: true}": true,
		"{properties: {spec: {}}, x-kubernetes-preserve-unknown-fields: true}": true,
	} {
		definition, _ := folder(map[string]string{"kitchen.example/kettle_v1.json": text}).Definition(kettle, []string{"v1"})
		if open := definition.Spec.Versions[0].Schema.OpenAPIV3Schema.XPreserveUnknownFields != nil; open != want {
			t.Errorf("%s: open is %t", text, open)
		}
	}
}

func TestVersionsAndProblems(t *testing.T) {
	schemas := folder(map[string]string{"kitchen.example/kettle_v1.json": "{}", "kitchen.example/kettle_v2.json": "[]", "kettle_v1.json": "{}"})
	definition, origin := schemas.Definition(kettle, []string{"v1", "v2", "v3"})
	if len(definition.Spec.Versions) != 1 || !strings.HasSuffix(origin, "kettle_v1.json (taken to be namespaced)") {
		t.Errorf("got %v from %s", definition.Spec.Versions, origin)
	}
	if problems := fmt.Sprint(schemas.Problems()); !strings.HasSuffix(problems, "kettle_v2.json is not a JSON schema]") {
		t.Errorf("got %s", problems)
	}
	if definition, _ := schemas.Definition(schema.GroupKind{Group: "kitchen.example/..", Kind: "Kettle"}, []string{"v1"}); definition != nil {
		t.Error("a group's name has led to another folder")
	}
}

func TestScope(t *testing.T) {
	kubectl, flux := deployment.Client{}, deployment.Client{NoNamespace: "namespace not specified"}
	for _, test := range []struct {
		kind, description string
		client            deployment.Client
		namespaces        []string
		want              apiextensionsv1.ResourceScope
	}{
		{"Kettle", "", kubectl, []string{""}, apiextensionsv1.NamespaceScoped},
		{"Kettle", "", flux, []string{"a"}, apiextensionsv1.NamespaceScoped},
		{"Kettle", "", flux, []string{"a", ""}, apiextensionsv1.ClusterScoped},
		{"Kettle", "Kettle is a\ncluster-scoped thing.", kubectl, []string{"a"}, apiextensionsv1.ClusterScoped},
		{"ClusterKettle", "", kubectl, []string{"a"}, apiextensionsv1.ClusterScoped},
		{"ClusterKettle", "", kubectl, []string{"a", "b"}, apiextensionsv1.NamespaceScoped},
		{"Cluster", "", kubectl, []string{"a"}, apiextensionsv1.NamespaceScoped},
	} {
		sent, kind := &deployment.Deployment{Client: test.client}, schema.GroupKind{Group: kettle.Group, Kind: test.kind}
		for _, namespace := range test.namespaces {
			text := fmt.Appendf(nil, "{apiVersion: %s/v1, kind: %s, metadata: {name: a, namespace: %q}}", kind.Group, kind.Kind, namespace)
			sent.Objects = append(sent.Objects, deployment.Object{Item: input.Parse(input.File{}, text).Items[0]})
		}
		schema := version{kind: kind.WithVersion("v1"), root: node{"description": test.description}}
		if got := schema.scope(usageIn([]*deployment.Deployment{sent})[kind]); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestPlural(t *testing.T) {
	for kind, want := range map[string]string{
		"Gateway": "gateways", "Policy": "policies", "GatewayClass": "gatewayclasses", "Prometheus": "prometheuses", "Settings": "settings", "Mesh": "meshes",
	} {
		if got := plural(kind); got != want {
			t.Errorf("%s: got %s, want %s", kind, got, want)
		}
	}
}
