package server

import (
	"cmp"
	"fmt"
	"net/http"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/informers"

	"github.com/kubeverdict/kubeverdict/internal/server/builtin"
	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/crd"
	"github.com/kubeverdict/kubeverdict/internal/server/informer"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

// Resource is where objects of a kind are served.
type Resource struct {
	schema.GroupVersionResource
	Kind       schema.GroupVersionKind
	Namespaced bool
	Custom     bool
	// FromEngine is set if an engine serves the kind only because the cluster has no CRD for it.
	FromEngine bool
	// Aliases holds its singular and short names.
	Aliases []string
}

func (r Resource) namespaceOf(target Target) string {
	if !r.Namespaced {
		return ""
	}
	return cmp.Or(target.Namespace, metav1.NamespaceDefault)
}

func (r Resource) scope() meta.RESTScope {
	if r.Namespaced {
		return meta.RESTScopeNamespace
	}
	return meta.RESTScopeRoot
}

func (r Resource) keyOf(target Target) store.Key {
	return store.Key{Namespace: r.namespaceOf(target), Name: target.Name}
}

// Resolve returns the resource of a kind, and whether the kind is served.
func (s *Server) Resolve(kind schema.GroupVersionKind) (Resource, bool) {
	if endpoint := s.builtins.EndpointFor(kind); endpoint != nil {
		return builtinResource(endpoint), true
	}
	definition := s.crds.For(kind.GroupKind())
	if definition == nil || !crd.IsEstablished(definition) || !apihelpers.HasServedCRDVersion(definition, kind.Version) {
		return Resource{}, false
	}
	resource := customResource(definition, kind.Version)
	resource.FromEngine = definition.ResourceVersion == "" // every stored object has one
	return resource, true
}

// NotServed is what a client says of a kind that discovery does not list.
func NotServed(kind schema.GroupVersionKind) *Response {
	return Refusal(http.StatusNotFound, metav1.StatusReasonNotFound, fmt.Sprintf("no matches for kind %q in version %q", kind.Kind, kind.GroupVersion()))
}

// Resources returns everything that is served, in every version, built-in groups first.
func (s *Server) Resources() []Resource {
	var resources []Resource
	for _, group := range s.builtins.Groups() {
		for _, endpoint := range s.builtins.Endpoints(group) {
			if endpoint.Subresource == "" {
				resources = append(resources, builtinResource(endpoint))
			}
		}
	}
	return append(resources, s.customResources()...)
}

func (s *Server) customResources() []Resource {
	var resources []Resource
	for _, definition := range s.crds.All() {
		for _, version := range definition.Spec.Versions {
			if version.Served && crd.IsEstablished(definition) {
				resources = append(resources, customResource(definition, version.Name))
			}
		}
	}
	return append(resources, s.engineResources()...)
}

// APIVersions lists what is served, as Helm's .Capabilities does: each group/version, and each with its kinds.
// A built-in subresource's kind is under its resource's version: "apps/v1/Scale".
func (s *Server) APIVersions() []string {
	served := sets.New[string]()
	add := func(version schema.GroupVersion, kind string) {
		served.Insert(version.String(), version.String()+"/"+kind)
	}
	for _, group := range s.builtins.Groups() {
		for _, endpoint := range s.builtins.Endpoints(group) {
			add(endpoint.Resource.GroupVersion(), endpoint.Kind.Kind)
		}
	}
	for _, resource := range s.customResources() {
		add(resource.GroupVersion(), resource.Kind.Kind)
	}
	return sets.List(served)
}

// Subresources returns the names of a built-in resource's subresources.
func (s *Server) Subresources(resource Resource) []string {
	var names []string
	for _, endpoint := range s.builtins.Endpoints(resource.Group) {
		if endpoint.Resource == resource.GroupVersionResource && endpoint.Subresource != "" {
			names = append(names, endpoint.Subresource)
		}
	}
	return names
}

func builtinResource(endpoint *builtin.Endpoint) Resource {
	return Resource{GroupVersionResource: endpoint.Resource, Kind: endpoint.Kind, Namespaced: endpoint.Namespaced, Aliases: endpoint.Aliases}
}

func customResource(definition *crd.Definition, version string) Resource {
	groupVersion := schema.GroupVersion{Group: definition.Spec.Group, Version: version}
	return Resource{
		GroupVersionResource: groupVersion.WithResource(definition.Spec.Names.Plural),
		Kind:                 groupVersion.WithKind(definition.Spec.Names.Kind),
		Namespaced:           definition.Spec.Scope == apiextensionsv1.NamespaceScoped,
		Custom:               true,
		Aliases:              append([]string{definition.Spec.Names.Singular}, definition.Spec.Names.ShortNames...),
	}
}

// Types returns the schema that server-side apply uses for a kind; nil if there is none.
func (s *Server) Types(kind schema.GroupVersionKind) managedfields.TypeConverter {
	if scheme, _ := codec.SchemeFor(kind.Group); scheme.Recognizes(kind) {
		return s.builtins.Types()
	}
	if definition := s.crds.For(kind.GroupKind()); definition != nil {
		if types, err := s.crds.Types(definition, kind.Version); err == nil {
			return types
		}
	}
	return nil
}

// params gives a policy the objects of its paramKind.
func (s *Server) params(kind schema.GroupVersionKind) (informers.GenericInformer, meta.RESTScope) {
	resource, served := s.Resolve(kind)
	if !served {
		return nil, nil
	}
	if !resource.Custom {
		return s.informers.ForKind(kind), resource.scope()
	}
	// Read through the handler, which defaults, prunes and converts.
	return informer.New(s.db, resource.GroupResource(), func(row *store.Row) (runtime.Object, error) {
		response := s.Do(Request{Verb: Get, Target: Target{Kind: kind, Namespace: row.Namespace, Name: row.Name}})
		if !response.Allowed() {
			return nil, apierrors.FromObject(response.Status)
		}
		return runtime.Decode(unstructured.UnstructuredJSONScheme, response.Body)
	}), resource.scope()
}

// loopbackDiscovery answers the one question that the policy registries ask of discovery.
type loopbackDiscovery struct {
	discovery.DiscoveryInterface
	server *Server
}

func (d loopbackDiscovery) ServerResourcesForGroupVersion(groupVersion string) (*metav1.APIResourceList, error) {
	list := &metav1.APIResourceList{GroupVersion: groupVersion}
	for _, resource := range d.server.Resources() {
		if resource.GroupVersion().String() == groupVersion {
			list.APIResources = append(list.APIResources, metav1.APIResource{Name: resource.Resource, Kind: resource.Kind.Kind, Namespaced: resource.Namespaced})
		}
	}
	return list, nil
}

// restMapper answers the one question that admission asks of a mapper.
type restMapper struct {
	meta.RESTMapper
	server *Server
}

func (m restMapper) RESTMappings(kind schema.GroupKind, versions ...string) ([]*meta.RESTMapping, error) {
	var mappings []*meta.RESTMapping
	for _, version := range versions {
		if resource, served := m.server.Resolve(kind.WithVersion(version)); served {
			mappings = append(mappings, &meta.RESTMapping{Resource: resource.GroupVersionResource, GroupVersionKind: resource.Kind, Scope: resource.scope()})
		}
	}
	if len(mappings) == 0 {
		return nil, &meta.NoKindMatchError{GroupKind: kind, SearchedVersions: versions}
	}
	return mappings, nil
}
