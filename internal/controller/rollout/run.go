package rollout

import (
	"net/http"
	"sort"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/quota"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
	"github.com/kubeverdict/kubeverdict/internal/stable"
)

// run is the work of a controller on one workload.
type run struct {
	Workload
	manager    Manager
	target     server.Target
	demand     workload.Demand
	underQuota bool

	// earlier is the same object before the change; nil if it is new, or that is not known.
	earlier workload.Object
	// old holds the Pods that it had, and held what it holds now.
	old, held quota.Reservation
	hash      string

	attempts int
	outcome  *Outcome
}

func (m Manager) newRun(w Workload) *run {
	r := &run{Workload: w, manager: m, target: server.TargetOfTyped(w.Object), demand: workload.DemandOf(w.Object, m.nodes), outcome: &Outcome{}}
	if earlier := m.Cluster.LastSeen(r.target); earlier != nil && earlier.GetUID() == w.GetUID() {
		r.earlier = earlier
	}
	return r
}

// isObserved reports whether anything but the built-in rules for Pods can tell what the controller does.
// If not, its hash and its revision are left out, which are most of the cost.
func (r *run) isObserved() bool {
	return r.underQuota || r.manager.Trace != trace.Verdict || r.manager.Cluster.HasInterceptors() || workload.HashMayOverflow(r.Object)
}

func (r *run) keepsTemplate() bool {
	return r.earlier != nil && equality.Semantic.DeepEqual(workload.Template(r.earlier), workload.Template(r.Object))
}

// leavesObjects reports whether its revision and claims are stored. Only a quota would notice them.
func (r *run) leavesObjects() bool {
	return r.underQuota && !r.DryRun && !r.demand.Finishes && !r.demand.Suspended
}

// gaveUpRoom reports whether its first attempt may have freed what an earlier workload lacked.
func (r *run) gaveUpRoom() bool {
	return r.attempts == 1 && len(r.old) > 0
}

func (r *run) hold(pods quota.Reservation) {
	if r.held = pods; r.underQuota {
		r.manager.Cluster.Reserve(r.target, pods)
	}
}

// attempt starts from the old Pods each time.
func (r *run) attempt() {
	r.attempts++
	r.outcome = &Outcome{Demand: r.demand, Mask: func(text string) string { return workload.Masked(text, r.Object, r.hash) }}
	if pod, isPod := r.Object.(*corev1.Pod); isPod {
		r.claimVolumesOf(pod)
		return
	}
	if r.demand.Foreign && r.target.Kind.Kind != "CronJob" {
		return
	}
	if r.DryRun || r.demand.Finishes {
		defer r.hold(r.old)
	}
	r.hold(r.old.First(r.demand.Replicas))

	u := r.plan()
	owner, ok := r.createRevision()
	switch {
	case !ok || r.demand.Foreign:
	case u.wanted == 0:
		r.tryReplacement(owner, u)
	default:
		r.createPods(owner, u)
	}
	if refusal := r.outcome.Refusal; refusal != nil {
		refusal.Hypothetical = u.wanted == 0
	}
}

func (r *run) plan() update {
	kept := min(r.old.Count(), r.demand.Replicas)
	if !r.keepsTemplate() && !r.demand.Suspended && !r.demand.Finishes {
		kept = min(kept, r.demand.Spared)
	}
	u := update{old: r.old, kept: kept, wanted: r.demand.Replicas - kept, maxUnavailable: r.demand.MaxUnavailable}
	if r.earlier == nil || r.demand.Spared > 0 {
		u.maxUnavailable = workload.All // with no earlier template, the old Pods are taken to make way
	}
	if hasRun := r.earlier != nil && r.target.Kind.Kind == "Job" && !workload.DemandOf(r.earlier, nil).Suspended; hasRun || r.demand.Suspended {
		u.wanted = 0
	}
	return u
}

// createRevision returns the direct owner of the Pods.
func (r *run) createRevision() (owner workload.Object, ok bool) {
	observed, number := r.isObserved(), int64(1)
	if r.hash = workload.StandInHash; observed {
		r.hash = workload.Hash(r.Object)
	}
	if r.earlier != nil {
		number++
	}
	revision, exists := workload.Revision(r.Object, r.hash, number)
	if !exists {
		return r.Object, true
	}
	owner, target := revision.Object, server.TargetOfTyped(revision.Object)
	switch isJob := target.Kind.Kind == "Job"; {
	case !isJob && (!observed || r.manager.Cluster.Has(target) || r.keepsTemplate() && len(r.old) > 0):
		owner.SetUID(r.GetUID()) // an owner reference needs one
	default:
		if owner, ok = r.create(Request{Submission: revision, Part: Revision}, r.leavesObjects()); !ok {
			return nil, false
		}
	}
	if target.Kind.Kind == "ControllerRevision" {
		return r.Object, true
	}
	return owner, true
}

// tryReplacement judges a Pod that the controller would make only if it lost one, or were scaled up or resumed.
func (r *run) tryReplacement(owner workload.Object, u update) {
	r.hold(u.old.First(u.kept - 1))
	if r.createClaims(0, 1, false) > 0 {
		r.createPod(owner, 0)
	}
	r.hold(u.old.First(u.kept))
}

func (r *run) createPods(owner workload.Object, u update) {
	spared, end := u.old.First(u.kept), u.kept+1
	r.hold(spared)
	if r.leavesObjects() {
		end = r.demand.Replicas
	}
	if claimed := r.createClaims(u.kept, end, r.leavesObjects()); claimed < end {
		u.wanted = claimed - u.kept
	}
	if u.wanted == 0 {
		return
	}
	pods, ok := r.createPod(owner, u.kept)
	if !ok {
		r.hold(u.old.First(u.kept + u.overlap(0)))
		return
	}
	// admits sends the request for a new Pod, with those before it in place.
	admits := func(n int) bool {
		r.hold(spared.With(pods, n))
		_, ok := r.createPod(owner, u.kept+n)
		return ok
	}

	fitting := u.wanted
	if r.underQuota {
		if n := r.room(pods).forNew(u.wanted); n < u.wanted && !admits(n) {
			fitting = n
		}
	}
	if last := fitting - 1; last > 0 && workload.NumbersItsPods(owner) && !admits(last) {
		fitting = sort.Search(last, func(n int) bool { return !admits(n) })
	}
	if r.underQuota && r.outcome.Refusal == nil {
		r.hold(spared)
		if stall := r.room(pods).stallOf(u); stall != nil && r.stalls(owner, pods, stall) {
			return
		}
	}
	r.hold(spared.With(pods, fitting))
}

// stalls sends the request at which arithmetic says that an update stops.
func (r *run) stalls(owner workload.Object, pods quota.Batch, stall *Stall) bool {
	r.hold(r.old.First(stall.Old).With(pods, stall.New))
	if _, ok := r.createPod(owner, stall.New); ok {
		return false
	}
	r.outcome.Refusal.Stall = stall
	return true
}

// createPod returns the Pod as admitted, with the claims of its ephemeral volumes.
func (r *run) createPod(owner workload.Object, index int) (batch quota.Batch, ok bool) {
	replica := workload.Replica{Index: index, Hash: r.hash}
	if index < len(r.demand.Nodes) {
		replica.Node = r.demand.Nodes[index]
	}
	submission := workload.Pod(owner, replica)
	pod, ok := r.create(Request{Submission: submission, Index: index}, false)
	if !ok {
		return batch, false
	}
	batch.Pod = pod.(*corev1.Pod)
	held := r.held
	for _, submission := range workload.EphemeralClaims(batch.Pod) {
		r.hold(held.With(batch, 1))
		claim, ok := r.create(Request{Submission: submission, Part: EphemeralClaim, Index: index}, false)
		r.hold(held)
		if !ok {
			return batch, false
		}
		batch.Claims = append(batch.Claims, claim.(*corev1.PersistentVolumeClaim))
	}
	return batch, true
}

// create returns the object as admitted. Of several refusals, the outcome keeps that of the earliest Pod.
func (r *run) create(request Request, store bool) (workload.Object, bool) {
	m := r.manager
	_, isClaim := request.Object.(*corev1.PersistentVolumeClaim)
	storesClaim := isClaim && store
	// A stored claim needs its owners, which show when a manifest later changes it.
	how := server.Creation{Trace: m.Trace, Discard: !store, Shortcut: m.Shortcuts && !storesClaim}
	request.Response = m.Cluster.CreateAsController(request.Submission, how)
	r.outcome.Requests = append(r.outcome.Requests, request)

	response := request.Response
	if response.Allowed() && storesClaim {
		if claim := m.Cluster.BindClaim(server.TargetOfTyped(request.Object)); claim != nil {
			return claim, true
		}
	}
	if response.Allowed() {
		object, err := response.Object(request.Object.GetObjectKind().GroupVersionKind())
		if err != nil {
			panic(err) // the server encoded it
		}
		return object.(workload.Object), true
	}
	if response.Code == http.StatusConflict { // a mutating policy has given it the name of another
		request.Object.SetUID(r.GetUID())
		return request.Object, true
	}
	if earlier := r.outcome.Refusal; earlier == nil || request.Index < earlier.Index {
		r.outcome.Refusal = &Refusal{
			Request: request, Message: r.outcome.Mask(stable.Sorted(response.Status).Message),
			OverQuota: quota.Exceeded(response.Status), Existing: r.old.Count(),
		}
	}
	return nil, false
}
