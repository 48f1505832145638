package server

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/server/authz"
	"github.com/kubeverdict/kubeverdict/internal/server/informer"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

// afterWrite runs the controllers whose work later verdicts depend on. old is what the key held before, or nil.
func (s *Server) afterWrite(resource schema.GroupResource, key store.Key, old *store.Row, response *Response) {
	if key.Name == "" { // generated
		var created metav1.PartialObjectMetadata
		if json.Unmarshal(response.Body, &created) == nil {
			key.Name = created.Name
		}
	}
	s.reconcile(resource, key)
	if key.Name == "" { // a whole collection
		s.quotas.Recount(key.Namespace)
	} else {
		s.quotas.Account(resource, key.Namespace, old, s.db.Table(resource).Get(key))
	}
}

func (s *Server) reconcile(resource schema.GroupResource, key store.Key) {
	switch resource {
	case corev1.Resource("namespaces"):
		s.ensureDefaultAccount(key.Name)
	case corev1.Resource("serviceaccounts"):
		s.ensureDefaultAccount(key.Namespace)
	case rbacv1.Resource("clusterroles"):
		s.aggregateRoles()
	case apiextensionsv1.Resource("customresourcedefinitions"):
		s.establish(key.Name)
	}
	s.reconcileEngines(resource, key)
}

func (s *Server) ensureDefaultAccount(name string) {
	namespace, err := informer.Typed(s.informers).Core().V1().Namespaces().Lister().Get(name)
	if err != nil || namespace.Status.Phase == corev1.NamespaceTerminating {
		return
	}
	accounts := s.db.Table(corev1.Resource("serviceaccounts"))
	if key := (store.Key{Namespace: name, Name: "default"}); accounts.Get(key) == nil {
		accounts.Swap(key, nil, newRow(newDefaultAccount(name)))
	}
}

// aggregation says whether the controller of aggregated roles is held back, and whether it then has work to do.
type aggregation struct {
	held, due bool
}

// HoldAggregation lets many ClusterRoles be written for the price of one aggregation, which the returned function makes.
// A real controller lags likewise. No request may be in flight during either call.
func (s *Server) HoldAggregation() (release func()) {
	s.aggregation.held = true
	return func() {
		due := s.aggregation.due
		s.aggregation = aggregation{}
		if due {
			s.aggregateRoles()
		}
	}
}

// aggregateRoles writes as the controller does, by a forced apply, so that it comes to own the rules.
func (s *Server) aggregateRoles() {
	s.controllerMu.Lock()
	defer s.controllerMu.Unlock()
	if s.aggregation.held {
		s.aggregation.due = true
		return
	}
	roles, _ := informer.Typed(s.informers).Rbac().V1().ClusterRoles().Lister().List(labels.Everything()) // a lister over the store has no errors
	changed := authz.Aggregate(roles)
	kind := rbacv1.SchemeGroupVersion.WithKind("ClusterRole")
	resource, _ := s.Resolve(kind)
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		role := rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: changed[name]}
		role.SetGroupVersionKind(kind)
		body, _ := json.Marshal(role) // a ClusterRole has nothing that JSON cannot hold
		// If a policy refuses this, the role stays as it is, here as on a real cluster.
		s.send(&Request{
			User: ControllerIdentity("clusterrole-aggregation-controller"), Verb: Apply, Target: Target{Kind: kind, Name: name},
			Body: body, FieldManager: "clusterrole-aggregation-controller", Force: true,
		}, resource)
	}
}

func (s *Server) establish(definition string) {
	s.controllerMu.Lock()
	defer s.controllerMu.Unlock()
	_, group, _ := strings.Cut(definition, ".")
	s.crds.Settle(group)
	s.loadDefined()
}

// ControllerIdentity is the account under which kube-controller-manager runs a controller.
func ControllerIdentity(controller string) Identity {
	return Identity{Name: "system:serviceaccount:kube-system:" + controller}
}
