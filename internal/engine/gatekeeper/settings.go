package gatekeeper

import (
	"slices"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/wildcard"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// config is the kind Config. Only an object named configName counts.
type config struct {
	Spec struct {
		Sync struct {
			SyncOnly []metav1.GroupVersionKind `json:"syncOnly"`
		} `json:"sync"`
		Match      []exclusion    `json:"match"`
		Validation map[string]any `json:"validation"`
		Readiness  map[string]any `json:"readiness"`
	} `json:"spec"`
}

const configName = "config"

// exclusion takes namespaces out of some of Gatekeeper's processes.
type exclusion struct {
	Processes          []string            `json:"processes"`
	ExcludedNamespaces []wildcard.Wildcard `json:"excludedNamespaces"`
}

// The processes that bear on admission.
const (
	validationProcess = "webhook"
	mutationProcess   = "mutation-webhook"
	syncProcess       = "sync"
)

// syncSet is the kind SyncSet.
type syncSet struct {
	Spec struct {
		GVKs []metav1.GroupVersionKind `json:"gvks"`
	} `json:"spec"`
}

// settings is what the Config and the SyncSets say together.
type settings struct {
	exclusions []exclusion
	// synced holds the kinds that are in data.inventory.
	synced []schema.GroupVersionKind
	// knowsSync is false if the state says nothing of them, and the cluster may.
	knowsSync bool
}

func (p *plugin) settings() *settings {
	return p.latestSettings.Get(p.cluster.Stamp(configKind, syncSetKind), func() *settings {
		s := &settings{knowsSync: p.cluster.HoldsAll(configKind)}
		for _, object := range slices.Concat(p.cluster.Objects(configKind, ""), p.cluster.Objects(syncSetKind, "")) {
			s.add(object)
		}
		return s
	})
}

// add takes in a Config or a SyncSet, and passes over any other object.
func (s *settings) add(object server.Object) {
	switch object.GroupVersionKind().GroupKind() {
	case configKind:
		var c config
		if object.GetName() == configName && review.Decode(object, &c) == nil {
			s.exclusions = append(s.exclusions, c.Spec.Match...)
			s.sync(c.Spec.Sync.SyncOnly)
		}
	case syncSetKind:
		var set syncSet
		if review.Decode(object, &set) == nil {
			s.sync(set.Spec.GVKs)
		}
	}
}

func groupKinds(kinds []schema.GroupVersionKind) []schema.GroupKind {
	var unversioned []schema.GroupKind
	for _, kind := range kinds {
		unversioned = append(unversioned, kind.GroupKind())
	}
	return unversioned
}

func (s *settings) sync(kinds []metav1.GroupVersionKind) {
	s.knowsSync = true
	for _, kind := range kinds {
		s.synced = append(s.synced, schema.GroupVersionKind(kind))
	}
}

// excludes reports whether a process passes over an object in a namespace. A Namespace is taken to be in itself.
func (s *settings) excludes(process string, object server.Object, namespace string) bool {
	if match.IsNamespace(object) {
		namespace = object.GetName()
	}
	return slices.ContainsFunc(s.exclusions, func(e exclusion) bool {
		return (slices.Contains(e.Processes, process) || slices.Contains(e.Processes, match.Wildcard)) &&
			slices.ContainsFunc(e.ExcludedNamespaces, func(pattern wildcard.Wildcard) bool { return pattern.Matches(namespace) })
	})
}
