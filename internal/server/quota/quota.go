// Package quota enforces ResourceQuotas and keeps their usage, in step with each write.
package quota

import (
	"context"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/resourcequota"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/apiserver/pkg/quota/v1/generic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/quota/v1/install"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/informer"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// Quotas is both the ResourceQuota admission plugin and the quota controller.
// Writes to a namespace that has a quota must not run in parallel.
type Quotas struct {
	*admission.Handler
	db        *store.DB
	informers *informer.Factory
	// evaluators has those that do more than count objects.
	evaluators func() []quotav1.Evaluator
	// unseen holds, by a quota's UID, the usage of objects that were not loaded with it.
	unseen map[types.UID]corev1.ResourceList
}

// New returns the Quotas of a DB. kindOf gives the kind of a built-in resource.
func New(db *store.DB, informers *informer.Factory, kindOf func(schema.GroupVersionResource) schema.GroupVersionKind) *Quotas {
	var listerFor quotav1.ListerForResourceFunc = func(resource schema.GroupVersionResource) (cache.GenericLister, error) {
		return informers.ForKind(kindOf(resource)).Lister(), nil
	}
	return &Quotas{
		Handler:   admission.NewHandler(admission.Create, admission.Update),
		db:        db,
		unseen:    map[types.UID]corev1.ResourceList{},
		informers: informers,
		evaluators: sync.OnceValue(func() []quotav1.Evaluator {
			config, err := install.NewQuotaConfigurationForControllers(listerFor, informer.Typed(informers))
			if err != nil {
				panic(err) // only an informer that refuses a handler causes this
			}
			return config.Evaluators()
		}),
	}
}

// In returns the quotas of a namespace, sorted by name.
func (q *Quotas) In(namespace string) []*corev1.ResourceQuota {
	if namespace == "" || len(q.db.Table(corev1.Resource("resourcequotas")).List(namespace)) == 0 {
		return nil
	}
	quotas, _ := informer.Typed(q.informers).Core().V1().ResourceQuotas().Lister().ResourceQuotas(namespace).List(labels.Everything()) // a lister over the store has no errors
	return quotas
}

// Validate refuses a write that would exceed a quota. It charges nothing: Charge does, once the write is stored.
func (q *Quotas) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	resource := a.GetResource().GroupResource()
	if _, ignored := install.DefaultIgnoredResources()[resource]; ignored || resource == corev1.Resource("namespaces") {
		return nil
	}
	var quotas []corev1.ResourceQuota
	for _, quota := range q.In(a.GetNamespace()) {
		quotas = append(quotas, *quota)
	}
	if len(quotas) == 0 {
		return nil
	}
	charged, err := resourcequota.CheckRequest(quotas, a, q.evaluator(resource), nil)
	if a.GetOperation() == admission.Create && a.GetSubresource() == "" {
		trace.From(ctx).ChargedQuotas = charged
	}
	return err
}

// Charge stores the usage that Validate worked out for a new object.
func (q *Quotas) Charge(quotas []corev1.ResourceQuota) {
	for i := range quotas {
		q.informers.For(&corev1.ResourceQuota{}).Table().Put(codec.Encode(quotas[i].DeepCopy()))
	}
}

// Adopt takes a loaded quota's usage on trust: what the stored objects do not account for is that of others.
// No request may be in flight.
func (q *Quotas) Adopt(loaded *corev1.ResourceQuota) {
	if unseen := quotav1.RemoveZeros(quotav1.SubtractWithNonNegativeResult(loaded.Status.Used, q.usage(loaded))); len(unseen) > 0 {
		q.unseen[loaded.UID] = unseen
	}
}

// CountsUnseen reports whether a namespace's usage includes objects that are not stored.
func (q *Quotas) CountsUnseen(namespace string) bool {
	return slices.ContainsFunc(q.In(namespace), func(quota *corev1.ResourceQuota) bool { return q.unseen[quota.UID] != nil })
}

func (q *Quotas) usage(quota *corev1.ResourceQuota) corev1.ResourceList {
	registry := generic.NewRegistry(q.evaluators())
	for name := range quota.Spec.Hard {
		if counted, ok := strings.CutPrefix(string(name), "count/"); ok {
			registry.Add(q.evaluator(schema.ParseGroupResource(counted)))
		}
	}
	// As in the controller, what cannot be computed stays unknown, and admission then says so.
	used, _ := quotav1.CalculateUsage(quota.Namespace, quota.Spec.Scopes, quota.Spec.Hard, registry, quota.Spec.ScopeSelector)
	return used
}

// Recount works out the usage of a namespace's quotas from its objects.
func (q *Quotas) Recount(namespace string) {
	for _, quota := range q.In(namespace) {
		used := quotav1.Add(q.usage(quota), quotav1.Mask(q.unseen[quota.UID], quotav1.ResourceNames(quota.Spec.Hard)))
		if status := (corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: used}); !equality.Semantic.DeepEqual(status, quota.Status) {
			counted := *quota
			counted.Status = status
			q.Charge([]corev1.ResourceQuota{counted})
		}
	}
}

func (q *Quotas) evaluator(resource schema.GroupResource) quotav1.Evaluator {
	for _, evaluator := range q.evaluators() {
		if evaluator.GroupResource() == resource {
			return evaluator
		}
	}
	return generic.NewObjectCountEvaluator(resource, func(namespace string) ([]runtime.Object, error) {
		objects := make([]runtime.Object, len(q.db.Table(resource).List(namespace)))
		for i := range objects {
			objects[i] = &metav1.PartialObjectMetadata{} // only their number matters
		}
		return objects, nil
	}, "")
}
