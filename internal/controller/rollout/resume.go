package rollout

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/quota"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

// Resume takes a namespace's stored workloads to have been running: each that has no stored Pod gets its Pods,
// and each Job has finished. It must be called before a namespace's first Settle, and does nothing the next time.
func (m Manager) Resume(namespace string) {
	marker := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}
	if m.Cluster.LastSeen(server.TargetOfTyped(marker)) != nil {
		return
	}
	m.Cluster.MarkSeen(marker)
	defer m.Cluster.Quotas().AlreadyCounted(namespace)()

	pods := m.podsByWorkload(namespace)
	var starting []Workload
	for _, kind := range workload.Kinds {
		for _, object := range server.InNamespace[workload.Object](m.Cluster, kind, namespace) {
			if len(pods[server.TargetOfTyped(object)]) == 0 && !workload.DemandOf(object, m.nodes).Finishes {
				starting = append(starting, Workload{Object: object})
			} else {
				m.Cluster.MarkSeen(object)
			}
		}
	}
	m.Trace = trace.Verdict
	m.Settle(namespace, starting)
}

// podsByWorkload holds the stored Pods that have not ended, by their owners.
func (m Manager) podsByWorkload(namespace string) map[server.Target][]*corev1.Pod {
	pods := map[server.Target][]*corev1.Pod{}
	for _, pod := range server.InNamespace[*corev1.Pod](m.Cluster, workload.PodKind, namespace) {
		owner, ok := controllerOf(pod)
		if !ok || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		// A Deployment's ReplicaSet need not be stored, since its name says whose it is.
		hash, hashed := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
		if name, named := strings.CutSuffix(owner.Name, "-"+hash); hashed && named && owner.Kind.Kind == "ReplicaSet" {
			deployment := server.Target{Kind: appsv1.SchemeGroupVersion.WithKind("Deployment"), Namespace: pod.Namespace, Name: name}
			if m.Cluster.Has(deployment) || !m.Cluster.Has(owner) {
				owner = deployment
			}
		}
		pods[owner] = append(pods[owner], pod)
	}
	return pods
}

// takeOver finds the workload's old Pods. Those that are stored become part of its reservation.
func (r *run) takeOver(stored []*corev1.Pod) {
	cluster := r.manager.Cluster
	r.old = slices.Clip(cluster.Reserved(r.target))
	for _, pod := range stored {
		if target := server.TargetOfTyped(pod); cluster.Has(target) {
			cluster.Drop(target)
			r.old = append(r.old, quota.Batch{Pod: pod, Claims: takeClaims(cluster, pod), Count: 1})
		}
	}
	if len(stored) > 0 {
		r.hold(r.old)
	}
}

// takeClaims removes and returns the stored claims of a Pod's ephemeral volumes, which go when it goes.
func takeClaims(cluster *server.Server, pod *corev1.Pod) (claims []*corev1.PersistentVolumeClaim) {
	for _, submission := range workload.EphemeralClaims(pod) {
		target := server.TargetOfTyped(submission.Object)
		if claim, stored := cluster.Stored(target).(*corev1.PersistentVolumeClaim); stored {
			cluster.Drop(target)
			claims = append(claims, claim)
		}
	}
	return claims
}
