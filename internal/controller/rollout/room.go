package rollout

import (
	"slices"
	"sort"

	quotav1 "k8s.io/apiserver/pkg/quota/v1"

	"github.com/kubeverdict/kubeverdict/internal/server/quota"
)

// update is the way from a workload's old Pods to its new ones.
type update struct {
	old quota.Reservation
	// kept counts the old Pods that stay, and wanted the new ones.
	kept, wanted   int
	maxUnavailable int
}

// overlap is the number of old Pods that have to run beside n new ones. Surge plays no part: it only sets the pace.
func (u update) overlap(n int) int {
	return min(u.old.Count()-u.kept, max(0, u.wanted-u.maxUnavailable-n))
}

// stretches returns the numbers of new Pods between which usage is linear:
// all old Pods stay, then one goes for each new one, then none is left.
func (u update) stretches() []int {
	noneLeft := max(0, u.wanted-u.maxUnavailable)
	return slices.Compact([]int{0, noneLeft - u.overlap(0), noneLeft, u.wanted})
}

// room says what the quotas lack for one more new Pod, beside some old Pods and n new ones.
type room func(old quota.Reservation, n int) quota.Shortage

// room counts from the usage at each call.
func (r *run) room(pods quota.Batch) room {
	return func(old quota.Reservation, n int) quota.Shortage {
		return r.manager.Cluster.Quotas().Lacks(r.target.Namespace, pods, old.With(pods, n))
	}
}

// forNew returns how many of the wanted Pods fit once the old ones are gone.
func (lacks room) forNew(wanted int) int {
	return firstLacking(0, wanted, func(n int) bool { return len(lacks(nil, n)) > 0 })
}

// firstLacking searches a stretch in which usage is linear, so that the numbers that fit lie together. It returns end if all do.
func firstLacking(start, end int, lacking func(int) bool) int {
	switch {
	case lacking(start):
		return start
	case !lacking(end - 1):
		return end
	}
	return start + sort.Search(end-start, func(i int) bool { return lacking(start + i) })
}

// at is the shortage for the new Pod that follows n others.
func (lacks room) at(u update, n int) quota.Shortage {
	return lacks(u.old.First(u.overlap(n)), n)
}

// progress returns the number of new Pods that an update gets to.
func (lacks room) progress(u update) int {
	bounds := u.stretches()
	for i, end := range bounds[1:] {
		if n := firstLacking(bounds[i], end, func(n int) bool { return len(lacks.at(u, n)) > 0 }); n < end {
			return n
		}
	}
	return u.wanted
}

// stallOf returns nil for an update that finishes.
func (lacks room) stallOf(u update) *Stall {
	if u.overlap(0) == 0 {
		return nil
	}
	n := lacks.progress(u)
	if n == u.wanted {
		return nil
	}
	stall := &Stall{New: n, Old: u.overlap(n), Needs: quota.Shortage{}}
	bounds := u.stretches()
	for i, end := range bounds[1:] {
		for _, n := range []int{bounds[i], end - 1} {
			for name, limits := range lacks.at(u, n) {
				stall.Needs[name] = quotav1.Max(stall.Needs[name], limits)
			}
		}
	}
	stall.MaxUnavailable = sort.Search(u.wanted, func(allowed int) bool {
		u.maxUnavailable = allowed
		return lacks.progress(u) == u.wanted
	})
	return stall
}
