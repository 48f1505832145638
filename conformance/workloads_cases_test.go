package conformance

import (
	"fmt"
	"math/rand/v2"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

// workloadPolicies holds rules that only a controller's real objects meet or break. A namespace opts in to one by its label.
var workloadPolicies = []struct{ resource, expression string }{
	{"pods", "!has(object.spec.hostname)"},
	{"pods", "'batch.kubernetes.io/job-completion-index' in object.metadata.labels"},
	{"pods", "request.dryRun || request.userInfo.username.endsWith(':replicaset-controller')"},
	{"pods", "object.spec.containers[0].image.endsWith(':1')"},
	{"pods", "!object.metadata.name.endsWith('-2') || !has(object.spec.hostname)"},
	{"replicasets", "object.metadata.annotations['deployment.kubernetes.io/revision'] == '1'"},
	{"jobs", "'batch.kubernetes.io/cronjob-scheduled-timestamp' in object.metadata.?annotations.orValue({}) || request.userInfo.username == 'admin'"},
	{"persistentvolumeclaims", "has(object.metadata.ownerReferences)"},
}

// workloadCluster holds the policies, and three Nodes of which two are in the pool "fast".
func workloadCluster() string {
	var text strings.Builder
	for i, policy := range workloadPolicies {
		fmt.Fprintf(&text, `---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: p%[1]d}, spec: {validations: [{expression: %[3]q}],
  matchConstraints: {resourceRules: [{apiGroups: ["*"], apiVersions: [v1], operations: [CREATE], resources: [%[2]s]}]}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: p%[1]d},
  spec: {policyName: p%[1]d, validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {policy: p%[1]d}}}}}
`, i, policy.resource, policy.expression)
	}
	for i, pool := range []string{"fast", "fast", "slow"} {
		fmt.Fprintf(&text, "---\n{apiVersion: v1, kind: Node, metadata: {name: n%d, labels: {pool: %s}}}\n", i, pool)
	}
	return text.String()
}

// workloadCase is one namespace with one workload, which may then change.
type workloadCase struct {
	namespace string
	// limits holds the Namespace, and any quota and limit range.
	limits         []workload.Object
	first, changed workload.Object
}

// shape is all that may change in a workload.
type shape struct {
	replicas   int32
	image, cpu string
}

func newWorkloadCase(random *rand.Rand, namespace string) workloadCase {
	first := shape{replicas: 1 + random.Int32N(4), image: "registry.example/app:1", cpu: pick(random, "100m", "100m", "200m", "")}
	changed := shape{
		replicas: pick(random, first.replicas, first.replicas, first.replicas+1, max(first.replicas-1, 1)),
		image:    pick(random, first.image, "registry.example/app:2", "registry.example/app:2"),
		cpu:      pick(random, first.cpu, first.cpu, "150m"),
	}
	// Both versions make the same choices, from the same seed.
	workloadSeed := random.Uint64()
	c := workloadCase{
		namespace: namespace, limits: newLimits(random, namespace, first.replicas),
		first:   newWorkload(rand.New(rand.NewPCG(workloadSeed, 0)), namespace, first),
		changed: newWorkload(rand.New(rand.NewPCG(workloadSeed, 0)), namespace, changed),
	}
	for _, object := range append(c.limits, c.first, c.changed) {
		object.GetObjectKind().SetGroupVersionKind(server.TargetOfTyped(object).Kind)
	}
	if kind := c.first.GetObjectKind().GroupVersionKind(); kind.Group == batchv1.GroupName || !strings.HasPrefix(kind.Group, "apps") || kind.Kind == "ReplicaSet" {
		c.changed = nil // these do not roll out
	}
	return c
}

func newLimits(random *rand.Rand, namespace string, replicas int32) []workload.Object {
	labels := map[string]string{}
	if random.IntN(3) == 0 {
		labels["policy"] = fmt.Sprint("p", random.IntN(len(workloadPolicies)))
	} else if random.IntN(10) == 0 {
		labels["pod-security.kubernetes.io/enforce"] = "restricted"
	}
	limits := []workload.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace, Labels: labels}}}
	metadata := metav1.ObjectMeta{Namespace: namespace, Name: "limits"}

	about := replicas + pick[int32](random, -1, 0, 0, 0, 1)
	limit := pick(random,
		[2]string{}, [2]string{"pods", fmt.Sprint(about)}, [2]string{"pods", fmt.Sprint(about)}, [2]string{"count/pods", fmt.Sprint(about)},
		[2]string{"requests.cpu", fmt.Sprint(about*pick[int32](random, 100, 150, 200), "m")},
		[2]string{"requests.cpu", fmt.Sprint(about*pick[int32](random, 100, 150, 200), "m")},
		[2]string{"requests.storage", fmt.Sprint(about, "Gi")}, [2]string{"count/replicasets.apps", "1"}, [2]string{"count/controllerrevisions.apps", "1"},
	)
	if limit[0] != "" {
		hard := corev1.ResourceList{corev1.ResourceName(limit[0]): resource.MustParse(limit[1])}
		limits = append(limits, &corev1.ResourceQuota{ObjectMeta: metadata, Spec: corev1.ResourceQuotaSpec{Hard: hard}})
	}
	if random.IntN(3) == 0 {
		item := corev1.LimitRangeItem{Type: corev1.LimitTypeContainer, DefaultRequest: cpu("150m"), Min: cpu(pick(random, "50m", "50m", "150m"))}
		limits = append(limits, &corev1.LimitRange{ObjectMeta: metadata, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{item}}})
	}
	return limits
}

func cpu(amount string) corev1.ResourceList {
	if amount == "" {
		return nil
	}
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

func newWorkload(random *rand.Rand, namespace string, s shape) workload.Object {
	metadata, labels := metav1.ObjectMeta{Namespace: namespace, Name: "app"}, map[string]string{"app": "app"}
	selector := &metav1.LabelSelector{MatchLabels: labels}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "main", Image: s.image, Resources: corev1.ResourceRequirements{Requests: cpu(s.cpu)}}},
	}}
	claim := corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}
	kind := pick(random, "Deployment", "Deployment", "Deployment", "StatefulSet", "StatefulSet", "DaemonSet", "DaemonSet", "Job", "CronJob", "ReplicaSet", "other")
	if kind != "StatefulSet" && random.IntN(4) == 0 {
		source := corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: claim}}}
		template.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: source}}
	}
	none, one := intstr.FromInt32(0), intstr.FromInt32(1)

	switch kind {
	case "Deployment":
		strategy := pick(random, appsv1.DeploymentStrategy{}, appsv1.DeploymentStrategy{}, appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
			appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: &none, MaxUnavailable: &one}},
			appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: &one, MaxUnavailable: &none}})
		return &appsv1.Deployment{ObjectMeta: metadata, Spec: appsv1.DeploymentSpec{Replicas: &s.replicas, Selector: selector, Template: template, Strategy: strategy}}
	case "StatefulSet":
		metadata.Name = pick(random, "app", "app", "app", strings.Repeat("a", 53))
		claims := pick(random, nil, []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: claim}})
		return &appsv1.StatefulSet{ObjectMeta: metadata, Spec: appsv1.StatefulSetSpec{
			Replicas: &s.replicas, Selector: selector, Template: template, VolumeClaimTemplates: claims,
		}}
	case "DaemonSet":
		template.Spec.NodeSelector = pick(random, nil, map[string]string{"pool": "fast"})
		update := pick(random, nil, &appsv1.RollingUpdateDaemonSet{MaxSurge: &one, MaxUnavailable: &none})
		return &appsv1.DaemonSet{ObjectMeta: metadata, Spec: appsv1.DaemonSetSpec{
			Selector: selector, Template: template, UpdateStrategy: appsv1.DaemonSetUpdateStrategy{RollingUpdate: update},
		}}
	case "Job", "CronJob":
		template.Spec.RestartPolicy = corev1.RestartPolicyNever
		spec := batchv1.JobSpec{
			Parallelism: &s.replicas, Completions: new(pick[int32](random, 2, 9)), Template: template,
			CompletionMode: new(pick(random, batchv1.IndexedCompletion, batchv1.NonIndexedCompletion)),
		}
		if kind == "Job" {
			return &batchv1.Job{ObjectMeta: metadata, Spec: spec}
		}
		return &batchv1.CronJob{ObjectMeta: metadata, Spec: batchv1.CronJobSpec{
			Schedule: "@yearly", ConcurrencyPolicy: batchv1.ForbidConcurrent, JobTemplate: batchv1.JobTemplateSpec{Spec: spec},
		}}
	case "ReplicaSet":
		return &appsv1.ReplicaSet{ObjectMeta: metadata, Spec: appsv1.ReplicaSetSpec{Replicas: &s.replicas, Selector: selector, Template: template}}
	}
	return &corev1.ReplicationController{ObjectMeta: metadata, Spec: corev1.ReplicationControllerSpec{Replicas: &s.replicas, Template: &template}}
}
