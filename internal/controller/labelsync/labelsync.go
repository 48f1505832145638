// Package labelsync predicts what OpenShift's Pod Security label syncer writes
// to a Namespace: the level of the loosest SecurityContextConstraints (SCC)
// that any of its ServiceAccounts may use.
package labelsync

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	psa "k8s.io/pod-security-admission/api"
)

const (
	// Name is the controller's, in tests and reports.
	Name = "pod-security-sync"
	// SyncLabel opts a Namespace in with "true", and out with "false".
	SyncLabel = "security.openshift.io/scc.podSecurityLabelSync"
	// LevelAnnotation holds the level, also where users own the labels.
	LevelAnnotation = "security.openshift.io/MinimallySufficientPodSecurityStandard"
)

// Mode says which labels the syncer writes. The zero value leaves that to the state.
type Mode string

// The modes. Advising leaves out the two for enforce.
const (
	Enforcing Mode = "enforcing"
	Advising  Mode = "advising"
)

var allLabels = []string{
	psa.EnforceLevelLabel, psa.EnforceVersionLabel, psa.WarnLevelLabel, psa.WarnVersionLabel, psa.AuditLevelLabel, psa.AuditVersionLabel,
}

// In returns the mode, or for the zero value the one that a cluster's Namespaces show.
// OpenShift ships the syncer advising, so only an enforce label that it owns says otherwise.
func (m Mode) In(namespaces []*corev1.Namespace) Mode {
	switch {
	case m != "":
		return m
	case slices.ContainsFunc(namespaces, isEnforcedBySyncer):
		return Enforcing
	}
	return Advising
}

// Writes reports whether a label is one that the syncer writes in this mode.
func (m Mode) Writes(key string) bool {
	return slices.Contains(allLabels, key) && (m == Enforcing || !strings.HasPrefix(key, psa.EnforceLevelLabel))
}

// Syncer holds a cluster's state. It is safe for concurrent use.
type Syncer struct {
	mode Mode
	*index
}

// New indexes the state.
func New(mode Mode, state State) *Syncer {
	return &Syncer{mode.In(state.Namespaces), newIndex(state)}
}

// Outcome is what the syncer makes of one Namespace.
type Outcome struct {
	// Labels has them all, afterwards.
	Labels map[string]string
	// Level is empty if the syncer stopped before it had one.
	Level psa.Level
	Chain Chain
	// Stopped says why nothing is applied, though something might have been.
	Stopped string
	// Kept names, for each label that the syncer must leave alone, its owner.
	Kept map[string]string
	// Unseen names an account, role or SCC that is not in the state, and could loosen the level.
	Unseen string
	// OwnersAssumed is set if the outcome rests on labels that have no managedFields.
	OwnersAssumed bool

	// TakeOver holds the labels to remove as HistoricalManager and apply as Manager, first.
	TakeOver map[string]string
	// Managed holds the labels that the syncer keeps. If Write is set, they and LevelAnnotation are applied.
	Managed      map[string]string
	Write, Force bool
}

// Wanted is what to apply, if Write is set.
func (o *Outcome) Wanted(namespace string) *corev1apply.NamespaceApplyConfiguration {
	return corev1apply.Namespace(namespace).WithLabels(o.Managed).WithAnnotations(map[string]string{LevelAnnotation: string(o.Level)})
}

// Predict runs the syncer's steps for a Namespace.
func (s *Syncer) Predict(namespace *corev1.Namespace) *Outcome {
	o := &Outcome{Labels: labels.Merge(namespace.Labels, nil), Force: namespace.Labels[SyncLabel] == "true", Kept: map[string]string{}}
	o.Stopped = outOfScope(namespace)
	if o.Stopped != "" {
		return o
	}
	owned := ownersOf(namespace)
	o.OwnersAssumed = len(namespace.ManagedFields) == 0 && len(owned) > 0 && !o.Force
	if !o.Force && !slices.ContainsFunc(allLabels, func(key string) bool {
		_, present := o.Labels[key]
		return !present || !owned[key].hasUser() || owned[key].has(HistoricalManager)
	}) {
		o.Stopped = "users own all six labels"
		return o
	}
	o.takeOver(owned)
	o.Stopped = s.findLevel(namespace, o)
	if o.Stopped == "" {
		s.apply(namespace, owned, o)
	}
	return o
}

func outOfScope(namespace *corev1.Namespace) string {
	switch sync := namespace.Labels[SyncLabel]; {
	case isExempt(namespace.Name):
		return "the namespace is exempt"
	case sync == "false":
		return SyncLabel + " is false"
	case sync != "true" && strings.HasPrefix(namespace.Name, systemPrefix):
		return "the name starts with " + systemPrefix + ", and " + SyncLabel + " is not true"
	case namespace.Status.Phase == corev1.NamespaceTerminating:
		return "the namespace is terminating"
	}
	return ""
}

func (o *Outcome) takeOver(owned map[string]owners) {
	o.TakeOver = map[string]string{}
	for _, key := range allLabels {
		if value, present := o.Labels[key]; present && owned[key].has(HistoricalManager) {
			o.TakeOver[key] = value
			owned[key] = owners{syncer}
		}
	}
}

// findLevel returns the reason to stop, or "".
func (s *Syncer) findLevel(namespace *corev1.Namespace, o *Outcome) string {
	uidRange := namespace.Annotations[securityv1.UIDRangeAnnotation]
	switch {
	case uidRange == "":
		return "the namespace has no annotation " + securityv1.UIDRangeAnnotation
	case len(s.accounts[namespace.Name]) == 0:
		return "the namespace has no ServiceAccount"
	}
	found, chain, unseen := s.loosest(namespace.Name, uidRange)
	switch {
	case found.level == psa.LevelPrivileged: // the search ends there, so a retry gets past any error
		unseen = ""
	case found.err != nil:
		return found.err.Error()
	case found.level == "":
		return "no ServiceAccount of the namespace may use an SCC"
	}
	o.Level, o.Chain, o.Unseen = found.level, chain, unseen
	return ""
}

func (s *Syncer) apply(namespace *corev1.Namespace, owned map[string]owners, o *Outcome) {
	o.Managed = map[string]string{}
	var differing []string
	for _, key := range allLabels {
		want := string(o.Level)
		if strings.HasSuffix(key, "-version") {
			want = psa.VersionLatest
		}
		switch {
		case !s.mode.Writes(key):
		case !o.Force && owned[key].hasUser():
			o.Kept[key] = owned[key].rival()
		default:
			o.Managed[key] = want
			if o.Labels[key] != want {
				differing = append(differing, key)
			}
		}
	}
	if namespace.Annotations[LevelAnnotation] != string(o.Level) {
		differing = append(differing, LevelAnnotation)
	}
	for _, key := range differing {
		if rival := owned[key].rival(); rival != "" && !o.Force {
			o.Managed, o.Stopped = nil, fmt.Sprintf("its write conflicts with %s, which owns %s", rival, key)
			return
		}
	}
	o.Write = len(differing) > 0
	if !o.Write {
		return
	}
	for _, key := range allLabels {
		if slices.Equal(owned[key], owners{syncer}) {
			delete(o.Labels, key) // an apply drops what it leaves out
		}
	}
	maps.Copy(o.Labels, o.Managed)
}
