package quota

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"

	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

// unseenUsage is what a quota that was loaded from a cluster records of objects that were not loaded with it.
const unseenUsage store.Notes[corev1.ResourceList] = "unseen usage"

func unseenKey(quota *corev1.ResourceQuota) store.Key {
	return store.Key{Namespace: quota.Namespace, Name: quota.Name + "/" + string(quota.UID)}
}

func (q *Quotas) unseen(quota *corev1.ResourceQuota) corev1.ResourceList {
	return unseenUsage.Get(q.db, unseenKey(quota))
}

// Adopt takes a loaded quota's usage on trust: what the stored objects do not account for is unseen.
func (q *Quotas) Adopt(loaded *corev1.ResourceQuota) {
	unseenUsage.Set(q.db, unseenKey(loaded), quotav1.RemoveZeros(quotav1.SubtractWithNonNegativeResult(loaded.Status.Used, q.count(loaded))))
}

// CountsUnseen reports whether a namespace's usage includes objects that are not stored.
func (q *Quotas) CountsUnseen(namespace string) bool {
	return slices.ContainsFunc(q.In(namespace), func(quota *corev1.ResourceQuota) bool { return len(q.unseen(quota)) > 0 })
}

// AlreadyCounted takes what is written to a namespace, until done is called, to be part of its unseen usage and not to add to it.
func (q *Quotas) AlreadyCounted(namespace string) (done func()) {
	var recorded []*corev1.ResourceQuota
	for _, quota := range q.In(namespace) {
		if unseen := q.unseen(quota); len(unseen) > 0 {
			recorded = append(recorded, quota)
			q.move(quota, quotav1.Mask(unseen, quotav1.ResourceNames(quota.Spec.Hard)), nil)
			unseenUsage.Delete(q.db, unseenKey(quota))
		}
	}
	return func() {
		for _, quota := range recorded {
			q.Adopt(quota)
			q.Recount(namespace)
		}
	}
}
