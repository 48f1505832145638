// Package rollout follows a stored workload as kube-controller-manager would, until it has its Pods or is refused one.
//
// One request judges all Pods that are alike. Under a quota, the rest are counted by arithmetic
// and hold their room as a reservation, so the cost does not grow with the replicas.
package rollout

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

// Manager stands for the workload controllers of one cluster. What they remember is kept in the cluster.
type Manager struct {
	Cluster *server.Server
	// Trace is the level of every request.
	Trace trace.Level
	// Shortcuts is set if nothing reads the managedFields of what the controllers create.
	Shortcuts bool
}

func (m Manager) nodes() []*corev1.Node {
	return server.All[*corev1.Node](m.Cluster, corev1.SchemeGroupVersion.WithKind("Node"))
}

// Workload is an allowed Pod, or something that makes Pods, as the server returned it.
type Workload struct {
	workload.Object
	// DryRun is set if it was not stored. Its Pods are judged, and leave nothing behind.
	DryRun bool
}

// Judge follows a workload in a namespace that has no quota. It stores nothing, and may be called in parallel.
func (m Manager) Judge(w Workload) *Outcome {
	r := m.newRun(w)
	r.attempt()
	return r.outcome
}

// maxRounds bounds how often a workload that lacks room tries again.
const maxRounds = 10

// Settle follows the workloads of one namespace that has a quota, and returns an outcome for each.
// They are taken together, since one may give up the room that another waits for.
func (m Manager) Settle(namespace string, workloads []Workload) []*Outcome {
	runs, last := make([]*run, len(workloads)), map[server.Target]*run{}
	for i, w := range workloads {
		runs[i] = m.newRun(w)
		if !w.DryRun {
			last[runs[i].target] = runs[i]
		}
	}
	var dryRuns, standing, finishing []*run
	pods := m.podsByWorkload(namespace)
	for _, r := range runs {
		r.underQuota, r.DryRun = true, last[r.target] != r
		switch {
		case r.target.Kind != workload.PodKind && HasStoredController(m.Cluster, r):
			continue
		case r.DryRun:
			dryRuns = append(dryRuns, r)
		case r.demand.Finishes:
			finishing = append(finishing, r)
		default:
			standing = append(standing, r)
		}
		r.takeOver(pods[r.target])
	}

	attemptEach(dryRuns)
	for range maxRounds {
		blocked := attemptEach(standing)
		if len(blocked) == len(standing) && !slices.ContainsFunc(blocked, (*run).gaveUpRoom) {
			break
		}
		standing = blocked
	}
	attemptEach(finishing)

	outcomes := make([]*Outcome, len(runs))
	for i, r := range runs {
		if outcomes[i] = r.outcome; !r.DryRun {
			m.Cluster.MarkSeen(r.Object)
		}
	}
	return outcomes
}

// attemptEach returns those that lack room.
func attemptEach(runs []*run) (blocked []*run) {
	for _, r := range runs {
		r.attempt()
		if r.outcome.Refusal != nil && r.outcome.Refusal.OverQuota {
			blocked = append(blocked, r)
		}
	}
	return blocked
}

// HasStoredController reports whether an object belongs to a workload that is there to speak for it.
func HasStoredController(cluster *server.Server, object metav1.Object) bool {
	owner, ok := controllerOf(object)
	return ok && cluster.Has(owner)
}

// controllerOf returns the workload that controls an object.
func controllerOf(object metav1.Object) (server.Target, bool) {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return server.Target{}, false
	}
	kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
	return server.Target{Kind: kind, Namespace: object.GetNamespace(), Name: owner.Name}, slices.Contains(workload.Kinds, kind)
}
