package quota

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"

	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

// Batch is a number of Pods that are alike.
type Batch struct {
	// Pod is one of them, as admitted.
	Pod *corev1.Pod
	// Claims holds those of its ephemeral volumes.
	Claims []*corev1.PersistentVolumeClaim
	Count  int
}

// Reservation holds quota for Pods that are not stored, so that a thousand replicas cost as little as one.
type Reservation []Batch

// Count is the number of its Pods.
func (r Reservation) Count() int {
	total := 0
	for _, batch := range r {
		total += batch.Count
	}
	return total
}

// First returns the reservation of its first n Pods, or of all if it has fewer.
func (r Reservation) First(n int) Reservation {
	var first Reservation
	for _, batch := range r {
		if batch.Count = min(batch.Count, n); batch.Count > 0 {
			first, n = append(first, batch), n-batch.Count
		}
	}
	return first
}

// With returns the reservation with count more Pods like those of a batch.
func (r Reservation) With(batch Batch, count int) Reservation {
	batch.Count = count
	return append(slices.Clip(r), batch)
}

const reservations store.Notes[Reservation] = "quota reservations"

// Reserved returns what an owner holds.
func (q *Quotas) Reserved(namespace, owner string) Reservation {
	return reservations.Get(q.db, store.Key{Namespace: namespace, Name: owner})
}

// Reserve replaces what an owner holds, whether or not there is room.
func (q *Quotas) Reserve(namespace, owner string, wanted Reservation) {
	held := q.Reserved(namespace, owner)
	if len(held)+len(wanted) == 0 {
		return
	}
	for _, quota := range q.In(namespace) {
		q.move(quota, q.cost(quota, held), q.cost(quota, wanted))
	}
	reservations.Set(q.db, store.Key{Namespace: namespace, Name: owner}, wanted)
}

// Shortage holds, by the name of a quota, the limits that it would need.
type Shortage map[string]corev1.ResourceList

// Lacks returns what keeps one more Pod of a batch out of a namespace, if a reservation is added to the present usage.
func (q *Quotas) Lacks(namespace string, next Batch, beside Reservation) Shortage {
	shortage := Shortage{}
	for _, quota := range q.In(namespace) {
		// Admission looks only at the resources that an object asks for.
		asked := quotav1.RemoveZeros(q.cost(quota, Reservation{}.With(next, 1)))
		needed := quotav1.Mask(quotav1.Add(quotav1.Add(quota.Status.Used, q.cost(quota, beside)), asked), quotav1.ResourceNames(asked))
		if fits, exceeded := quotav1.LessThanOrEqual(needed, quota.Spec.Hard); !fits {
			shortage[quota.Name] = quotav1.Mask(needed, exceeded)
		}
	}
	return shortage
}

// Admits reports whether the quotas of its namespace have room for a claim.
func (q *Quotas) Admits(claim *corev1.PersistentVolumeClaim) bool {
	return len(q.Lacks(claim.Namespace, Batch{Claims: []*corev1.PersistentVolumeClaim{claim}}, nil)) == 0
}

func (q *Quotas) cost(quota *corev1.ResourceQuota, reservation Reservation) (total corev1.ResourceList) {
	for _, batch := range reservation {
		var each corev1.ResourceList
		if batch.Pod != nil {
			each = q.usageOf(quota, corev1.Resource("pods"), batch.Pod)
		}
		for _, claim := range batch.Claims {
			each = quotav1.Add(each, q.usageOf(quota, corev1.Resource("persistentvolumeclaims"), claim))
		}
		for name, quantity := range each {
			quantity = quantity.DeepCopy()
			quantity.Mul(int64(batch.Count)) // its result says only whether the product still fits an int64
			each[name] = quantity
		}
		total = quotav1.Add(total, each)
	}
	return total
}
