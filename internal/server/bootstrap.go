package server

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/uuid"
	systemscheduling "k8s.io/kubernetes/pkg/apis/scheduling/v1"

	"github.com/kubeverdict/kubeverdict/internal/server/authz"
	"github.com/kubeverdict/kubeverdict/internal/server/builtin"
	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

var systemNamespaces = []string{metav1.NamespaceDefault, corev1.NamespaceNodeLease, metav1.NamespacePublic, metav1.NamespaceSystem}

// seeds returns the objects of a new cluster, but for the kinds that the state holds whole. Each resource is made when first used.
func (s *Server) seeds() map[schema.GroupResource]func() []*store.Row {
	installed := Installed{RBAC: authz.Kubeadm()}
	if s.platform != nil {
		installed = s.platform.Installed()
	}
	all := map[schema.GroupResource]func() []*store.Row{
		rbacv1.Resource("clusterroles"):          seed(installed.RBAC.AllClusterRoles),
		rbacv1.Resource("clusterrolebindings"):   seed(installed.RBAC.AllClusterRoleBindings),
		rbacv1.Resource("roles"):                 seed(installed.RBAC.AllRoles),
		rbacv1.Resource("rolebindings"):          seed(installed.RBAC.AllRoleBindings),
		corev1.Resource("namespaces"):            seed(each(systemNamespaces, newNamespace)),
		corev1.Resource("serviceaccounts"):       seed(each(systemNamespaces, newDefaultAccount)),
		corev1.Resource("services"):              seed(kubernetesService),
		networkingv1.Resource("servicecidrs"):    seed(defaultServiceCIDR),
		schedulingv1.Resource("priorityclasses"): seed(each(systemscheduling.SystemPriorityClasses(), (*schedulingv1.PriorityClass).DeepCopyObject)),
	}
	for kind := range s.options.CompleteKinds {
		resource, _ := meta.UnsafeGuessKindToResource(kind.WithVersion("")) // right for every built-in kind
		delete(all, resource.GroupResource())
	}
	custom := map[schema.GroupResource][]*store.Row{}
	for _, object := range installed.Objects {
		if _, kind := s.options.Engines.Find(object.GroupVersionKind().GroupKind()); !s.options.CompleteKinds.Has(kind.GroupKind()) {
			resource := kind.groupResource()
			custom[resource] = append(custom[resource], newCustomRow(object))
			all[resource] = func() []*store.Row { return custom[resource] }
		}
	}
	return all
}

func newCustomRow(object Object) *store.Row {
	fillSystemFields(object)
	data, _ := object.MarshalJSON() // its fields came from JSON
	return &store.Row{Key: store.Key{Namespace: object.GetNamespace(), Name: object.GetName()}, Data: data}
}

func seed(objects func() []runtime.Object) func() []*store.Row {
	return func() []*store.Row {
		var rows []*store.Row
		for _, object := range objects() {
			rows = append(rows, newRow(object))
		}
		return rows
	}
}

func each[T any](items []T, build func(T) runtime.Object) func() []runtime.Object {
	return func() []runtime.Object {
		objects := make([]runtime.Object, len(items))
		for i, item := range items {
			objects[i] = build(item)
		}
		return objects
	}
}

// newRow encodes a built-in object that did not come through a request.
func newRow(object runtime.Object) *store.Row {
	if accessor, err := meta.Accessor(object); err == nil {
		fillSystemFields(accessor)
	}
	return codec.Encode(object)
}

// fillSystemFields matters to verdicts: upstream takes an object with no UID for one that does not exist.
func fillSystemFields(object metav1.Object) {
	if object.GetUID() == "" {
		object.SetUID(uuid.NewUUID())
	}
	if created := object.GetCreationTimestamp(); created.IsZero() {
		object.SetCreationTimestamp(metav1.Now())
	}
}

func newNamespace(name string) runtime.Object {
	return &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.NamespaceSpec{Finalizers: []corev1.FinalizerName{corev1.FinalizerKubernetes}},
	}
}

func newDefaultAccount(namespace string) runtime.Object {
	return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "default"}}
}

func kubernetesService() []runtime.Object {
	const address = "10.96.0.1"
	return []runtime.Object{&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceDefault, Name: "kubernetes",
			Labels: map[string]string{"component": "apiserver", "provider": "kubernetes"},
		},
		Spec: corev1.ServiceSpec{
			ClusterIP: address, ClusterIPs: []string{address},
			IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol}, IPFamilyPolicy: new(corev1.IPFamilyPolicySingleStack),
			Ports: []corev1.ServicePort{{Name: "https", Port: 443, TargetPort: intstr.FromInt32(6443)}},
		},
	}}
}

func defaultServiceCIDR() []runtime.Object {
	return []runtime.Object{&networkingv1.ServiceCIDR{
		ObjectMeta: metav1.ObjectMeta{Name: "kubernetes"},
		Spec:       networkingv1.ServiceCIDRSpec{CIDRs: []string{builtin.ServiceRange}},
	}}
}
