package server

import (
	"errors"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/server/authz"
	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

// Object is an object of any kind.
type Object = *unstructured.Unstructured

// TargetOf names an object by its own fields.
func TargetOf(object Object) Target {
	return Target{Kind: object.GroupVersionKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

// NamespaceTarget names a Namespace.
func NamespaceTarget(name string) Target {
	return Target{Kind: corev1.SchemeGroupVersion.WithKind("Namespace"), Name: name}
}

// BindingTarget names a binding.
func BindingTarget(b *authz.Binding) Target {
	return Target{Kind: rbacv1.SchemeGroupVersion.WithKind(b.Kind), Namespace: b.Namespace, Name: b.Name}
}

// RoleTarget names the role of a binding.
func RoleTarget(b *authz.Binding) Target {
	target := Target{Kind: rbacv1.SchemeGroupVersion.WithKind(b.Role.Kind), Name: b.Role.Name}
	if b.Role.Kind == "Role" {
		target.Namespace = b.Namespace
	}
	return target
}

// MetadataOf returns that of a body, which is empty if the body is no object.
func MetadataOf(body []byte) metav1.ObjectMeta {
	var object metav1.PartialObjectMetadata
	_ = utiljson.Unmarshal(body, &object)
	return object.ObjectMeta
}

// LoadError says which of the objects given to Load could not be stored.
type LoadError struct {
	Index int
	Err   error
}

func (e *LoadError) Error() string { return e.Err.Error() }

// Load stores objects as they are, with their UIDs, status and managedFields:
// defaulted, but not judged. A custom resource waits until its CRD is established.
// No request may be in flight. It stores all that it can, and the error joins a *LoadError for each of the rest.
func (s *Server) Load(objects ...Object) error {
	type write struct {
		resource schema.GroupResource
		key      store.Key
	}
	var (
		writes []write
		quotas []*corev1.ResourceQuota
		errs   []error
	)
	for i, object := range objects {
		kind := object.GroupVersionKind()
		endpoint := s.builtins.EndpointFor(kind)
		switch scheme, _ := codec.SchemeFor(kind.Group); {
		case object.GetName() == "":
			errs = append(errs, &LoadError{i, fmt.Errorf("%s has no name", kind.Kind)})
			continue
		case endpoint == nil && scheme.IsGroupRegistered(kind.Group):
			errs = append(errs, &LoadError{i, errors.New(NotServed(kind).Status.Message)})
			continue
		case endpoint == nil:
			s.undefined = append(s.undefined[:len(s.undefined):len(s.undefined)], object)
			continue
		}
		resource := builtinResource(endpoint)
		if err := s.put(resource, object); err != nil {
			errs = append(errs, &LoadError{i, fmt.Errorf("%s %s: %w", kind.Kind, object.GetName(), err)})
			continue
		}
		written := write{resource.GroupResource(), resource.keyOf(TargetOf(object))}
		if written.resource == rbacv1.Resource("clusterroles") {
			written.key = store.Key{} // one aggregation serves them all
		}
		if kind.Kind == "ResourceQuota" {
			quotas = append(quotas, s.Stored(TargetOf(object)).(*corev1.ResourceQuota))
		}
		writes = append(writes, written)
	}

	for _, engine := range s.engines {
		engine.isAwaited = engine.info.Generates && engine.isAmong(s.undefined)
		defer func() { engine.isAwaited = false }()
	}
	done, namespaces := sets.New[write](), sets.New[string]()
	for _, written := range writes {
		if !done.Has(written) {
			done.Insert(written)
			namespaces.Insert(written.key.Namespace)
			s.reconcile(written.resource, written.key)
		}
	}
	s.loadDefined()
	for _, quota := range quotas {
		s.quotas.Adopt(quota)
	}
	for namespace := range namespaces {
		s.quotas.Recount(namespace)
	}
	return errors.Join(errs...)
}

// loadDefined stores the waiting objects whose kind is now served.
func (s *Server) loadDefined() {
	before := len(s.undefined)
	var waiting []Object
	namespaces := sets.New[string]()
	for _, object := range s.undefined {
		if resource, served := s.Resolve(object.GroupVersionKind()); served && s.put(resource, object) == nil {
			namespaces.Insert(resource.namespaceOf(TargetOf(object)))
			s.makeNamespace(resource.Kind.GroupKind(), object.GetName())
		} else {
			waiting = append(waiting, object)
		}
	}
	if len(waiting) == before {
		return
	}
	s.undefined = waiting
	for namespace := range namespaces {
		s.quotas.Recount(namespace)
	}
	s.loadDefined() // an engine's template may have defined more
}

func (s *Server) put(resource Resource, object Object) error {
	// Keep the revision, so that a manifest exported with it is still current.
	revision, _ := strconv.ParseUint(object.GetResourceVersion(), 10, 62)
	key := resource.keyOf(TargetOf(object))
	object = object.DeepCopy()
	object.SetNamespace(key.Namespace)
	object.SetResourceVersion("")
	fillSystemFields(object)
	data, err := utiljson.Marshal(object.Object)
	if err != nil {
		return err
	}
	row := &store.Row{Key: key, Data: data}
	if !resource.Custom {
		typed, err := Decode(resource.Kind, data)
		if err != nil {
			return err
		}
		if _, hasMetadata := typed.(metav1.Object); !hasMetadata {
			return errors.New("this kind is never stored")
		}
		if secret, ok := typed.(*corev1.Secret); ok {
			mergeStringData(secret)
		}
		row = codec.Encode(typed)
	}
	row.Revision = revision
	s.db.Table(resource.GroupResource()).Put(row)
	return nil
}

// mergeStringData does what a write would: stringData overrides data, and is never stored.
func mergeStringData(secret *corev1.Secret) {
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
}

// Canonical returns a target with the namespace that its object is stored in: none, for a cluster-scoped kind.
func (s *Server) Canonical(target Target) Target {
	if resource, served := s.Resolve(target.Kind); served {
		target.Namespace = resource.namespaceOf(target)
	}
	return target
}

// Has reports whether an object is stored.
func (s *Server) Has(target Target) bool {
	resource, served := s.Resolve(target.Kind)
	return served && s.db.Table(resource.GroupResource()).Get(resource.keyOf(target)) != nil
}

// Stored returns a built-in object as its versioned Go type, or nil. The caller must not change it.
func (s *Server) Stored(target Target) runtime.Object {
	endpoint := s.builtins.EndpointFor(target.Kind)
	if endpoint == nil {
		return nil
	}
	resource := builtinResource(endpoint)
	row := s.db.Table(resource.GroupResource()).Get(resource.keyOf(target))
	if row == nil {
		return nil
	}
	object, _ := codec.Decode(row, resource.GroupVersion()) // nil on error
	return object
}

// HasQuota reports whether a namespace has a ResourceQuota.
func (s *Server) HasQuota(namespace string) bool {
	return len(s.quotas.In(namespace)) > 0
}

// QuotaCountsUnseen reports whether a namespace's quota was loaded with usage that the stored objects do not account for.
func (s *Server) QuotaCountsUnseen(namespace string) bool {
	return s.quotas.CountsUnseen(namespace)
}

// Drop removes an object with no request, as if it had never been stored.
func (s *Server) Drop(target Target) {
	if resource, served := s.Resolve(target.Kind); served {
		table, key := s.db.Table(resource.GroupResource()), resource.keyOf(target)
		old := table.Get(key)
		table.Delete(key)
		s.quotas.Account(resource.GroupResource(), key.Namespace, old, nil)
		if workload.PodSpecPath(target.Kind.GroupKind()) != nil {
			s.Reserve(s.Canonical(target), nil)
		}
	}
}
