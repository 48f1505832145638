package conformance

import (
	"encoding/json"
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/scenario"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/release"
)

var kubernetesVersion = flag.String("kubernetes-version", fmt.Sprint("1.", release.Newest), "the release that both servers emulate")

// settleTime bounds the wait for a real server's caches and controllers. The
// slowest is the quota controller, which looks for new kinds every 30 seconds.
const settleTime = 45 * time.Second

// TestScenarios holds both servers to each step's expectation, and to each other's whole answer.
func TestScenarios(t *testing.T) {
	tests, err := scenario.Load([]string{"scenarios", "../examples"}, nil)
	must(t, err)
	if len(tests) == 0 {
		t.Fatal("no scenario found")
	}
	for _, test := range tests {
		t.Run(filepath.Base(test.File), func(t *testing.T) {
			t.Parallel()
			theirs := startControlPlane(t)
			ours, err := server.New(server.Options{Version: *kubernetesVersion})
			must(t, err)
			for _, item := range test.Cluster {
				must(t, ours.Load(create(t, theirs, item.Object)))
			}
			for _, step := range test.Steps {
				compareStep(t, test, step, ours, theirs)
			}
		})
	}
}

// create returns the object as `kubectl get` would export it.
func create(t *testing.T, cluster *realCluster, object server.Object) server.Object {
	t.Helper()
	body, err := json.Marshal(object.Object)
	must(t, err)
	var response *server.Response
	if !eventually(settleTime, func() bool {
		response = cluster.Do(server.Request{Verb: server.Create, Target: server.TargetOf(object), Body: body})
		return response.Allowed()
	}) {
		t.Fatalf("creating %s %s: %s", object.GetKind(), object.GetName(), response.Status.Message)
	}
	stored := &unstructured.Unstructured{}
	must(t, stored.UnmarshalJSON(response.Body))
	if stored.GetKind() != "Node" { // admission taints it, and no export tells such a field from its creator's
		stored.SetManagedFields(nil)
	}
	return stored
}

func compareStep(t *testing.T, test *scenario.Test, step scenario.Step, ours, theirs scenario.Cluster) {
	t.Helper()
	// A real server catches up with earlier steps in its own time. Wait until a dry run shows that it has.
	rehearsal := step
	rehearsal.Request.DryRun = step.Request.Verb != server.Get
	want := rehearsal.Run(ours, test.NewMasker()).Result
	eventually(settleTime, func() bool { return difference(want, rehearsal.Run(theirs, test.NewMasker()).Result) == "" })

	ourResult, realResult := step.Run(ours, test.NewMasker()), step.Run(theirs, test.NewMasker())
	if !realResult.Passed {
		t.Errorf("%s:%d: %s: the real server: %v", test.File, step.Line, step.Name, realResult.Failures)
	}
	if diff := difference(ourResult.Result, realResult.Result); diff != "" {
		t.Errorf("%s:%d: %s (-ours +real):\n%s", test.File, step.Line, step.Name, diff)
	}
}

var (
	// chosen holds the fields whose values each server picks for itself.
	chosen = []string{"resourceVersion", "clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort", "token"}
	uid    = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
)

func difference(ours, theirs scenario.Answer) string {
	return cmp.Diff(ours, theirs,
		cmpopts.IgnoreMapEntries(func(key string, _ any) bool { return slices.Contains(chosen, key) }),
		cmpopts.IgnoreSliceElements(ownsDefinitionStatus),
		cmp.Comparer(func(a, b string) bool { return uid.ReplaceAllString(a, "") == uid.ReplaceAllString(b, "") }))
}

// ownsDefinitionStatus finds a known difference: we establish a CRD without a managedFields entry for that write.
func ownsDefinitionStatus(entry any) bool {
	fields, _ := entry.(map[string]any)
	return fields["manager"] == "kube-apiserver" && fields["apiVersion"] == "apiextensions.k8s.io/v1"
}
