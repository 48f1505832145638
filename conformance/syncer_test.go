package conformance

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	psa "k8s.io/pod-security-admission/api"
)

const constraintsDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: securitycontextconstraints.security.openshift.io}
spec:
  group: security.openshift.io
  scope: Cluster
  names: {plural: securitycontextconstraints, kind: SecurityContextConstraints}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

// The SCC is privileged or baseline, and every account may use it.
func constraint(privileged bool) string {
	return fmt.Sprintf(`{apiVersion: security.openshift.io/v1, kind: SecurityContextConstraints, metadata: {name: all}, groups: [system:authenticated],
  allowPrivilegedContainer: %t, runAsUser: {type: RunAsAny}, seLinuxContext: {type: MustRunAs}}`, privileged)
}

// TestTheSyncerRecovers runs with no more rights than the chart gives it. In each of its Namespaces a user owns the warn label.
func TestTheSyncerRecovers(t *testing.T) {
	t.Parallel()
	cluster := startControlPlane(t)
	const count = 150 // more than the client may write in a burst, so that there is a middle to be killed in
	chart, _ := kubeverdict(t, 0, "check", "../deploy/chart", "-o", "yaml", "--set", "podSecuritySync.mode=enforcing", "--set", "webhook.enabled=false")
	cluster.apply(t, chart+"---"+constraintsDefinition+"---\n"+constraint(false))
	for i := range count {
		cluster.apply(t, fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: team-%d, labels: {team: "", %s: restricted},
  annotations: {openshift.io/sa.scc.uid-range: 1000/100}}}`, i, psa.WarnLevelLabel))
	}
	accounts, err := cluster.typed.CoreV1().ServiceAccounts("default").List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=sync"})
	must(t, err)
	args := []string{"--pod-security-sync=enforcing", "--kubeconfig", writeKubeconfig(t, cluster.asAccount(t, "default", accounts.Items[0].Name, ""))}
	at := func(level psa.Level) (n int) {
		list, err := cluster.typed.CoreV1().Namespaces().List(t.Context(), metav1.ListOptions{LabelSelector: "team"})
		must(t, err)
		for _, namespace := range list.Items {
			if namespace.Labels[psa.WarnLevelLabel] != "restricted" {
				t.Fatalf("%s lost its user's label: %v", namespace.Name, namespace.Labels)
			}
			if namespace.Labels[psa.EnforceLevelLabel] == string(level) {
				n++
			}
		}
		return n
	}
	reaches := func(level psa.Level, after string) {
		t.Helper()
		eventually(t, fmt.Sprint(level, " after ", after), func() bool { return at(level) == count })
	}

	dry := serve(t, append(args, "--dry-run")...)
	dry.awaitLog(t, `"level":"baseline"`)
	if must(t, dry.stop(t, syscall.SIGTERM)); at(psa.LevelBaseline) != 0 {
		t.Fatal("a dry run wrote labels")
	}

	first := serve(t, args...)
	first.awaitLog(t, "set the level")
	_ = first.stop(t, os.Kill) // it ends in error
	second := serve(t, args...)
	reaches(psa.LevelBaseline, "a kill")

	third := serve(t, args...)
	third.awaitLog(t, "ttempting to acquire")
	cluster.apply(t, constraint(true))
	reaches(psa.LevelPrivileged, "a change of the SCC")
	if strings.Contains(third.logged(t), "set the level") {
		t.Error("a replica wrote without the Lease")
	}
	must(t, second.stop(t, syscall.SIGTERM))
	third.awaitLog(t, `"syncing"`)
	cluster.apply(t, constraint(false))
	reaches(psa.LevelBaseline, "a change of leader")

	cluster.restartAPIServer(t)
	cluster.apply(t, constraint(true))
	reaches(psa.LevelPrivileged, "a restart of the API server")

	events, err := cluster.typed.CoreV1().Events(corev1.NamespaceDefault).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=PodSecuritySynced", Limit: 1})
	if err != nil || len(events.Items) == 0 {
		t.Errorf("no Event was recorded (%v)", err)
	}
	must(t, third.stop(t, syscall.SIGTERM))
	idle := serve(t, append(args, "--verbose")...)
	eventually(t, "a pass over every Namespace", func() bool { return strings.Count(idle.logged(t), `"nothing to write","namespace":"team-`) >= count })
	if strings.Contains(idle.logged(t), "set the level") {
		t.Error("it wrote where nothing differs")
	}
}
