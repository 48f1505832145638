package conformance

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubeverdict/kubeverdict/internal/cli"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/scenario"
)

// kubeverdict runs a command, and returns its standard output.
func kubeverdict(t *testing.T, wantCode int, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	if code := cli.Main(append([]string{"kubeverdict"}, args...), strings.NewReader(""), &stdout, &stderr); code != wantCode {
		t.Fatalf("%v: exit code %d, want %d\n%s%s", args, code, wantCode, &stdout, &stderr)
	}
	return stdout.String()
}

// TestWitnessesAndFix makes each forgery on a real server, and then again with the fix in force.
func TestWitnessesAndFix(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("starts a real control plane")
	}
	folder, audit := t.TempDir(), []string{"audit", "../examples/forgeries", "--kubernetes-version", *kubernetesVersion}
	kubeverdict(t, 1, append(audit, "--witness", folder)...)
	witnesses, err := scenario.Load([]string{folder}, nil)
	must(t, err)
	if len(witnesses) != 4 {
		t.Fatalf("%d witnesses, want 4", len(witnesses))
	}
	fixFile := filepath.Join(t.TempDir(), "fix.yaml")
	must(t, os.WriteFile(fixFile, []byte(kubeverdict(t, 0, append(audit, "--fix")...)), 0o600))
	fix, err := input.ReadState([]string{fixFile}, nil)
	must(t, err)

	for _, witness := range witnesses {
		t.Run(filepath.Base(witness.File), func(t *testing.T) {
			t.Parallel()
			runOnBoth(t, witness)
		})
		refused := *witness
		refused.Cluster, refused.Steps = slices.Concat(witness.Cluster, fix), slices.Clone(witness.Steps[:1])
		refused.Steps[0].Expect = scenario.Expect{Code: new(403), MessageContains: "these labels are reserved"}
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
