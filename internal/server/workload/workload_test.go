package workload

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/controller/daemon"
	"sigs.k8s.io/yaml"
)

const podTemplate = "template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: web}]}}"

// parse returns a workload named web, with the server's defaults.
func parse[T Object](t *testing.T, into T, spec string) T {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte("{metadata: {namespace: shop, name: web, uid: u}, spec: {"+spec+"}}"), into); err != nil {
		t.Fatal(err)
	}
	legacyscheme.Scheme.Default(into)
	return into
}

func TestDemand(t *testing.T) {
	nodes := func() []*corev1.Node {
		tainted := func(name, key string) *corev1.Node {
			node := parse(t, &corev1.Node{}, "taints: [{effect: NoSchedule, key: "+key+"}]")
			node.Name = name
			return node
		}
		return []*corev1.Node{tainted("new", corev1.TaintNodeNotReady), tainted("cordoned", corev1.TaintNodeUnschedulable), tainted("reserved", "gpu")}
	}
	for _, test := range []struct {
		into Object
		spec string
		want Demand
	}{
		{&appsv1.Deployment{}, "replicas: 3", Demand{Replicas: 3}},
		{&appsv1.Deployment{}, "replicas: 9", Demand{Replicas: 9, MaxUnavailable: 2}},
		{&appsv1.Deployment{}, "paused: true, strategy: {type: Recreate}", Demand{Replicas: 1, Suspended: true, MaxUnavailable: All}},
		{&appsv1.ReplicaSet{}, "replicas: 2", Demand{Replicas: 2, Spared: All}},
		{&appsv1.StatefulSet{}, "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}", Demand{Replicas: 3, MaxUnavailable: All, Spared: 2}},
		{&appsv1.StatefulSet{}, "updateStrategy: {type: OnDelete}", Demand{Replicas: 1, MaxUnavailable: All, Spared: All}},
		{&appsv1.DaemonSet{}, "", Demand{Replicas: 2, MaxUnavailable: All, Nodes: []string{"new", "cordoned"}}},
		{&appsv1.DaemonSet{}, "template: {spec: {nodeSelector: {a: b}}}, updateStrategy: {rollingUpdate: {maxSurge: 1}}", Demand{}},
		{&batchv1.Job{}, "parallelism: 5", Demand{Replicas: 5, Finishes: true}},
		{&batchv1.Job{}, "parallelism: 5, completions: 0", Demand{Finishes: true}},
		{&batchv1.Job{}, "managedBy: example.com/queue", Demand{Replicas: 1, Finishes: true, Foreign: true}},
		{&batchv1.CronJob{}, "suspend: true, jobTemplate: {spec: {parallelism: 4, completions: 3}}", Demand{Replicas: 3, Suspended: true, Finishes: true}},
	} {
		if diff := cmp.Diff(test.want, DemandOf(parse(t, test.into, test.spec), nodes)); diff != "" {
			t.Errorf("%T with %s (-want +got):\n%s", test.into, test.spec, diff)
		}
	}
}

func TestTheRevisionOfADaemonSetIsUpstreams(t *testing.T) {
	set := parse(t, &appsv1.DaemonSet{}, podTemplate)
	revision, _ := Revision(set, Hash(set), 1)
	if same, err := daemon.Match(set, revision.Object.(*appsv1.ControllerRevision)); !same {
		t.Errorf("upstream does not take it for the set's: %v", err)
	}
}

func TestNumberedPods(t *testing.T) {
	set := parse(t, &appsv1.StatefulSet{}, podTemplate+", selector: {matchLabels: {app: web}}, ordinals: {start: 5}, volumeClaimTemplates: [{metadata: {name: data}}]")
	pod, claim := Pod(set, Replica{Index: 2, Hash: "h"}).Object.(*corev1.Pod), Claims(set, 2)[0].Object
	job := parse(t, &batchv1.Job{}, podTemplate+", completionMode: Indexed")
	job.Name = strings.Repeat("j", 60)
	indexed := Pod(job, Replica{Index: 7}).Object.(*corev1.Pod)
	for _, pair := range [][2]string{
		{pod.Spec.Hostname, "web-7"},
		{pod.Labels[appsv1.StatefulSetRevisionLabel], "web-h"},
		{pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName, "data-web-7"},
		{claim.GetName(), "data-web-7"},
		{claim.GetLabels()["app"], "web"},
		{indexed.Spec.Hostname, job.Name + "-7"},
		{indexed.GenerateName, job.Name[:55] + "-7-"},
		{indexed.Labels[batchv1.JobCompletionIndexAnnotation], "7"},
		{indexed.Spec.Containers[0].Env[0].Name, "JOB_COMPLETION_INDEX"},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %q, want %q", pair[0], pair[1])
		}
	}
	if len(job.Spec.Template.Spec.Containers[0].Env)+len(set.Spec.Template.Spec.Volumes) > 0 {
		t.Error("a template was changed")
	}
}

func TestMessagesDoNotChangeWithTheTemplate(t *testing.T) {
	for _, length := range []int{3, 52, 57, 250} {
		deployment := parse(t, &appsv1.Deployment{}, podTemplate+", selector: {}")
		deployment.Name = strings.Repeat("a", length)
		podName := func(hash string) string {
			set, _ := Revision(deployment, hash, 1)
			return Pod(set.Object, Replica{}).Object.GetName()
		}
		if got, want := Masked(podName(Hash(deployment)), deployment, Hash(deployment)), podName(StandInHash); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
