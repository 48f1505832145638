package rollout

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

// template gives a workload's selector and Pod template. More of the Pod's spec may follow the CPU request.
func template(name, image, cpu string, more ...string) string {
	return fmt.Sprintf(`selector: {matchLabels: {app: %s}}, template: {metadata: {labels: {app: %[1]s}},
		spec: {containers: [{name: main, image: %s, resources: {requests: {cpu: %s}}}], %s}}`, name, image, cpu, strings.Join(more, ", "))
}

func object(kind, name string, spec ...string) string {
	version := map[string]string{"Job": "batch/v1", "ResourceQuota": "v1", "PersistentVolumeClaim": "v1", "Node": "v1"}[kind]
	if version == "" {
		version = "apps/v1"
	}
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s}}", version, kind, name, strings.Join(spec, ", "))
}

func deployment(name string, replicas int, image, cpu string, more ...string) string {
	return object("Deployment", name, append(more, fmt.Sprint("replicas: ", replicas), template(name, image, cpu))...)
}

func job(counts string) string {
	return object("Job", "j", counts, "template: {spec: {restartPolicy: Never, containers: [{name: main, image: v1}]}}")
}

func quotaOf(hard string) string { return object("ResourceQuota", "q", "hard: {"+hard+"}") }

const claimSpec = "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}"

func statefulSet(replicas int, image string) string {
	return object("StatefulSet", "db", fmt.Sprint("replicas: ", replicas), template("db", image, "1"),
		"volumeClaimTemplates: [{metadata: {name: data}, spec: {"+claimSpec+"}}]")
}

// apply sends manifests to the namespace default as one change, and returns the outcomes of its workloads.
func apply(t *testing.T, cluster *server.Server, manifests []string) []*Outcome {
	t.Helper()
	manager := Manager{Cluster: cluster}
	if strings.Contains(strings.Join(manifests, ""), "ResourceQuota") {
		manager.Resume("default")
	}
	var workloads []Workload
	for _, manifest := range manifests {
		body, err := yaml.YAMLToJSON([]byte(manifest))
		parsed := &unstructured.Unstructured{}
		if err != nil || parsed.UnmarshalJSON(body) != nil {
			t.Fatalf("%v: %s", err, manifest)
		}
		response := cluster.Do(server.Request{Verb: server.Apply, Target: server.TargetOf(parsed), Body: body})
		if !response.Allowed() {
			t.Fatal(response.Status.Message)
		}
		if stored, _ := response.Object(parsed.GroupVersionKind()); workload.Template(stored.(workload.Object)) != nil {
			workloads = append(workloads, Workload{Object: stored.(workload.Object)})
		}
	}
	if !cluster.HasQuota("default") {
		return nil
	}
	return manager.Settle("default", workloads)
}

// summary is short enough for a table: what is refused, for which Pod, and how.
func summary(outcomes []*Outcome) string {
	var words []string
	for _, outcome := range outcomes {
		switch r := outcome.Refusal; {
		case r == nil:
			words = append(words, "ok")
		case r.Stall != nil:
			needs := r.Stall.Needs["q"]
			words = append(words, fmt.Sprintf("stalls at %d new and %d old, needs %s pods and %s cpu or %d unavailable",
				r.Stall.New, r.Stall.Old, needs.Pods(), needs.Cpu(), r.Stall.MaxUnavailable))
		case r.Hypothetical:
			words = append(words, "would refuse another")
		default:
			words = append(words, fmt.Sprintf("refuses %s %d", r.Object.GetObjectKind().GroupVersionKind().Kind, r.Index))
		}
	}
	return strings.Join(words, "; ")
}

func TestSettle(t *testing.T) {
	const (
		noneUnavailable = "strategy: {rollingUpdate: {maxUnavailable: 0}}"
		oneUnavailable  = "strategy: {rollingUpdate: {maxUnavailable: 1}}"
		surging         = "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"
		scratch         = "volumes: [{name: a, ephemeral: {volumeClaimTemplate: {spec: {" + claimSpec + "}}}}]"
	)
	nodes := []string{object("Node", "a"), object("Node", "b"), object("Node", "c", "taints: [{key: gpu, effect: NoSchedule}]")}
	cluster, err := server.New(server.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		before, change []string
		want           string
		// pods is the quota's usage afterwards, if it counts them.
		pods int64
	}{
		"replicas fit": {change: []string{quotaOf("pods: 3"), deployment("a", 3, "v1", "1")}, want: "ok", pods: 3},
		"two billion replicas": {
			change: []string{quotaOf("pods: 1999999999"), deployment("a", 2000000000, "v1", "1")}, want: "refuses Pod 1999999999", pods: 1999999999,
		},
		"each has its own Pods": {
			change: []string{quotaOf("pods: 3"), deployment("a", 2, "v1", "1"), object("Deployment", "b", "replicas: 2", template("a", "v1", "1"))},
			want:   "ok; refuses Pod 1", pods: 3,
		},
		"a later one makes room": {
			before: []string{quotaOf("pods: 3"), deployment("a", 1, "v1", "1"), deployment("b", 2, "v1", "1")},
			change: []string{deployment("a", 2, "v1", "1"), deployment("b", 1, "v1", "1")}, want: "ok; ok", pods: 3,
		},
		"scaling needs no surge": {
			before: []string{quotaOf("pods: 3"), deployment("a", 2, "v1", "1")}, change: []string{deployment("a", 3, "v1", "1")}, want: "ok", pods: 3,
		},
		"no room to surge": {
			before: []string{quotaOf("pods: 2"), deployment("a", 2, "v1", "1")}, change: []string{deployment("a", 2, "v2", "1")},
			want: "stalls at 0 new and 2 old, needs 3 pods and 0 cpu or 1 unavailable", pods: 2,
		},
		"one may go first": {
			before: []string{quotaOf("pods: 2"), deployment("a", 2, "v1", "1")}, change: []string{deployment("a", 2, "v2", "1", oneUnavailable)},
			want: "ok", pods: 2,
		},
		"larger Pods stall near the end": {
			before: []string{quotaOf("cpu: 2000"), deployment("a", 1000, "v1", "1")}, change: []string{deployment("a", 1000, "v2", "2", noneUnavailable)},
			want: "stalls at 999 new and 1 old, needs 0 pods and 2001 cpu or 1 unavailable",
		},
		"smaller Pods stall at the start": {
			before: []string{quotaOf("cpu: 8"), deployment("a", 4, "v1", "2")}, change: []string{deployment("a", 4, "v2", "1", noneUnavailable)},
			want: "stalls at 0 new and 4 old, needs 0 pods and 9 cpu or 1 unavailable",
		},
		"what ran before a new quota counts": {
			before: []string{deployment("a", 3, "v1", "1")}, change: []string{quotaOf("pods: 2"), deployment("a", 3, "v1", "1")},
			want: "would refuse another", pods: 3,
		},
		"a paused Deployment keeps its Pods": {
			before: []string{quotaOf("pods: 2"), deployment("a", 2, "v1", "1")}, change: []string{deployment("a", 2, "v2", "1", "paused: true")},
			want: "ok", pods: 2,
		},
		"old ReplicaSets count": {
			before: []string{quotaOf("count/replicasets.apps: 1"), deployment("a", 1, "v1", "1")}, change: []string{deployment("a", 1, "v2", "1")},
			want: "refuses ReplicaSet 0",
		},
		"a StatefulSet replaces in place": {
			before: []string{quotaOf("pods: 2, persistentvolumeclaims: 2"), statefulSet(2, "v1")}, change: []string{statefulSet(2, "v2")}, want: "ok", pods: 2,
		},
		"claims count": {change: []string{quotaOf("pods: 9, requests.storage: 3Gi"), statefulSet(5, "v1")}, want: "refuses PersistentVolumeClaim 3", pods: 3},
		"a claim that exists is used": {
			change: []string{quotaOf("persistentvolumeclaims: 3"), object("PersistentVolumeClaim", "data-db-1", claimSpec), statefulSet(3, "v1")}, want: "ok",
		},
		"ephemeral volumes count": {
			change: []string{quotaOf("requests.storage: 2Gi"), object("Deployment", "a", "replicas: 3", template("a", "v1", "1", scratch))},
			want:   "refuses PersistentVolumeClaim 2",
		},
		"a Job is held to its completions": {change: []string{quotaOf("pods: 2"), job("parallelism: 5, completions: 2")}, want: "ok"},
		"a Job is throttled":               {change: []string{quotaOf("pods: 2"), job("parallelism: 5")}, want: "refuses Pod 2"},
		"an earlier Job has finished": {
			before: []string{quotaOf("pods: 1"), job("parallelism: 1")}, change: []string{job("parallelism: 1"), deployment("a", 1, "v1", "1")},
			want: "would refuse another; ok", pods: 1,
		},
		"a DaemonSet counts the Nodes that it fits": {
			before: nodes, change: []string{quotaOf("pods: 9"), object("DaemonSet", "d", template("d", "v1", "1"))}, want: "ok", pods: 2,
		},
		"a DaemonSet surges": {
			before: append(nodes, quotaOf("pods: 2"), object("DaemonSet", "d", template("d", "v1", "1"))),
			change: []string{object("DaemonSet", "d", surging, template("d", "v2", "1"))},
			want:   "stalls at 0 new and 2 old, needs 3 pods and 0 cpu or 1 unavailable", pods: 2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			defer cluster.Checkpoint()()
			apply(t, cluster, test.before)
			outcomes := apply(t, cluster, test.change)
			if got := summary(outcomes); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
			if requests := len(outcomes[0].Requests); requests > 8 {
				t.Errorf("it took %d requests", requests)
			}
			// The usage that was kept step by step must be what counting anew gives.
			for range 2 {
				used := cluster.Quotas().In("default")[0].Status.Used[corev1.ResourcePods]
				if used.Value() != test.pods {
					t.Errorf("%d Pods are in use, want %d", used.Value(), test.pods)
				}
				cluster.Quotas().Recount("default")
			}
		})
	}
}
