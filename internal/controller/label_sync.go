package controller

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

type labelSync struct {
	mode labelsync.Mode
}

var _ OwnerReader = labelSync{}

// LabelSync returns OpenShift's Pod Security label syncer.
func LabelSync(settings Settings) Labeler {
	return labelSync{settings.PodSecuritySync}
}

func (labelSync) Name() string { return labelsync.Name }

func (labelSync) Kinds() []schema.GroupVersionKind { return []schema.GroupVersionKind{ConstraintKind} }

func (labelSync) Rules() []*finding.Rule { return []*finding.Rule{Loosened, Tightened} }

func (labelSync) ReadsOwnersOf(cluster *server.Server, others []server.Object) []schema.GroupKind {
	isConstraint := func(object server.Object) bool { return object.GetKind() == ConstraintKind.Kind }
	if slices.ContainsFunc(others, isConstraint) || hasConstraints(cluster) {
		return []schema.GroupKind{NamespaceKind.GroupKind()}
	}
	return nil
}

func hasConstraints(cluster *server.Server) bool {
	return len(cluster.CustomObjects(ConstraintKind)) > 0
}

func (c labelSync) Settle(cluster *server.Server) error {
	state, unreadable := ReadSyncState(cluster, metav1.NamespaceAll)
	syncer := labelsync.New(c.mode, state)
	for _, namespace := range namespacesIn(cluster) {
		WriteNamespace(cluster, namespace, syncer.Predict(namespace))
	}
	return unreadable
}

func namespacesIn(cluster *server.Server) []*corev1.Namespace {
	return server.All[*corev1.Namespace](cluster, NamespaceKind)
}

func (c labelSync) Watch(change *Change) Watcher {
	if change.IsBase {
		return Watcher{BeforeWorkloads: func() {
			if hasConstraints(change.Cluster) {
				change.reportUnreadable(c.Settle(change.Cluster))
			}
		}}
	}
	if change.IsState && !hasConstraints(change.Cluster) {
		return Watcher{}
	}
	return Watcher{BeforeWorkloads: newLevelJudge(change, c.mode).run}
}
