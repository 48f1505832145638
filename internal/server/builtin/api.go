// Package builtin serves the built-in resources with upstream's registries and
// handlers. An API group is built when it is first asked for.
package builtin

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	genericapiserver "k8s.io/apiserver/pkg/server"
	serverstorage "k8s.io/apiserver/pkg/server/storage"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/informer"
	"github.com/kubeverdict/kubeverdict/internal/server/release"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

// Config is what the registries depend on.
type Config struct {
	DB           *store.DB
	Informers    *informer.Factory
	Authorizer   authorizer.Authorizer
	RuleResolver authorizer.RuleResolver
	// Client and Discovery lead back to the server that holds this API.
	Client    kubernetes.Interface
	Discovery discovery.DiscoveryInterface
	// ServiceRanges holds a range for each IP family, the primary first; none means ServiceRange.
	ServiceRanges []*net.IPNet
	// RuntimeConfig is kube-apiserver's flag.
	RuntimeConfig map[string]string
}

// API is the set of built-in endpoints.
type API struct {
	Config

	equivalents runtime.EquivalentResourceRegistry
	enabled     *serverstorage.ResourceConfig
	groups      map[string]func() ([]*Endpoint, error)
}

// New returns an API with nothing built yet, but the groups that RuntimeConfig names. It fails only for that setting.
func New(config Config) (*API, error) {
	enabled, err := enabledVersions(config.RuntimeConfig)
	if err != nil {
		return nil, err
	}
	api := &API{Config: config, enabled: enabled, equivalents: newEquivalents(), groups: map[string]func() ([]*Endpoint, error){}}
	for _, provider := range api.providers() {
		if enabled.AnyResourceForGroupEnabled(provider.GroupName()) {
			api.groups[provider.GroupName()] = sync.OnceValues(func() ([]*Endpoint, error) { return api.install(provider) })
		}
	}
	for _, group := range api.Groups() {
		if api.isConfigured(group) {
			if _, err := api.groups[group](); err != nil {
				return nil, err
			}
		}
	}
	return api, nil
}

func (api *API) isConfigured(group string) bool {
	for key := range api.RuntimeConfig {
		if strings.HasPrefix(key, group+"/") {
			return true
		}
	}
	return false
}

// Groups returns the names of the built-in API groups, sorted.
func (api *API) Groups() []string {
	return slices.Sorted(maps.Keys(api.groups))
}

// Endpoints returns the resources and subresources that a group serves, preferred version first.
func (api *API) Endpoints(group string) []*Endpoint {
	build, ok := api.groups[group]
	if !ok {
		return nil
	}
	endpoints, err := build()
	if err != nil {
		panic(fmt.Errorf("building API group %q: %w", group, err)) // New has built each group that a setting can break
	}
	return endpoints
}

// Endpoint returns what serves a resource or subresource, or nil.
func (api *API) Endpoint(resource schema.GroupVersionResource, subresource string) *Endpoint {
	for _, endpoint := range api.Endpoints(resource.Group) {
		if endpoint.Resource == resource && endpoint.Subresource == subresource {
			return endpoint
		}
	}
	return nil
}

// EndpointFor returns the resource that holds a kind, or nil.
func (api *API) EndpointFor(kind schema.GroupVersionKind) *Endpoint {
	for _, endpoint := range api.Endpoints(kind.Group) {
		if endpoint.Kind == kind && endpoint.Subresource == "" {
			return endpoint
		}
	}
	return nil
}

func (api *API) install(provider provider) ([]*Endpoint, error) {
	group := provider.GroupName()
	info, err := provider.NewRESTStorage(api.enabled, restOptions{api.DB})
	if err != nil {
		return nil, err
	}
	lifecycle, err := genericapiserver.NewResourceExpirationEvaluatorFromOptions(genericapiserver.ResourceExpirationEvaluatorOptions{
		CurrentVersion: release.Effective().EmulationVersion(),
	})
	if err != nil {
		return nil, err
	}
	scheme, _ := codec.SchemeFor(group)
	if err := lifecycle.RemoveUnavailableKinds(group, scheme, info.VersionedResourcesStorageMap, api.enabled); err != nil {
		return nil, err
	}

	var endpoints []*Endpoint
	for _, version := range scheme.PrioritizedVersionsForGroup(group) {
		storages := info.VersionedResourcesStorageMap[version.Version]
		for _, path := range slices.Sorted(maps.Keys(storages)) {
			resource, subresource, _ := strings.Cut(path, "/")
			if !api.enabled.ResourceEnabled(version.WithResource(resource)) { // the providers of our own do not ask
				continue
			}
			endpoint, err := api.newEndpoint(version.WithResource(resource), subresource, storages[path], storages[resource])
			if err != nil {
				return nil, err
			}
			if resource != "events" {
				api.equivalents.RegisterKindFor(endpoint.Resource, subresource, endpoint.Kind)
			}
			endpoints = append(endpoints, endpoint)
		}
	}
	return endpoints, nil
}

// newEquivalents starts with the one resource that two groups serve, so that
// `matchPolicy: Equivalent` does not depend on which group was built first.
func newEquivalents() runtime.EquivalentResourceRegistry {
	registry := runtime.NewEquivalentResourceRegistryWithIdentity(func(resource schema.GroupResource) string {
		if resource.Resource == "events" {
			return "events"
		}
		return ""
	})
	for _, version := range []schema.GroupVersion{{Version: "v1"}, {Group: "events.k8s.io", Version: "v1"}} {
		registry.RegisterKindFor(version.WithResource("events"), "", version.WithKind("Event"))
	}
	return registry
}
