package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	psa "k8s.io/pod-security-admission/api"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// levelJudge reports how a unit changes Pod Security levels, by its own labels or through label sync.
type levelJudge struct {
	*applier
	all []*entry
	// inputs holds those that label sync reads, and byRef the stored ones.
	inputs []*entry
	byRef  map[labelsync.Ref]*entry
	// before holds the labels that Namespaces would have had without the unit.
	before    map[string]map[string]string
	workloads func() map[string][]controller.Workload
}

func (a *applier) newLevelJudge(entries []*entry) *levelJudge {
	rbac := rbacv1.SchemeGroupVersion
	j := &levelJudge{applier: a, all: entries, byRef: map[labelsync.Ref]*entry{}, before: map[string]map[string]string{}}
	j.workloads = sync.OnceValue(func() map[string][]controller.Workload { return controller.Workloads(a.cluster) })
	j.inputs = ofKinds(entries, controller.NamespaceKind, controller.ConstraintKind, corev1.SchemeGroupVersion.WithKind("ServiceAccount"),
		rbac.WithKind("Role"), rbac.WithKind("ClusterRole"), rbac.WithKind("RoleBinding"), rbac.WithKind("ClusterRoleBinding"))
	return j
}

func (a *applier) watchNamespaces(entries []*entry) (run func()) {
	j := a.newLevelJudge(entries)
	j.eachNamespace(func(namespace *corev1.Namespace, outcome *labelsync.Outcome) {
		j.before[namespace.Name] = outcome.Labels
	})
	return j.run
}

// eachNamespace visits those that exist with what label sync makes of them: nothing, if there is no SCC or it cannot be told.
func (j *levelJudge) eachNamespace(visit func(*corev1.Namespace, *labelsync.Outcome)) {
	state, _ := controller.ReadSyncState(j.cluster) // state that does not decode is not judged, and the syncer could not read it either
	if len(state.Constraints) == 0 && len(ofKinds(j.inputs, controller.NamespaceKind, controller.ConstraintKind)) == 0 {
		return
	}
	syncer := labelsync.New(j.Controllers.PodSecuritySync, state)
	for _, namespace := range server.All[*corev1.Namespace](j.cluster, controller.NamespaceKind) {
		if j.assumed[namespaceTarget(namespace.Name)] {
			continue
		}
		outcome := &labelsync.Outcome{Labels: namespace.Labels}
		if len(state.Constraints) > 0 {
			// A level that may be too tight would refuse Pods that the real cluster admits.
			if synced := syncer.Predict(namespace); synced.Unseen == "" || j.loosens(namespace, synced) {
				outcome = synced
			} else {
				outcome.Unseen = synced.Unseen
			}
		}
		visit(namespace, outcome)
	}
}

func (j *levelJudge) enforced(namespace string, labels map[string]string) psa.LevelVersion {
	return controller.Enforced(j.Cluster, namespace, labels)
}

func (j *levelJudge) loosens(namespace *corev1.Namespace, outcome *labelsync.Outcome) bool {
	return psa.CompareLevels(j.enforced(namespace.Name, outcome.Labels).Level, j.enforced(namespace.Name, namespace.Labels).Level) < 0
}

func (j *levelJudge) run() {
	for _, e := range j.inputs {
		if e.result.Verdict == Allowed && !e.dryRun {
			j.byRef[labelsync.Ref{Kind: e.target.Kind.Kind, Namespace: e.target.Namespace, Name: e.target.Name}] = e
		}
	}
	j.eachNamespace(func(namespace *corev1.Namespace, outcome *labelsync.Outcome) {
		controller.WriteNamespace(j.cluster, namespace, outcome)
		after := j.cluster.Stored(namespaceTarget(namespace.Name)).(*corev1.Namespace).Labels
		before, existed := j.before[namespace.Name]
		own := j.byRef[labelsync.Ref{Kind: "Namespace", Name: namespace.Name}]
		cause, at := j.causeOf(own, outcome)
		if cause == nil || own == nil && outcome.Unseen == "" && maps.Equal(before, after) {
			return
		}

		if outcome.OwnersAssumed {
			cause.result.Assumptions = append(cause.result.Assumptions, "users own the Pod Security labels of Namespace "+namespace.Name)
		}
		if outcome.Unseen != "" && outcome.Level == "" {
			cause.result.Assumptions = append(cause.result.Assumptions, "label sync keeps the level of Namespace "+namespace.Name+", which rests on "+outcome.Unseen)
		}
		effect := Effect{Kind: "Namespace", Name: namespace.Name, Controller: labelsync.Name}
		if effect.Set, effect.Removed = controller.Changes(namespace.Labels, after); len(effect.Set)+len(effect.Removed) > 0 {
			cause.addEffect(effect)
		}
		if existed && (outcome.Unseen == "" || outcome.Level != "") {
			j.compare(namespace.Name, before, after, outcome, cause, at)
		}
	})
}

// causeOf returns the place in the unit that is nearest to deciding a Namespace's level.
func (j *levelJudge) causeOf(own *entry, outcome *labelsync.Outcome) (*entry, objpath.Path) {
	if _, synced := outcome.Managed[psa.EnforceLevelLabel]; synced || own == nil {
		chain := outcome.Chain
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
	if i := slices.IndexFunc(j.inputs, func(e *entry) bool { return e.result.Verdict == Allowed }); i >= 0 {
		return j.inputs[i], nil
	}
	return nil, nil
}

func (j *levelJudge) compare(namespace string, before, after map[string]string, outcome *labelsync.Outcome, cause *entry, at objpath.Path) {
	was, now := j.enforced(namespace, before), j.enforced(namespace, after)
	change := fmt.Sprintf("Namespace %s goes from %s to %s", namespace, was.Level, now.Level)
	switch order := psa.CompareLevels(now.Level, was.Level); {
	case order < 0:
		if _, synced := outcome.Managed[psa.EnforceLevelLabel]; synced {
			change += ": " + outcome.Chain.String()
		}
		cause.addFinding(ruleLoosened, finding.Warning, at, change)
	case order > 0:
		for _, workload := range j.workloads()[namespace] {
			violations := workload.Violations(now)
			if violations == "" || workload.Violations(was) != "" || j.replaces(workload.Target) {
				continue
			}
			cause.addFinding(ruleTightened, finding.Warning, at, fmt.Sprintf("%s, which refuses the Pods of %s %s: %s", change, workload.Kind.Kind, workload.Name, violations))
		}
	}
}

// replaces reports whether the unit has a workload of its own there, whose Pods are judged in their turn.
func (j *levelJudge) replaces(workload server.Target) bool {
	return slices.ContainsFunc(j.all, func(e *entry) bool {
		return e.target.Kind == workload.Kind && e.target.Name == workload.Name &&
			cmp.Or(e.target.Namespace, j.Namespace, corev1.NamespaceDefault) == workload.Namespace
	})
}
