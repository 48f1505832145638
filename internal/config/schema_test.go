package config

import (
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"
)

func compileSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile("../../docs/config.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestTheSchemaHasEveryKey(t *testing.T) {
	compareKeys(t, "the top", reflect.TypeFor[Config](), compileSchema(t))
}

func compareKeys(t *testing.T, where string, of reflect.Type, schema *jsonschema.Schema) {
	t.Helper()
	if items, ok := schema.Items.(*jsonschema.Schema); ok {
		compareKeys(t, where, of.Elem(), items)
	}
	if values, ok := schema.AdditionalProperties.(*jsonschema.Schema); ok {
		compareKeys(t, where, of.Elem(), values)
	}
	if of.Kind() != reflect.Struct {
		return
	}
	var keys []string
	for _, field := range reflect.VisibleFields(of) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key == "" || key == "-" {
			continue
		}
		keys = append(keys, key)
		if property := schema.Properties[key]; property != nil {
			compareKeys(t, key, field.Type, property)
		}
	}
	slices.Sort(keys)
	if described := slices.Sorted(maps.Keys(schema.Properties)); !slices.Equal(keys, described) {
		t.Errorf("at %s the type has %v, and the schema %v", where, keys, described)
	}
}

func TestTheManualsExampleFitsTheSchema(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	var example any
	if err := yaml.Unmarshal(regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)[1], &example); err != nil {
		t.Fatal(err)
	}
	if err := compileSchema(t).Validate(example); err != nil {
		t.Error(err)
	}
}
