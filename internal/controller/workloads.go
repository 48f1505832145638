package controller

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/controller/rollout"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

// workloads stands for the controllers of Deployments, Jobs and the other kinds that make Pods, and for those of claims.
type workloads struct{}

func (workloads) Rules() []*finding.Rule { return []*finding.Rule{PodsRefused, PodsUnknown} }

func (workloads) Watch(change *Change) Watcher {
	if change.IsState {
		return Watcher{}
	}
	w := &workloadWatcher{
		change: change, manager: rollout.Manager{Cluster: change.Cluster, Trace: change.Trace, Shortcuts: change.Shortcuts || change.IsBase},
		waiting: map[string]*queue{},
	}
	for _, namespace := range namespacesUnderQuota(change) {
		w.manager.Resume(namespace)
		if change.IsBase {
			w.whenDone = append(w.whenDone, change.Cluster.Quotas().AlreadyCounted(namespace))
		}
	}
	return Watcher{Stored: w.stored, Done: w.done}
}

// namespacesUnderQuota returns those that a change writes to, and that have a quota or get one.
func namespacesUnderQuota(change *Change) []string {
	written, getQuota := sets.New[string](), sets.New[string]()
	for _, o := range change.Objects {
		written.Insert(change.namespaceOf(o))
		if o.Target.Kind == corev1.SchemeGroupVersion.WithKind("ResourceQuota") {
			getQuota.Insert(change.namespaceOf(o))
		}
	}
	return slices.DeleteFunc(sets.List(written), func(namespace string) bool { return !getQuota.Has(namespace) && !change.Cluster.HasQuota(namespace) })
}

type workloadWatcher struct {
	change   *Change
	manager  rollout.Manager
	whenDone []func()

	mu sync.Mutex
	// waiting holds the workloads under a quota, by namespace, until all of them are stored.
	waiting map[string]*queue
	// custom holds those of custom kinds, which are stored before the labels of their Namespaces have settled.
	custom []*outcome.Object
}

type queue struct {
	objects   []*outcome.Object
	workloads []rollout.Workload
}

func (w *workloadWatcher) stored(o *outcome.Object, response *server.Response) {
	if w.change.IsBase && !o.DryRun {
		w.change.Cluster.BindClaim(o.Target)
	}
	if !slices.Contains(workload.Kinds, o.Target.Kind) {
		if !w.change.IsBase && isCustomWorkload(o) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.custom = append(w.custom, o)
		}
		return
	}
	underQuota := w.change.Cluster.HasQuota(o.Target.Namespace)
	if w.change.IsBase && !underQuota {
		return // Resume starts it, if a quota ever comes to need its Pods.
	}
	object, err := response.Object(o.Target.Kind)
	if err != nil {
		panic(err) // The server encoded it.
	}
	stored := rollout.Workload{Object: object.(workload.Object), DryRun: o.DryRun}
	if !underQuota {
		reportRollout(w.change, o, w.manager.Judge(stored))
		return
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	q := cmp.Or(w.waiting[o.Target.Namespace], &queue{})
	q.objects, q.workloads = append(q.objects, o), append(q.workloads, stored)
	w.waiting[o.Target.Namespace] = q
}

func (w *workloadWatcher) done() {
	namespaces := slices.Sorted(maps.Keys(w.waiting))
	parallel.Each(len(namespaces), func(i int) { w.settle(namespaces[i]) })
	for _, o := range w.custom {
		w.judgeCustom(o)
	}
	for _, call := range w.whenDone {
		call()
	}
}

func (w *workloadWatcher) settle(namespace string) {
	q := w.waiting[namespace]
	defer func() {
		if recover() != nil { // The panic's value is left out, since it could quote a Secret.
			q.objects[0].Result.SetUnknown(finding.OurFault.At(finding.Place{}, "internal error in the rollouts of Namespace "+namespace+", please report it"))
		}
	}()
	for i, result := range w.manager.Settle(namespace, q.workloads) {
		if !w.change.IsBase {
			reportRollout(w.change, q.objects[i], result)
		}
	}
}
