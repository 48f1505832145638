package conformance

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/scenario"
	"github.com/kubeverdict/kubeverdict/internal/testfile"
)

// TestWitnessesAndFix makes each forgery on a real server, and then again with the fix in force.
func TestWitnessesAndFix(t *testing.T) {
	t.Parallel()
	skipIfShort(t)
	folder, audit := t.TempDir(), []string{"audit", "../examples/forgeries", "--kubernetes-version", *kubernetesVersion}
	kubeverdict(t, 1, append(audit, "--witness", folder)...)
	witnesses, err := scenario.Load([]string{folder}, nil)
	must(t, err)
	if len(witnesses) != 4 {
		t.Fatalf("%d witnesses, want 4", len(witnesses))
	}
	manifests, _ := kubeverdict(t, 0, append(audit, "--fix")...)
	fix, err := input.ReadState([]string{writeFile(t, manifests)}, nil)
	must(t, err)

	for _, witness := range witnesses {
		t.Run(filepath.Base(witness.File), func(t *testing.T) {
			t.Parallel()
			runOnBoth(t, witness)
		})
		refused := *witness
		refused.Cluster, refused.Steps = slices.Concat(witness.Cluster, fix), slices.Clone(witness.Steps[:1])
		refused.Steps[0].Expect = testfile.Expect{Code: new(403), MessageContains: "these labels are reserved"}
		if request := refused.Steps[0].Request; request.User.Name == "system:node:n1" { // its ordinary work goes on
			request.Body = []byte(`{"metadata": {"labels": {"kubernetes.io/os": "linux"}}}`)
			refused.Steps = append(refused.Steps, scenario.Step{Name: "an ordinary label", Request: request})
		}
		t.Run("fixed "+filepath.Base(witness.File), func(t *testing.T) {
			t.Parallel()
			runOnBoth(t, &refused)
		})
	}
}
