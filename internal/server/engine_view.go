package server

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission/plugin/policy/matching"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/informer"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

// This file is how engines read the cluster: with no request, and decoding each stored version of an object once.

// Objects returns those of a kind in a namespace, or for "" in all. A built-in kind comes in its preferred version,
// and a custom one as it was stored or loaded, also if it has no CRD. An object is the same pointer for as long as
// it is unchanged, also after a rollback, so it can be the key of a cache. The caller must not change it.
func (s *Server) Objects(kind schema.GroupKind, namespace string) []Object {
	var objects []Object
	if table, ok := s.tableOf(kind); ok {
		for _, row := range table.List(namespace) {
			if object := table.object(row); object != nil {
				objects = append(objects, object)
			}
		}
	}
	for _, object := range s.undefined {
		if object.GroupVersionKind().GroupKind() == kind && (namespace == "" || object.GetNamespace() == namespace) {
			objects = append(objects, object)
		}
	}
	return objects
}

// Object returns one of Objects, or nil. The namespace is empty for a cluster-scoped kind.
func (s *Server) Object(kind schema.GroupKind, namespace, name string) Object {
	if table, ok := s.tableOf(kind); ok {
		if row := table.Get(store.Key{Namespace: namespace, Name: name}); row != nil {
			return table.object(row)
		}
	}
	for _, object := range slices.Backward(s.undefined) {
		if object.GetName() == name && object.GetNamespace() == namespace && object.GroupVersionKind().GroupKind() == kind {
			return object
		}
	}
	return nil
}

// Stamp differs from an earlier one of the same kinds if any of their objects has changed since, also by a rollback.
type Stamp struct {
	writes      uint64
	waiting     int
	lastWaiting Object
}

// Stamp returns the present stamp of some kinds.
func (s *Server) Stamp(kinds ...schema.GroupKind) Stamp {
	stamp := Stamp{waiting: len(s.undefined)}
	if stamp.waiting > 0 {
		stamp.lastWaiting = s.undefined[stamp.waiting-1]
	}
	for _, kind := range kinds {
		if table, ok := s.tableOf(kind); ok {
			stamp.writes += table.Writes()
		}
	}
	return stamp
}

// Namespace returns a stored Namespace, or nil. The caller must not change it.
func (s *Server) Namespace(name string) *corev1.Namespace {
	namespace, _ := informer.Typed(s.informers).Core().V1().Namespaces().Lister().Get(name) // nil if it is not found
	return namespace
}

// Matcher returns upstream's matcher of admission policies, over this cluster's Namespaces.
func (s *Server) Matcher() *matching.Matcher {
	return matching.NewMatcher(informer.Typed(s.informers).Core().V1().Namespaces().Lister(), s.builtins.Client)
}

// KindOf returns the kind that a resource holds, and whether the resource is served in any version.
func (s *Server) KindOf(resource schema.GroupResource) (schema.GroupKind, bool) {
	for _, endpoint := range s.builtins.Endpoints(resource.Group) {
		if endpoint.Resource.Resource == resource.Resource && endpoint.Subresource == "" {
			return endpoint.Kind.GroupKind(), true
		}
	}
	for _, custom := range s.customResources() {
		if custom.GroupResource() == resource {
			return custom.Kind.GroupKind(), true
		}
	}
	return schema.GroupKind{}, false
}

// kindTable is the table of a kind.
type kindTable struct {
	*store.Table
	// builtin is the version to decode to; it is empty for a custom kind.
	builtin schema.GroupVersionKind
}

func (s *Server) tableOf(kind schema.GroupKind) (kindTable, bool) {
	// An engine's fixed kinds come first, so that it can read them while it is asked for a definition.
	if engine, served := s.options.Engines.Find(kind); engine != nil && served.Kind != "" {
		return kindTable{Table: s.db.Table(served.groupResource())}, true
	}
	for _, endpoint := range s.builtins.Endpoints(kind.Group) {
		if endpoint.Kind.GroupKind() == kind && endpoint.Subresource == "" {
			return kindTable{s.db.Table(endpoint.Resource.GroupResource()), endpoint.Kind}, true
		}
	}
	if definition := s.crds.For(kind); definition != nil {
		return kindTable{Table: s.db.Table(schema.GroupResource{Group: kind.Group, Resource: definition.Spec.Names.Plural})}, true
	}
	return kindTable{}, false
}

func (t kindTable) object(row *store.Row) Object {
	if cached := row.Fields.Load(); cached != nil {
		return cached
	}
	object, err := t.decode(row)
	if err != nil {
		return nil // the store holds only what was encoded from an object
	}
	row.Fields.CompareAndSwap(nil, object)
	return row.Fields.Load()
}

func (t kindTable) decode(row *store.Row) (Object, error) {
	object := &unstructured.Unstructured{}
	if t.builtin.Empty() {
		return object, object.UnmarshalJSON(row.Data)
	}
	typed, err := codec.Decode(row, t.builtin.GroupVersion())
	if err != nil {
		return nil, err
	}
	typed.GetObjectKind().SetGroupVersionKind(t.builtin)
	object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	return object, err
}
