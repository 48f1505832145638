package controller

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// labelSync is OpenShift's Pod Security label syncer.
type labelSync struct {
	mode labelsync.Mode
}

func (labelSync) Name() string { return labelsync.Name }

func (labelSync) Kinds() []schema.GroupVersionKind { return []schema.GroupVersionKind{ConstraintKind} }

func (labelSync) Rules() []*finding.Rule { return []*finding.Rule{Loosened, Tightened} }

func (labelSync) ReadsOwnersOf(cluster *server.Server, others []server.Object) []schema.GroupKind {
	isConstraint := func(object server.Object) bool { return object.GetKind() == ConstraintKind.Kind }
	if slices.ContainsFunc(others, isConstraint) || len(cluster.CustomObjects(ConstraintKind)) > 0 {
		return []schema.GroupKind{NamespaceKind.GroupKind()}
	}
	return nil
}

func (c labelSync) Settle(cluster *server.Server) error {
	state, err := ReadSyncState(cluster)
	if err != nil {
		return err
	}
	syncer := labelsync.New(c.mode, state)
	for _, namespace := range server.All[*corev1.Namespace](cluster, NamespaceKind) {
		WriteNamespace(cluster, namespace, syncer.Predict(namespace))
	}
	return nil
}

func (c labelSync) Watch(change *Change) Watcher {
	hasConstraints := func() bool { return len(change.Cluster.CustomObjects(ConstraintKind)) > 0 }
	j := newLevelJudge(change, c.mode)
	switch {
	case change.IsBase:
		return Watcher{BeforeWorkloads: func() {
			if hasConstraints() {
				_ = c.Settle(change.Cluster) // An error comes up again for the current manifests, where it has a place.
			}
		}}
	case change.IsState && !hasConstraints():
		return Watcher{}
	case change.IsState:
		for _, namespace := range server.All[*corev1.Namespace](change.Cluster, NamespaceKind) {
			j.before[namespace.Name] = namespace.Labels
		}
	default:
		j.eachNamespace(func(namespace *corev1.Namespace, synced *labelsync.Outcome) { j.before[namespace.Name] = synced.Labels })
	}
	return Watcher{BeforeWorkloads: j.run}
}
