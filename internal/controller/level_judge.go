package controller

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	psa "k8s.io/pod-security-admission/api"

	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Loosened is the rule pod-security-loosened.
var Loosened = &finding.Rule{
	Name:     "pod-security-loosened",
	Severity: finding.Warning,
	Summary:  "A namespace would enforce a looser Pod Security level.",
	Help:     "Its own labels change, or label sync follows an SCC that one of its accounts may now use.",
	Remedy:   "Take the SCC from the account, or set the label yourself so that you own it.",
}

// Tightened is the rule pod-security-tightened.
var Tightened = &finding.Rule{
	Name:     "pod-security-tightened",
	Severity: finding.Warning,
	Summary:  "A namespace would enforce a level that refuses the Pods of an existing workload.",
	Help:     "The Pods that run now stay, and the next ones are refused.",
	Remedy:   "Mend the workload, or give its account the SCC that it needs.",
}

// levelJudge reports how a change changes Pod Security levels, by its own labels or through label sync.
type levelJudge struct {
	change *Change
	mode   labelsync.Mode
	// inputs holds those that label sync reads, and byRef the stored ones.
	inputs []*outcome.Object
	byRef  map[labelsync.Ref]*outcome.Object
	// prunes is set if the change deletes any such object.
	prunes bool
	// before holds the labels that Namespaces would have had without the change.
	before    map[string]map[string]string
	workloads func() map[string][]Workload
}

// newLevelJudge notes how the Namespaces stand before the change.
func newLevelJudge(change *Change, mode labelsync.Mode) *levelJudge {
	mode = mode.In(namespacesIn(change.Cluster)) // A change that takes a label from the syncer does not change its mode.
	rbac := rbacv1.SchemeGroupVersion
	j := &levelJudge{change: change, mode: mode, byRef: map[labelsync.Ref]*outcome.Object{}, before: map[string]map[string]string{}}
	j.workloads = sync.OnceValue(func() map[string][]Workload { return Workloads(change.Cluster) })
	read := []schema.GroupVersionKind{
		NamespaceKind, ConstraintKind, corev1.SchemeGroupVersion.WithKind("ServiceAccount"),
		rbac.WithKind("Role"), rbac.WithKind("ClusterRole"), rbac.WithKind("RoleBinding"), rbac.WithKind("ClusterRoleBinding"),
	}
	j.inputs, j.prunes = outcome.OfKinds(change.Objects, read...), len(outcome.OfKinds(change.Pruned, read...)) > 0
	if change.IsState || j.prunes { // What is pruned is gone already, and only the stored labels still show it.
		for _, namespace := range namespacesIn(change.Cluster) {
			j.before[namespace.Name] = namespace.Labels
		}
	} else {
		j.eachNamespace(func(namespace *corev1.Namespace, synced *labelsync.Outcome) { j.before[namespace.Name] = synced.Labels })
	}
	return j
}

// eachNamespace visits those that exist with what label sync makes of them: nothing, if there is no SCC or it cannot be told.
func (j *levelJudge) eachNamespace(visit func(*corev1.Namespace, *labelsync.Outcome)) {
	state, err := ReadSyncState(j.change.Cluster, metav1.NamespaceAll)
	j.change.reportUnreadable(err)
	if len(state.Constraints) == 0 && len(outcome.OfKinds(j.inputs, NamespaceKind, ConstraintKind)) == 0 {
		return
	}
	syncer := labelsync.New(j.mode, state)
	for _, namespace := range namespacesIn(j.change.Cluster) {
		if j.change.IsAssumed(server.NamespaceTarget(namespace.Name)) {
			continue
		}
		predicted := &labelsync.Outcome{Labels: namespace.Labels}
		if len(state.Constraints) > 0 {
			// A level that may be too tight would refuse Pods that the real cluster admits.
			if synced := syncer.Predict(namespace); synced.Unseen == "" || j.loosens(namespace, synced) {
				predicted = synced
			} else {
				predicted.Unseen = synced.Unseen
			}
		}
		visit(namespace, predicted)
	}
}

func (j *levelJudge) enforced(namespace string, labels map[string]string) psa.LevelVersion {
	return Enforced(j.change.Options, namespace, labels)
}

func (j *levelJudge) loosens(namespace *corev1.Namespace, predicted *labelsync.Outcome) bool {
	return psa.CompareLevels(j.enforced(namespace.Name, predicted.Labels).Level, j.enforced(namespace.Name, namespace.Labels).Level) < 0
}

func (j *levelJudge) run() {
	for _, e := range j.inputs {
		if e.IsStored() {
			j.byRef[labelsync.Ref{Kind: e.Target.Kind.Kind, Namespace: e.Target.Namespace, Name: e.Target.Name}] = e
		}
	}
	j.eachNamespace(func(namespace *corev1.Namespace, predicted *labelsync.Outcome) {
		WriteNamespace(j.change.Cluster, namespace, predicted)
		after := j.change.Cluster.Stored(server.NamespaceTarget(namespace.Name)).(*corev1.Namespace).Labels
		before, existed := j.before[namespace.Name]
		own := j.byRef[labelsync.Ref{Kind: "Namespace", Name: namespace.Name}]
		cause, at := j.causeOf(own, predicted)
		if cause == nil || own == nil && predicted.Unseen == "" && maps.Equal(before, after) {
			return
		}

		if predicted.OwnersAssumed {
			cause.Result.Assume(finding.Assume("users own the Pod Security labels of Namespace " + namespace.Name))
		}
		if predicted.Unseen != "" && predicted.Level == "" {
			cause.Result.Assume(finding.Assume("label sync keeps the level of Namespace " + namespace.Name + ", which rests on " + predicted.Unseen))
		}
		effect := outcome.Effect{Kind: "Namespace", Name: namespace.Name, Controller: labelsync.Name}
		if effect.Set, effect.Removed = Changes(namespace.Labels, after); len(effect.Set)+len(effect.Removed) > 0 {
			cause.AddEffect(effect)
		}
		if existed && (predicted.Unseen == "" || predicted.Level != "") {
			j.compare(namespace.Name, before, after, predicted, cause, at)
		}
	})
}

// causeOf returns the place in the change that is nearest to deciding a Namespace's level.
func (j *levelJudge) causeOf(own *outcome.Object, predicted *labelsync.Outcome) (*outcome.Object, objpath.Path) {
	if _, synced := predicted.Managed[psa.EnforceLevelLabel]; synced || own == nil {
		chain := predicted.Chain
		if e := j.byRef[chain.Binding]; e != nil {
			return e, objpath.Of("roleRef")
		}
		for _, ref := range []labelsync.Ref{chain.Role, chain.Constraint, chain.Account} {
			if e := j.byRef[ref]; e != nil {
				return e, nil
			}
		}
	}
	if own != nil {
		return own, objpath.Of("metadata", "labels", psa.EnforceLevelLabel)
	}
	if i := slices.IndexFunc(j.inputs, func(e *outcome.Object) bool { return e.Result.Verdict == outcome.Allowed }); i >= 0 {
		return j.inputs[i], nil
	}
	if j.prunes { // A deleted object has no result to carry the effect.
		return j.change.Objects[0], nil
	}
	return nil, nil
}

func (j *levelJudge) compare(namespace string, before, after map[string]string, predicted *labelsync.Outcome, cause *outcome.Object, at objpath.Path) {
	was, now := j.enforced(namespace, before), j.enforced(namespace, after)
	change := fmt.Sprintf("Namespace %s goes from %s to %s", namespace, was.Level, now.Level)
	switch order := psa.CompareLevels(now.Level, was.Level); {
	case order < 0:
		if _, synced := predicted.Managed[psa.EnforceLevelLabel]; synced {
			change += ": " + predicted.Chain.String()
		}
		report(cause, Loosened, at, namespace+" "+string(now.Level), change)
	case order > 0:
		for _, workload := range j.workloads()[namespace] {
			violations := workload.Violations(now)
			if violations == "" || workload.Violations(was) != "" || j.replaces(workload.Target) {
				continue
			}
			report(cause, Tightened, at, workload.String()+": "+violations, fmt.Sprintf("%s, which refuses the Pods of %s %s: %s", change, workload.Kind.Kind, workload.Name, violations))
		}
	}
}

// replaces reports whether the change has a workload of its own there, whose Pods are judged in their turn.
func (j *levelJudge) replaces(workload server.Target) bool {
	return !j.change.IsState && slices.ContainsFunc(j.change.Objects, func(e *outcome.Object) bool {
		return e.Target.Kind == workload.Kind && e.Target.Name == workload.Name && j.change.namespaceOf(e) == workload.Namespace
	})
}
