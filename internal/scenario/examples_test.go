package scenario

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/kubeverdict/kubeverdict/internal/server"
)

func TestExamplesFitTheSchema(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile("../../docs/test.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	tests, err := Load([]string{"../../examples", "../../conformance/scenarios"}, nil)
	if err != nil || len(tests) == 0 {
		t.Fatalf("%d tests: %v", len(tests), err)
	}
	for _, test := range tests {
		value, _ := test.document.Value()
		if err := schema.Validate(value); err != nil {
			t.Errorf("%s: %v", test.File, err)
		}
	}
}

// TestExplainingChangesNoAnswer also uses the recorded cases, where they are beside the checkout.
func TestExplainingChangesNoAnswer(t *testing.T) {
	paths := []string{"../../examples", "../../conformance/scenarios"}
	for _, name := range []string{"api", "public"} {
		folder := filepath.Join("../../../shared/cases", name)
		if _, err := os.Stat(folder); err == nil {
			paths = append(paths, folder)
		}
	}
	tests, err := Load(paths, nil)
	if err != nil {
		t.Fatal(err)
	}
	report, err := Run(tests, Options{Explain: true})
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range report.Tests {
		for _, step := range test.Steps {
			if reached := !slices.Contains(step.Result.DeniedBy, string(server.StageDiscovery)); !step.Passed || reached && len(step.Explanation) == 0 {
				t.Errorf("%s:%d: %v, with %d steps explained", test.File, step.Line, step.Failures, len(step.Explanation))
			}
		}
	}
}
