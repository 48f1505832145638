package deployer

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
)

// served holds, for each custom version and kind of a cluster, the steps whose objects define it or use it.
// It only grows, so a walk settles even if a chart renders a CRD only where that is not served.
type served map[string]sets.Set[address]

// shownBy returns what an object shows to be served, in the form of a chart's .Capabilities.
func shownBy(item *input.Item) []string {
	if item.Object == nil {
		return nil
	}
	kind := item.Object.GroupVersionKind()
	isBuiltIn := scheme.Scheme.IsGroupRegistered(kind.Group) || kind.Group == "apiextensions.k8s.io" || kind.Group == "apiregistration.k8s.io"
	if isBuiltIn { // The release says which of those there are.
		return helm.ServedBy(item.Object.Object)
	}
	return []string{item.Object.GetAPIVersion(), item.Object.GetAPIVersion() + "/" + kind.Kind}
}

func (w *walk) noteServed(cluster string, item *input.Item, by address) {
	if w.served[cluster] == nil {
		w.served[cluster] = served{}
	}
	for _, version := range shownBy(item) {
		if w.served[cluster][version] == nil {
			w.served[cluster][version] = sets.New[address]()
		}
		w.served[cluster][version].Insert(by)
	}
}

// servedAround returns, in order, what objects other than a step's own show of the cluster that it deploys to.
// Until the step has run we do not know that cluster, and take it to be the step's own.
func (w *walk) servedAround(at address) (versions []string) {
	cluster := at.cluster
	if destination, known := w.destinations[at]; known {
		cluster = destination
	}
	for version, by := range w.served[cluster] {
		if by.Len() > 1 || !by.Has(at) {
			versions = append(versions, version)
		}
	}
	slices.Sort(versions)
	return versions
}

// surroundings has a step followed again if the cluster gains a kind that one of its charts has asked for.
func (s *Site) surroundings() helm.Surroundings {
	at := s.step.address
	within := func(groups []string) []string {
		return slices.DeleteFunc(s.walk.servedAround(at), func(version string) bool {
			group, _, _ := strings.Cut(version, "/")
			return !slices.Contains(groups, group)
		})
	}
	return helm.Surroundings{
		MoreValues: s.Parent,
		Serves:     func() []string { return s.walk.servedAround(at) },
		Asked: func(groups []string) {
			found := within(groups)
			s.answers = append(s.answers, func() bool { return slices.Equal(found, within(groups)) })
		},
	}
}
