package controller

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// workloads stands for the controllers of Deployments, Jobs and the other kinds that make Pods.
type workloads struct{}

func (workloads) Name() string { return "workloads" }

func (workloads) Kinds() []schema.GroupVersionKind { return nil }

func (workloads) Rules() []*finding.Rule { return []*finding.Rule{PodsRefused, PodsUnknown} }

func (workloads) ReadsOwnersOf(*server.Server, []server.Object) []schema.GroupKind { return nil }

// Settle does nothing, since Pods are only made of the workloads of a change.
func (workloads) Settle(*server.Server) error { return nil }

func (workloads) Watch(change *Change) Watcher {
	if change.IsBase || change.IsState {
		return Watcher{}
	}
	return Watcher{Stored: func(o *outcome.Object, response *server.Response) { judgePods(change, o, response) }}
}
