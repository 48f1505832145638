package gatekeeper

import (
	"slices"

	configapi "github.com/open-policy-agent/gatekeeper/v3/apis/config/v1alpha1"
	syncsetapi "github.com/open-policy-agent/gatekeeper/v3/apis/syncset/v1alpha1"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/wildcard"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// configName is that of the only Config that counts.
const configName = "config"

// The processes that bear on admission.
const (
	validationProcess = "webhook"
	mutationProcess   = "mutation-webhook"
	syncProcess       = "sync"
)

// settings is what the Config and the SyncSets say together.
type settings struct {
	exclusions []configapi.MatchEntry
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
		if c, err := review.Decode[configapi.Config](object); err == nil && c.Name == configName {
			s.exclusions = append(s.exclusions, c.Spec.Match...)
			syncKinds(s, c.Spec.Sync.SyncOnly)
		}
	case syncSetKind:
		if set, err := review.Decode[syncsetapi.SyncSet](object); err == nil {
			syncKinds(s, set.Spec.GVKs)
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

func syncKinds[K configapi.SyncOnlyEntry | syncsetapi.GVKEntry](s *settings, kinds []K) {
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
	return slices.ContainsFunc(s.exclusions, func(e configapi.MatchEntry) bool {
		return (slices.Contains(e.Processes, process) || slices.Contains(e.Processes, match.Wildcard)) &&
			slices.ContainsFunc(e.ExcludedNamespaces, func(pattern wildcard.Wildcard) bool { return pattern.Matches(namespace) })
	})
}
