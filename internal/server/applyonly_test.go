package server

import (
	"slices"
	"testing"

	"k8s.io/kube-openapi/pkg/validation/spec"
)

// A new release may add a list that apply merges by key.
func TestListKeysCoverTheSchemas(t *testing.T) {
	s, err := New(Options{})
	if err != nil {
		t.Fatal(err)
	}
	keyed := 0
	var visit func(name string, schema *spec.Schema)
	visit = func(name string, schema *spec.Schema) {
		keys, _ := schema.Extensions.GetStringSlice("x-kubernetes-list-map-keys")
		if key, ok := schema.Extensions.GetString("x-kubernetes-patch-merge-key"); ok && len(keys) == 0 {
			keys = []string{key}
		}
		kind, _ := schema.Extensions.GetString("x-kubernetes-list-type")
		if len(keys) > 0 && kind != "atomic" && schema.Type.Contains("array") {
			if keyed++; !slices.Contains(listKeys[name], keys[0]) {
				t.Errorf("%s is merged by %v", name, keys)
			}
		}
		if schema.Items != nil {
			if kind == "set" && (schema.Items.Schema.Type.Contains("object") || name == "args" || name == "command") {
				t.Errorf("%s is a set that mayRepeat passes over", name)
			}
			visit("", schema.Items.Schema)
		}
		if schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil {
			visit("", schema.AdditionalProperties.Schema)
		}
		for name, property := range schema.Properties {
			if name != "status" { // an object with one takes no shortcut
				visit(name, &property)
			}
		}
	}
	for _, resource := range s.Resources() {
		schema, err := s.ResolveSchema(resource.Kind)
		if err != nil {
			t.Fatal(resource.Kind, err)
		}
		visit("", schema)
	}
	if keyed < len(listKeys) {
		t.Errorf("only %d lists were seen", keyed)
	}
}
