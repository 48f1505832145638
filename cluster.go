// Package kubeverdict gives the Kubernetes API server's own verdict on a request,
// with no cluster: authorization, defaulting, validation, admission and field
// ownership, in memory and in milliseconds. It is meant for `go test`.
//
// It links the API server's code, whose version and feature gates are global.
// So all the Clusters of a process model one release, and making the first
// silences klog and sets k8s.io/apiserver's default feature gate.
package kubeverdict

import (
	"os"
	"sync"

	"github.com/kubeverdict/kubeverdict/internal/access"
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Options describes a cluster. The zero value is a new kubeadm cluster of the newest release.
type Options struct {
	// KubernetesVersion is "1.NN". If it is empty, a snapshot among the Paths decides.
	KubernetesVersion string
	// Paths names files and folders of objects that exist already: CRDs, RBAC,
	// policies, SelectorGrants. They are defaulted, but not judged. Kustomizations and charts are not built.
	Paths []string
}

// Cluster is an API server and what it has stored. Nothing in it is assumed:
// a Namespace that was not loaded or created does not exist. It is safe for concurrent use.
type Cluster struct {
	mu    sync.Mutex
	state *cluster.Cluster
}

// NewCluster needs no network and starts nothing that must be stopped.
func NewCluster(options Options) (*Cluster, error) {
	items, err := input.ReadState(options.Paths, os.Stdin)
	if err != nil {
		return nil, err
	}
	loaded, err := cluster.New(server.Options{Version: options.KubernetesVersion}, items)
	if err != nil {
		return nil, err
	}
	return &Cluster{state: loaded}, nil
}

// User is who makes a request. The zero value is an administrator.
// As in impersonation, system:authenticated is added, and a service account's own groups when none are given.
type User struct {
	Name   string
	Groups []string
	Extra  map[string][]string
}

// Access is a question for the authorizers, in the terms of `kubectl auth can-i`.
type Access struct {
	User User
	Verb string
	// Resource is TYPE or TYPE/NAME, by any of kubectl's names for the type.
	Resource    string
	Subresource string
	// Namespace is empty for all namespaces.
	Namespace string

	FieldSelector, LabelSelector string
}

// Can reports whether a user is authorized, and names the binding, grant or node
// relationship that decides. The error is for a selector that does not parse.
func (c *Cluster) Can(a Access) (allowed bool, reason string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	decision, err := access.CanI(c.state, access.Question{
		User: server.Identity(a.User), Verb: a.Verb, Resource: a.Resource, Subresource: a.Subresource,
		Namespace: a.Namespace, AllNamespaces: a.Namespace == "", FieldSelector: a.FieldSelector, LabelSelector: a.LabelSelector,
	})
	if err != nil {
		return false, "", err
	}
	return decision.Allowed, decision.Reason, nil
}
