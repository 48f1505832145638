package conformance

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/discovery"

	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/release"
)

// reachesOut holds what we leave out because it would connect to a node, a Pod or a component.
var reachesOut = []string{
	"componentstatuses", "nodes/proxy", "pods/attach", "pods/exec", "pods/log", "pods/portforward", "pods/proxy", "services/proxy",
}

func TestServesWhatARealServerServes(t *testing.T) {
	t.Parallel()
	config := *startControlPlane(t).config
	config.QPS = -1
	client, err := discovery.NewDiscoveryClientForConfig(&config)
	must(t, err)
	_, lists, err := client.ServerGroupsAndResources()
	must(t, err)
	describe := func(version, path string, namespaced bool) string {
		return fmt.Sprint(version, " ", path, " namespaced=", namespaced)
	}
	var want, got []string
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if !slices.Contains(reachesOut, resource.Name) {
				want = append(want, describe(list.GroupVersion, resource.Name, resource.Namespaced))
			}
		}
	}

	ours, err := server.New(server.Options{Version: *kubernetesVersion})
	must(t, err)
	for _, resource := range ours.Resources() {
		for _, subresource := range append(ours.Subresources(resource), "") {
			got = append(got, describe(resource.GroupVersion().String(), strings.TrimSuffix(resource.Resource+"/"+subresource, "/"), resource.Namespaced))
		}
	}
	slices.Sort(want)
	slices.Sort(got)
	if diff := cmp.Diff(got, want); diff != "" {
		t.Errorf("(-ours +real):\n%s", diff)
	}
}

// TestOldestRelease needs a process of its own, because the release is global.
func TestOldestRelease(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("starts a real control plane")
	}
	_, err := buildControlPlane() // here first, so that two processes do not write the same files
	must(t, err)
	output, err := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=TestServesWhat|TestScenarios/workloads",
		fmt.Sprint("-kubernetes-version=1.", release.Oldest)).CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: TestScenarios/workloads") {
		t.Errorf("%v\n%s", err, output)
	}
}
