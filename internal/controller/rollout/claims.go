package rollout

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

// maxClaimed bounds the Pods of one StatefulSet whose claims are made. Claims outlive Pods, so each is stored by its name.
const maxClaimed = 10_000

// createClaims makes a StatefulSet's missing claims for a range of Pods. It returns the index of the first Pod that lacks one, or end.
func (r *run) createClaims(start, end int, store bool) int {
	cluster := r.manager.Cluster
	// admitted holds, by the place of its template, a claim that the server has taken.
	admitted := map[int]*corev1.PersistentVolumeClaim{}
	for index := start; index < min(end, start+maxClaimed); index++ {
		claims := workload.Claims(r.Object, index)
		if len(claims) == 0 {
			break
		}
		for template, claim := range claims {
			switch like := admitted[template]; {
			case cluster.Has(server.TargetOfTyped(claim.Object)):
			case like != nil && index < end-1 && cluster.Quotas().Admits(like):
				cluster.StoreCopy(like, claim.Object.GetName())
			default:
				object, ok := r.create(Request{Submission: claim, Index: index}, store)
				if !ok {
					return index
				}
				admitted[template] = object.(*corev1.PersistentVolumeClaim)
			}
		}
	}
	return end
}

// claimVolumesOf makes the claims of a Pod of the input.
func (r *run) claimVolumesOf(pod *corev1.Pod) {
	for _, claim := range workload.EphemeralClaims(pod) {
		if r.manager.Cluster.Has(server.TargetOfTyped(claim.Object)) {
			continue
		}
		if _, ok := r.create(Request{Submission: claim, Part: EphemeralClaim}, r.leavesObjects()); !ok {
			return
		}
	}
}
