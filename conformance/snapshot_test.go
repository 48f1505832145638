package conformance

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubeverdict/kubeverdict/internal/check"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

func readFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func TestCheckOfASnapshotAgreesWithADryRun(t *testing.T) {
	t.Parallel()
	cluster := startControlPlane(t)
	cluster.apply(t, readFile(t, "../deploy/snapshot-role.yaml")+"---\n"+readFile(t, "testdata/snapshot-cluster.yaml"))
	eventually(t, "the quota to count the Secret", func() bool {
		response, err := cluster.Get(t.Context(), "/api/v1/namespaces/shop/resourcequotas/secrets")
		return err == nil && strings.Contains(string(response.Body), `"used":{"secrets":"1"}`)
	})

	// With the roles that we ship, and no more.
	file, exporter := filepath.Join(t.TempDir(), "cluster.yaml"), writeKubeconfig(t, cluster.asAccount(t, "shop", "exporter", ""))
	_, log := kubeverdict(t, 0, "snapshot", file, "--kubeconfig", exporter, "--workloads")
	if strings.Count(log, "incomplete") != 1 || !strings.Contains(log, "Secret is incomplete") {
		t.Errorf("only Secrets should be left out:\n%s", log)
	}
	text := readFile(t, file)
	for _, leak := range []string{"hunter2", "aHVudGVyM", "not-a-parameter"} {
		if strings.Contains(text, leak) {
			t.Errorf("the snapshot holds %s", leak)
		}
	}
	if again, _ := kubeverdict(t, 0, "snapshot", "--kubeconfig", cluster.kubeconfig, "--workloads"); again != text || !strings.Contains(text, "managedFields") {
		t.Error("two snapshots of one state differ, or lack managedFields")
	}
	if report, _ := kubeverdict(t, 1, "audit", file); strings.Count(report, "error:") != 1 || !strings.Contains(report, "ConfigMap absent in shop, which does not exist") {
		t.Errorf("want only the missing parameters as an error:\n%s", report)
	}

	for _, object := range objectsOf(t, readFile(t, "testdata/snapshot-changes.yaml")) {
		body, err := json.Marshal(object)
		must(t, err)
		want, err := cluster.Send(t.Context(), server.Request{User: server.Identity{Name: "alice"}, Verb: server.Apply, Target: server.TargetOf(object), Body: body, DryRun: true})
		must(t, err)
		code, message := 0, ""
		if !want.Allowed() {
			code, message = 1, want.Status.Message
		}
		if strings.HasPrefix(object.GetName(), "good") != want.Allowed() {
			t.Errorf("%s: the real server says %d %s", object.GetName(), want.Code, message)
		}
		output, _ := kubeverdict(t, code, "check", writeFile(t, string(body)), "--cluster-state", file, "--as", "alice", "-o", "json")
		var report check.Report
		must(t, json.Unmarshal([]byte(output), &report))
		if got := report.Results[0]; got.Code != want.Code || !strings.HasPrefix(got.Message, message) {
			t.Errorf("%s:\n ours %d %s\n real %d %s", object.GetName(), got.Code, got.Message, want.Code, message)
		}
	}

	// Whoever may list nothing gets a snapshot that claims nothing.
	partial, log := kubeverdict(t, 0, "snapshot", "--kubeconfig", writeKubeconfig(t, cluster.asAccount(t, "shop", "default", "")))
	if !strings.Contains(log, "Namespace is incomplete: listing it is forbidden") || strings.Contains(partial, "- Namespace\n") {
		t.Errorf("with no rights:\n%s%s", log, partial)
	}
}

func TestABareClusterAuditsClean(t *testing.T) {
	t.Parallel()
	cluster := startControlPlane(t)
	text, _ := kubeverdict(t, 0, "snapshot", "--kubeconfig", cluster.kubeconfig, "--workloads")
	kubeverdict(t, 0, "audit", writeFile(t, text), "--fail-on", "unknown")
	// Nor can any of Kubernetes' own identities be taken for a forger.
	if report, _ := kubeverdict(t, 0, "audit", writeFile(t, text), "--label", "node-restriction.kubernetes.io/trusted"); !strings.Contains(report, "0 errors, 0 warnings") {
		t.Error(report)
	}
	if _, log := kubeverdict(t, 2, "serve", "--pod-security-sync=enforcing", "--kubeconfig", cluster.kubeconfig); !strings.Contains(log, "does not serve SecurityContextConstraints") {
		t.Error(log)
	}
}
