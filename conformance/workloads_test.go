package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/release"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

const workloadControllers = usualControllers + ",deployment-controller,replicaset-controller,replicationcontroller-controller,statefulset-controller," +
	"daemonset-controller,job-controller,cronjob-controller,ephemeral-volume-controller,garbage-collector-controller,persistentvolumeclaim-protection-controller"

// TestWorkloads holds what check says of workloads, new and then changed, to what the real controllers make of them.
// Where it finds nothing, the workload must get all its Pods. Where it finds a refusal, it must not, and an event must say the same.
func TestWorkloads(t *testing.T) {
	t.Parallel()
	c := startControlPlaneWith(t, usualAuthorizers, workloadControllers, "--use-service-account-credentials", "--resource-quota-sync-period=5s")
	random := rand.New(rand.NewPCG(*seed, 1))
	var cases []workloadCase
	for i := range 40 * *rounds {
		cases = append(cases, newWorkloadCase(random, fmt.Sprint("case-", i)))
	}
	c.prepare(t, cases)

	var base, change []workload.Object
	for _, each := range cases {
		base = append(append(base, each.limits...), each.first)
	}
	refusals := checkWorkloads(t, base, nil)
	c.holdTo(t, refusals, slices.DeleteFunc(slices.Clone(base), func(object workload.Object) bool { return workload.Template(object) == nil }))

	for _, each := range cases {
		if each.changed != nil && refusals[each.namespace] == "" {
			change = append(change, each.changed)
		}
	}
	c.holdTo(t, checkWorkloads(t, change, base), change)
}

// prepare returns once the policies, quotas and accounts are in force.
func (c *realCluster) prepare(t *testing.T, cases []workloadCase) {
	t.Helper()
	c.apply(t, workloadCluster())
	for i := range 3 { // no controller here finds a Node ready
		c.write(t, server.Request{Verb: server.Patch, Target: server.Target{Kind: corev1.SchemeGroupVersion.WithKind("Node"), Name: fmt.Sprint("n", i)}},
			json.RawMessage(`{"spec": {"taints": null}}`))
	}
	for _, each := range cases {
		for _, object := range each.limits {
			c.write(t, server.Request{Verb: server.Create, Target: server.TargetOfTyped(object)}, object)
		}
	}
	c.apply(t, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: canary, labels: {policy: p%d}}}", len(workloadPolicies)-1))
	eventually(t, "the last policy", func() bool {
		claim := `{"metadata": {"name": "a"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1"}}}}`
		target := server.Target{Kind: corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), Namespace: "canary"}
		response, err := c.Send(t.Context(), server.Request{Verb: server.Create, Target: target, Body: []byte(claim), DryRun: true})
		return err == nil && !response.Allowed() && strings.Contains(response.Status.Message, "denied request")
	})
	c.waitFor(t, "/api/v1/namespaces/canary/serviceaccounts/default")
	eventually(t, "the quotas", func() bool {
		quotas, err := c.typed.CoreV1().ResourceQuotas("").List(t.Context(), metav1.ListOptions{})
		return err == nil && !slices.ContainsFunc(quotas.Items, func(quota corev1.ResourceQuota) bool { return len(quota.Status.Used) == 0 })
	})
}

var caseName = regexp.MustCompile(`case-\d+`)

// checkWorkloads returns the errors of check, by namespace.
func checkWorkloads(t *testing.T, objects, base []workload.Object) map[string]string {
	t.Helper()
	list := func(objects []workload.Object) string {
		return writeFile(t, string(toJSON(t, map[string]any{"apiVersion": "v1", "kind": "List", "items": objects})))
	}
	args := []string{"check", list(objects), "--cluster-state", writeFile(t, workloadCluster()), "--kubernetes-version", *kubernetesVersion, "-o", "json"}
	if base != nil {
		args = append(args, "--base", list(base))
	}
	output, _ := kubeverdict(t, 1, args...)
	var report struct {
		Results  []struct{ Verdict, Message string }
		Findings []struct{ Rule, Severity, Message string }
	}
	must(t, json.Unmarshal([]byte(output), &report))
	for _, result := range report.Results {
		if result.Verdict != "allowed" {
			t.Fatal(result.Message)
		}
	}
	refusals := map[string]string{}
	for _, finding := range report.Findings {
		if finding.Rule == "pods-refused" && finding.Severity == "error" {
			refusals[caseName.FindString(finding.Message)] = finding.Message
		}
	}
	t.Logf("check refuses %d", len(refusals))
	return refusals
}

// holdTo applies the workloads, and waits for the real cluster to agree with check on all of them at once.
func (c *realCluster) holdTo(t *testing.T, refusals map[string]string, workloads []workload.Object) {
	t.Helper()
	for _, object := range workloads {
		target := server.TargetOfTyped(object)
		c.write(t, server.Request{Verb: server.Apply, Target: target, Force: true}, object)
		if target.Kind.Kind == "CronJob" { // it has missed a run, and makes that at once
			missed := batchv1.CronJobStatus{LastScheduleTime: new(metav1.NewTime(time.Now().AddDate(-1, 0, 0)))}
			c.write(t, server.Request{Verb: server.Patch, Target: target, Subresource: "status"}, map[string]any{"status": missed})
		}
	}

	// A rollout may yet get past a refusal, so the agreement has to last.
	const lasting = 3 * time.Second
	var disagreements []string
	since := time.Now()
	limit := time.Duration(1+*rounds) * time.Minute
	_ = wait.PollUntilContextTimeout(t.Context(), 300*time.Millisecond, limit, true, func(context.Context) (bool, error) { // a time-out leaves disagreements
		seen := c.observe(t)
		disagreements = nil
		for _, object := range workloads {
			if disagreement := seen[object.GetNamespace()].disagreement(object, refusals[object.GetNamespace()]); disagreement != "" {
				disagreements, since = append(disagreements, disagreement+"\n"+string(toJSON(t, object))), time.Now()
			}
		}
		return time.Since(since) > lasting, nil
	})
	for _, disagreement := range disagreements {
		t.Error(disagreement)
	}
	t.Logf("%d of %d workloads agree", len(workloads)-len(disagreements), len(workloads))

	seen := c.observe(t)
	for _, object := range workloads {
		if refusals[object.GetNamespace()] == "" && len(disagreements) == 0 {
			c.comparePod(t, object, seen[object.GetNamespace()].pods[0])
		}
	}
}

// observed is what the controllers have made in one namespace.
type observed struct {
	pods     []corev1.Pod
	claims   []string
	warnings []string
}

// observe also does a kubelet's part: it makes each Pod ready, once it has its claims.
func (c *realCluster) observe(t *testing.T) map[string]observed {
	t.Helper()
	core, all := c.typed.CoreV1(), metav1.ListOptions{}
	pods, err := core.Pods("").List(t.Context(), all)
	must(t, err)
	claims, err := core.PersistentVolumeClaims("").List(t.Context(), all)
	must(t, err)
	events, err := core.Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "type=Warning"})
	must(t, err)

	seen := map[string]observed{}
	for _, claim := range claims.Items {
		in := seen[claim.Namespace]
		in.claims = append(in.claims, claim.Name)
		seen[claim.Namespace] = in
	}
	for _, event := range events.Items {
		in := seen[event.Namespace]
		in.warnings = append(in.warnings, event.Message)
		seen[event.Namespace] = in
	}
	for _, pod := range pods.Items {
		in := seen[pod.Namespace]
		if pod.Spec.Volumes[0].Ephemeral != nil && !slices.Contains(in.claims, pod.Name+"-scratch") {
			continue
		}
		if pod.Status.Phase == corev1.PodPending {
			ready := `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}]}}`
			// It may have been deleted since.
			_, _ = core.Pods(pod.Namespace).Patch(t.Context(), pod.Name, types.MergePatchType, []byte(ready), metav1.PatchOptions{}, "status")
		}
		in.pods = append(in.pods, pod)
		seen[pod.Namespace] = in
	}
	return seen
}

var (
	causeInEvent = regexp.MustCompile(`(?:is forbidden|is invalid): (.*)`)
	quotaAmounts = regexp.MustCompile(`=\w+, used: .*`)
)

func (o observed) disagreement(object workload.Object, refusal string) string {
	switch complete := o.isComplete(object); {
	case refusal == "" && complete:
		return ""
	case refusal == "":
		return fmt.Sprintf("check finds nothing, but there are %d Pods, and the events %q", len(o.pods), o.warnings)
	case complete:
		return "the workload has its Pods, but check says: " + refusal
	case strings.Contains(refusal, "its ControllerRevision"): // the controller only logs this
		return ""
	}
	for _, warning := range o.warnings {
		cause := causeInEvent.FindStringSubmatch(warning)
		if cause == nil {
			continue
		}
		// Where the new Pods would not fit even alone, check says so, while the real rollout stops earlier, beside its old Pods.
		if o.hasOldPods(object) && !strings.Contains(refusal, "would stall") {
			cause[1] = quotaAmounts.ReplaceAllString(cause[1], "=")
		}
		if strings.Contains(refusal, strings.TrimSuffix(cause[1], " characters")) { // 1.34 counts characters where 1.37 counts bytes.
			return ""
		}
	}
	return fmt.Sprintf("the last events are %q, but check says: %s", o.warnings[max(len(o.warnings)-3, 0):], refusal)
}

// isComplete reports whether the workload has just the Pods that it wants, all of its template.
func (o observed) isComplete(object workload.Object) bool {
	var wanted int32
	switch w := object.(type) {
	case *appsv1.Deployment:
		wanted = *w.Spec.Replicas
	case *appsv1.StatefulSet:
		wanted = *w.Spec.Replicas
	case *appsv1.ReplicaSet:
		wanted = *w.Spec.Replicas
	case *corev1.ReplicationController:
		wanted = *w.Spec.Replicas
	case *appsv1.DaemonSet:
		wanted = 3 - int32(len(w.Spec.Template.Spec.NodeSelector))
	case *batchv1.Job:
		wanted = min(*w.Spec.Parallelism, *w.Spec.Completions)
	case *batchv1.CronJob:
		wanted = min(*w.Spec.JobTemplate.Spec.Parallelism, *w.Spec.JobTemplate.Spec.Completions)
	}
	return len(o.pods) == int(wanted) && !o.hasOldPods(object)
}

func (o observed) hasOldPods(object workload.Object) bool {
	asked := workload.Template(object).Spec.Containers[0]
	return slices.ContainsFunc(o.pods, func(pod corev1.Pod) bool {
		has := pod.Spec.Containers[0]
		return has.Image != asked.Image || asked.Resources.Requests != nil && !has.Resources.Requests.Cpu().Equal(*asked.Resources.Requests.Cpu())
	})
}

// comparePod makes our Pod for the workload as the real server holds it, and compares what the controller adds.
func (c *realCluster) comparePod(t *testing.T, object workload.Object, theirs corev1.Pod) {
	t.Helper()
	get := func(target server.Target) workload.Object {
		response, err := c.Send(t.Context(), server.Request{Verb: server.Get, Target: target})
		must(t, err)
		stored, err := server.Decode(target.Kind, response.Body)
		must(t, err)
		return stored.(workload.Object)
	}
	owner := get(server.TargetOfTyped(object))
	hash := workload.Hash(owner)
	if _, isStateful := owner.(*appsv1.StatefulSet); *kubernetesVersion != newestRelease && !isStateful {
		// This hash is taken of the Go value, which has other fields in another release.
		hash = theirs.Labels[appsv1.DefaultDeploymentUniqueLabelKey] + theirs.Labels[appsv1.DefaultDaemonSetUniqueLabelKey]
	}
	switch revision, _ := workload.Revision(owner, hash, 1); made := revision.Object.(type) {
	case *batchv1.Job:
		owner = get(server.Target{Kind: made.GroupVersionKind(), Namespace: made.Namespace, Name: theirs.OwnerReferences[0].Name})
	case *appsv1.ReplicaSet:
		owner = made
		sameMetadata(t, made, get(server.TargetOfTyped(made)), "deployment.kubernetes.io/revision")
	case *appsv1.ControllerRevision:
		sameMetadata(t, made, get(server.TargetOfTyped(made)), appsv1.DeprecatedTemplateGeneration)
	}

	index, _ := strconv.Atoi(theirs.Labels[appsv1.PodIndexLabel] + theirs.Labels[batchv1.JobCompletionIndexAnnotation]) // 0 if it has neither
	ours := workload.Pod(owner, workload.Replica{Index: index, Hash: hash}).Object.(*corev1.Pod)
	sameMetadata(t, ours, &theirs, "kubernetes.io/limit-ranger")
	added := func(pod *corev1.Pod) []any {
		names := []string{pod.GenerateName, pod.Spec.Hostname, pod.OwnerReferences[0].Name}
		for _, variable := range pod.Spec.Containers[0].Env {
			names = append(names, variable.Name, variable.ValueFrom.FieldRef.FieldPath)
		}
		return []any{names, pod.Finalizers}
	}
	if diff := cmp.Diff(added(&theirs), added(ours), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("Pod %s/%s (-real +ours):\n%s", theirs.Namespace, theirs.Name, diff)
	}
}

// sameMetadata compares labels and annotations, but for one annotation that depends on what came before or after.
func sameMetadata(t *testing.T, ours, theirs workload.Object, except string) {
	t.Helper()
	metadata := func(object workload.Object) []map[string]string {
		annotations := maps.Clone(object.GetAnnotations())
		delete(annotations, except)
		return []map[string]string{object.GetLabels(), annotations}
	}
	if diff := cmp.Diff(metadata(theirs), metadata(ours), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-real +ours):\n%s", server.TargetOfTyped(ours), diff)
	}
}

var newestRelease = fmt.Sprint("1.", release.Newest)

// TestAgainstWithControllers changes a Deployment while its real controller writes its status and its revision.
func TestAgainstWithControllers(t *testing.T) {
	t.Parallel()
	c := startControlPlaneWith(t, usualAuthorizers, workloadControllers)
	kubeverdict(t, 0, "test", "testdata/controlled.yaml", "--against", "test", "--kubeconfig", c.kubeconfig, "--yes", "--kubernetes-version", *kubernetesVersion)
}
