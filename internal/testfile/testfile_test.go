package testfile_test

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/kubeverdict/kubeverdict/internal/testfile"
)

func keysOf(t reflect.Type) []string {
	var keys []string
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
			keys = append(keys, key)
		}
	}
	return slices.Sorted(slices.Values(keys))
}

func TestSchemaDescribesTheFormat(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile("../../docs/test.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	ofStep := schema.Properties["steps"].Items.(*jsonschema.Schema).Ref
	for described, format := range map[*jsonschema.Schema]any{
		schema: testfile.File{}, ofStep: testfile.Step{}, ofStep.Properties["target"]: testfile.Target{}, ofStep.Properties["expect"].Ref: testfile.Expect{},
	} {
		if diff := cmp.Diff(keysOf(reflect.TypeOf(format)), slices.Sorted(maps.Keys(described.Properties))); diff != "" {
			t.Errorf("%T (-format +schema):\n%s", format, diff)
		}
	}
}
