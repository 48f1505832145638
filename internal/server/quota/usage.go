package quota

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/apiserver/pkg/quota/v1/generic"
	"k8s.io/kubernetes/pkg/quota/v1/install"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

// measured lists the resources whose usage depends on an object's content, and on nothing else.
var measured = []schema.GroupResource{corev1.Resource("pods"), corev1.Resource("services"), corev1.Resource("persistentvolumeclaims")}

// Account follows one write, at a cost that does not grow with the namespace. A nil row means absent.
func (q *Quotas) Account(resource schema.GroupResource, namespace string, old, current *store.Row) {
	quotas := q.In(namespace)
	if _, ignored := install.DefaultIgnoredResources()[resource]; ignored || len(quotas) == 0 || old == current {
		return
	}
	if resource == corev1.Resource("resourcequotas") || resource == resourcev1.Resource("resourceclaims") {
		q.Recount(namespace)
		return
	}
	before, after := objectIn(resource, old), objectIn(resource, current)
	for _, quota := range quotas {
		q.move(quota, q.usageOf(quota, resource, before), q.usageOf(quota, resource, after))
	}
}

func objectIn(resource schema.GroupResource, row *store.Row) runtime.Object {
	switch {
	case row == nil:
		return nil
	case !slices.Contains(measured, resource):
		return &metav1.PartialObjectMetadata{} // it is only counted
	}
	object, _ := codec.Decode(row, corev1.SchemeGroupVersion) // it was encoded from this type
	return object
}

// usageOf is what an object, which may be nil, takes of a quota.
func (q *Quotas) usageOf(quota *corev1.ResourceQuota, resource schema.GroupResource, object runtime.Object) corev1.ResourceList {
	if object == nil {
		return nil
	}
	limited := *quota
	limited.Status.Hard = quota.Spec.Hard // Matches reads the status, which may not have caught up
	evaluator := q.evaluator(resource)
	// As in the controller, an object that cannot be measured takes nothing.
	if matches, _ := evaluator.Matches(&limited, object); !matches {
		return nil
	}
	usage, _ := evaluator.Usage(object)
	return quotav1.Mask(usage, quotav1.ResourceNames(quota.Spec.Hard))
}

func (q *Quotas) move(quota *corev1.ResourceQuota, freed, taken corev1.ResourceList) {
	if !quotav1.Equals(freed, taken) {
		q.setUsed(quota, quotav1.SubtractWithNonNegativeResult(quotav1.Add(quota.Status.Used, taken), freed))
	}
}

func (q *Quotas) setUsed(quota *corev1.ResourceQuota, used corev1.ResourceList) {
	if status := (corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: used}); !equality.Semantic.DeepEqual(status, quota.Status) {
		counted := *quota
		counted.Status = status
		q.informers.For(&corev1.ResourceQuota{}).Table().Put(codec.Encode(counted.DeepCopy()))
	}
}

// Recount works out the usage of a namespace's quotas from all of its objects.
func (q *Quotas) Recount(namespace string) {
	for _, quota := range q.In(namespace) {
		q.setUsed(quota, quotav1.Add(q.count(quota), quotav1.Mask(q.unseen(quota), quotav1.ResourceNames(quota.Spec.Hard))))
	}
}

// count adds up the stored objects and the reservations.
func (q *Quotas) count(quota *corev1.ResourceQuota) corev1.ResourceList {
	registry := generic.NewRegistry(q.evaluators())
	for name := range quota.Spec.Hard {
		if counted, ok := strings.CutPrefix(string(name), "count/"); ok {
			registry.Add(q.evaluator(schema.ParseGroupResource(counted)))
		}
	}
	// As in the controller, what cannot be computed stays unknown, and admission then says so.
	used, _ := quotav1.CalculateUsage(quota.Namespace, quota.Spec.Scopes, quota.Spec.Hard, registry, quota.Spec.ScopeSelector)
	for _, reservation := range reservations.List(q.db, quota.Namespace) {
		used = quotav1.Add(used, q.cost(quota, reservation))
	}
	return used
}
