package server

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/kubeverdict/kubeverdict/internal/server/authz"
	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

// Platform is the plugin of a built-in engine: a distribution of Kubernetes, which takes kubeadm's place.
// It is started before the Server is whole, so its Start must not use the Server.
type Platform interface {
	EnginePlugin
	// Installed returns what a new cluster has, besides the API server's own objects.
	Installed() Installed
	// Allocate returns the annotations that the platform's controllers add to a Namespace.
	Allocate(*corev1.Namespace) map[string]string
	// FillTemplate returns a template's spec as admission would complete it in a Pod, or else as it is.
	FillTemplate(namespace string, template *corev1.PodTemplateSpec) *corev1.PodSpec
	// Holders returns the subjects that have some access by the platform's own objects, with no RBAC.
	Holders(authorizer.Attributes) []authz.Holder
}

// Installed is what a Platform adds to a new cluster.
type Installed struct {
	RBAC authz.Installation
	// Objects holds those of the engine's own kinds.
	Objects []Object
}

// FillTemplate returns the spec that Pod Security judges for a workload's template. The caller must not change it.
func (s *Server) FillTemplate(namespace string, template *corev1.PodTemplateSpec) *corev1.PodSpec {
	if s.platform == nil {
		return &template.Spec
	}
	return s.platform.FillTemplate(namespace, template)
}

// allocate annotates a Namespace with no request, so that its revision and its owners stay as they are.
func (s *Server) allocate(name string) {
	table, key := s.db.Table(corev1.Resource("namespaces")), store.Key{Name: name}
	row, namespace := table.Get(key), s.Namespace(name)
	if namespace == nil {
		return
	}
	annotations := s.platform.Allocate(namespace)
	if len(annotations) == 0 {
		return
	}
	namespace = namespace.DeepCopy()
	namespace.Annotations = labels.Merge(namespace.Annotations, annotations)
	annotated := codec.Encode(namespace)
	annotated.Revision, annotated.Origin = row.Revision, row.Origin
	table.Swap(key, row, annotated)
}

// makeNamespace stores the Namespace that an object stands for, if its kind has RoleNamespace and there is none.
func (s *Server) makeNamespace(kind schema.GroupKind, name string) {
	if _, served := s.options.Engines.Find(kind); served.Role != RoleNamespace {
		return
	}
	object := s.Object(kind, "", name)
	if object == nil || s.Namespace(name) != nil {
		return
	}
	namespace := newNamespace(name).(*corev1.Namespace)
	namespace.Labels, namespace.Annotations = object.GetLabels(), object.GetAnnotations()
	key := store.Key{Name: name}
	s.db.Table(corev1.Resource("namespaces")).Swap(key, nil, newRow(namespace))
	s.reconcile(corev1.Resource("namespaces"), key)
}
