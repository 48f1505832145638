package snapshot

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"

	"github.com/kubeverdict/kubeverdict/internal/server"
)

// list reports false, and notes why, if the kind cannot be listed. A kind that is not served has no objects.
// An empty version stands for the one that the cluster prefers.
func (e *exporter) list(ctx context.Context, kind schema.GroupVersionKind, namespace string, options metav1.ListOptions) (objects []server.Object, listed bool, err error) {
	resource, err := e.find(kind)
	switch {
	case err != nil:
		return nil, false, e.leaveOut(kind.GroupKind(), err)
	case resource == nil:
		return nil, true, nil
	case kind.Version != "" && resource.Version != kind.Version && server.IsBuiltinGroup(kind.Group):
		// Its objects could be loaded only with the cluster's own flags, which no client can read.
		e.Header.Incomplete[kind.GroupKind().String()] = "the cluster serves it only in " + resource.Version
		return nil, false, nil
	case !resource.Namespaced:
		namespace = ""
	}
	client := e.client.Resource(schema.GroupVersionResource{Group: kind.Group, Version: resource.Version, Resource: resource.Name}).Namespace(namespace)
	// If a continue token expires, the pager starts again with one whole list.
	list, _, err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	}).List(ctx, options)
	if err != nil {
		return nil, false, e.leaveOut(kind.GroupKind(), err)
	}
	e.answered = true
	err = meta.EachListItem(list, func(item runtime.Object) error {
		objects = append(objects, trimmed(item.(*unstructured.Unstructured)))
		return nil
	})
	return objects, err == nil, err
}

// leaveOut marks a kind as incomplete if the failure is that of its own API. It returns a failure of the whole cluster.
func (e *exporter) leaveOut(kind schema.GroupKind, failure error) error {
	_, isAnswer := errors.AsType[*apierrors.StatusError](failure)
	network, isNetwork := errors.AsType[net.Error](failure)
	switch {
	case apierrors.IsForbidden(failure):
		e.Header.Incomplete[kind.String()], e.answered = "listing it is forbidden", true
	case e.answered && (isAnswer && !apierrors.IsUnauthorized(failure) || isNetwork && network.Timeout()):
		e.Header.Incomplete[kind.String()] = "its API is unavailable: " + failure.Error()
	default:
		return fmt.Errorf("listing %s: %w", kind, failure)
	}
	return nil
}

// find returns the resource of a kind, in its own version if it can, and else in another; nil if none serves it.
func (e *exporter) find(kind schema.GroupVersionKind) (*metav1.APIResource, error) {
	for _, version := range append(strings.Fields(kind.Version), e.versions[kind.Group]...) {
		served, err := e.resourcesOf(schema.GroupVersion{Group: kind.Group, Version: version})
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(served, func(resource metav1.APIResource) bool { return resource.Kind == kind.Kind }); i >= 0 {
			return &served[i], nil
		}
	}
	return nil, nil
}

// discovered is the answer for one version of a group. A failure is kept too, since it may have taken minutes.
type discovered struct {
	resources []metav1.APIResource
	err       error
}

// resourcesOf leaves out subresources.
func (e *exporter) resourcesOf(version schema.GroupVersion) ([]metav1.APIResource, error) {
	if known, ok := e.discovered[version]; ok {
		return known.resources, known.err
	}
	var found discovered
	switch list, err := e.discovery.ServerResourcesForGroupVersion(version.String()); {
	case apierrors.IsNotFound(err):
	case err != nil:
		found.err = err
	default:
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") {
				resource.Version = version.Version
				found.resources = append(found.resources, resource)
			}
		}
	}
	e.discovered[version] = found
	return found.resources, found.err
}

// discoverGroups reads the versions of every group, the preferred one first.
func (e *exporter) discoverGroups() error {
	e.discovery.UseLegacyDiscovery = true // the newer form leaves out a group that is unavailable
	groups, err := e.discovery.ServerGroups()
	if err != nil {
		return fmt.Errorf("listing the API groups: %w", err)
	}
	for _, group := range groups.Groups {
		for _, version := range group.Versions {
			e.versions[group.Name] = append(e.versions[group.Name], version.Version)
		}
	}
	return nil
}
