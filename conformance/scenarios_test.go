package conformance

import (
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubeverdict/kubeverdict/internal/cli"
	"github.com/kubeverdict/kubeverdict/internal/scenario"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/release"
)

var kubernetesVersion = flag.String("kubernetes-version", fmt.Sprint("1.", release.Newest), "the release that both servers emulate")

// settleTime is generous: the quota controller looks for new kinds only every 30 seconds.
const settleTime = 60 * time.Second

// TestScenarios holds our answers to each step's expectation, and to the whole of a real server's answer.
func TestScenarios(t *testing.T) {
	tests, err := scenario.Load([]string{"scenarios", "../examples"}, nil)
	must(t, err)
	if len(tests) == 0 {
		t.Fatal("no scenario found")
	}
	for _, test := range tests {
		t.Run(filepath.Base(test.File), func(t *testing.T) {
			t.Parallel()
			runOnBoth(t, test)
		})
	}
}

func runOnBoth(t *testing.T, test *scenario.Test) {
	t.Helper()
	cluster := startControlPlane(t)
	send := func(request server.Request) (*server.Response, error) { return cluster.Send(t.Context(), request) }
	report, err := scenario.Run([]*scenario.Test{test}, scenario.Options{
		Cluster: server.Options{Version: *kubernetesVersion},
		Against: &scenario.Against{Send: send, Settle: settleTime},
	})
	must(t, err)
	for _, step := range report.Tests[0].Steps {
		for _, failure := range step.Failures {
			t.Errorf("%s:%d: %s: %s", test.File, step.Line, step.Name, failure)
		}
	}
}

func TestAgainstFromTheCommandLine(t *testing.T) {
	t.Parallel()
	cluster := startControlPlane(t)
	run := func(answer string, args ...string) (int, string) {
		var output strings.Builder
		args = append([]string{"kubeverdict", "test", "../examples/kubelet", "--against", "test", "--kubeconfig", cluster.kubeconfig}, args...)
		return cli.Main(args, strings.NewReader(answer), &output, &output), output.String()
	}
	if code, output := run(""); code != 2 || !strings.Contains(output, "nothing was sent") {
		t.Errorf("with no consent: exit code %d\n%s", code, output)
	}
	if code, output := run("y\n"); code != 0 {
		t.Errorf("with consent: exit code %d\n%s", code, output)
	}
	if response, err := cluster.Get(t.Context(), "/api/v1/nodes/n1"); err != nil || response.Allowed() {
		t.Errorf("the test's Node was left behind (%v)", err)
	}
	code, output := run("", "--yes", "--settle", "1s", "--config", "testdata/no-node-restriction.yaml")
	if code != 1 || !strings.Contains(output, "allowed differs:\n      ours true\n      real false") {
		t.Errorf("with a plugin that only the real cluster has: exit code %d\n%s", code, output)
	}
}
