// Package snapshot exports, read-only, the state of a live cluster that verdicts depend on.
package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Options says what to export.
type Options struct {
	Workloads bool
	// Progress is told of each kind that is done.
	Progress func(done, total int)
}

// Snapshot is a cluster's objects, sorted by kind, namespace and name.
type Snapshot struct {
	Header  cluster.Snapshot
	Objects []server.Object
}

type exporter struct {
	Snapshot
	discovery *discovery.DiscoveryClient
	client    dynamic.Interface
}

// Take reads a cluster. A kind that it may not list is marked incomplete; any other failure is an error.
func Take(ctx context.Context, config *rest.Config, options Options) (*Snapshot, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout, config.WarningHandler = -1, requestTimeout, rest.NoWarnings{} // one request is in flight at a time
	e := &exporter{}
	e.Header = cluster.Snapshot{Header: input.Header{APIVersion: input.OwnVersion, Kind: input.SnapshotKind}, Complete: []string{}, Incomplete: map[string]string{}}
	var err error
	if e.discovery, err = discovery.NewDiscoveryClientForConfig(config); err != nil {
		return nil, err
	}
	if e.client, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	version, err := e.discovery.ServerVersion()
	if err != nil {
		return nil, err
	}
	// A managed cluster says "36+".
	e.Header.KubernetesVersion = version.Major + "." + strings.TrimSuffix(cmp.Or(version.EmulationMinor, version.Minor), "+")

	kinds := stateKinds
	if options.Workloads {
		kinds = slices.Concat(kinds, workloadKinds)
	}
	for i, kind := range kinds {
		if err := e.exportAll(ctx, kind); err != nil {
			return nil, err
		}
		options.Progress(i+1, len(kinds))
	}
	if err := e.exportParams(ctx); err != nil {
		return nil, err
	}
	slices.Sort(e.Header.Complete)
	slices.SortFunc(e.Objects, func(a, b server.Object) int {
		return cmp.Or(cmp.Compare(a.GetKind(), b.GetKind()), cmp.Compare(a.GetAPIVersion(), b.GetAPIVersion()),
			cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return &e.Snapshot, nil
}

func (e *exporter) exportAll(ctx context.Context, kind schema.GroupVersionKind) error {
	objects, listed, err := e.list(ctx, kind, "", metav1.ListOptions{})
	if listed {
		e.Objects, e.Header.Complete = append(e.Objects, objects...), append(e.Header.Complete, kind.GroupKind().String())
	}
	return err
}

// list reports false, and notes why, if the list is refused. A kind that is not served has no objects.
func (e *exporter) list(ctx context.Context, kind schema.GroupVersionKind, namespace string, options metav1.ListOptions) (objects []server.Object, listed bool, err error) {
	resource, err := e.resourceOf(kind)
	if resource != nil {
		client := e.client.Resource(kind.GroupVersion().WithResource(resource.Name))
		if !resource.Namespaced {
			namespace = ""
		}
		// If a continue token expires, the pager starts again with one whole list.
		var list runtime.Object
		if list, _, err = pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.Namespace(namespace).List(ctx, options)
		}).List(ctx, options); err == nil {
			err = meta.EachListItem(list, func(item runtime.Object) error {
				objects = append(objects, trimmed(item.(*unstructured.Unstructured)))
				return nil
			})
		}
	}
	switch {
	case apierrors.IsForbidden(err):
		e.Header.Incomplete[kind.GroupKind().String()] = "listing it is forbidden"
		return nil, false, nil
	case err != nil:
		return nil, false, fmt.Errorf("listing %s: %w", kind.GroupKind(), err)
	}
	return objects, true, nil
}

// resourceOf returns nil for a kind that is not served.
func (e *exporter) resourceOf(kind schema.GroupVersionKind) (*metav1.APIResource, error) {
	served, err := e.discovery.ServerResourcesForGroupVersion(kind.GroupVersion().String())
	if err != nil {
		if apierrors.IsNotFound(err) {
			err = nil
		}
		return nil, err
	}
	for _, resource := range served.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			return &resource, nil
		}
	}
	return nil, nil
}
