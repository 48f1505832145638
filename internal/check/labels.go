package check

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/controller/nodefeatures"
)

// defineKnownKinds serves the label controllers' kinds where nobody gave us their CRDs.
func (c *Checker) defineKnownKinds(units []unit, library library) {
	if c.cluster.HoldsAll(definitionKind) {
		return
	}
	assumptions := map[schema.GroupVersionKind]string{}
	for _, u := range units {
		for _, e := range u.all() {
			kind := e.target.Kind
			if !controller.Knows(kind) || library[kind.GroupKind()] != nil {
				continue
			}
			if _, tried := assumptions[kind]; !tried {
				assumptions[kind] = controller.Define(c.cluster, kind)
			}
			if assumptions[kind] != "" {
				e.result.Assumptions = append(e.result.Assumptions, assumptions[kind])
			}
		}
	}
}

// watchLabels notes how things stand before a unit. The function that it
// returns runs the label controllers, once their input is applied.
func (a *applier) watchLabels(entries []*entry) (run func()) {
	if a.isBase {
		return a.settleBase
	}
	nodes, namespaces := a.watchNodes(entries), a.watchNamespaces(entries)
	return func() {
		nodes()
		namespaces()
	}
}

// settleBase lets the controllers act on the earlier manifests, so that only what changes is an effect.
func (a *applier) settleBase() {
	// An error comes up again for the current manifests, where it has a place.
	if in, _ := controller.ReadNodes(a.cluster); in.InUse() {
		_ = controller.Settle(a.cluster, a.Controllers, nodefeatures.Name)
	}
	if len(a.cluster.CustomObjects(controller.ConstraintKind)) > 0 {
		_ = controller.Settle(a.cluster, a.Controllers, labelsync.Name)
	}
}

// ofKinds returns the entries that have one of the kinds.
func ofKinds(entries []*entry, kinds ...schema.GroupVersionKind) []*entry {
	var found []*entry
	for _, e := range entries {
		if slices.Contains(kinds, e.target.Kind) {
			found = append(found, e)
		}
	}
	return found
}

func (e *entry) addEffect(effect Effect) {
	effect.Source = e.result.Source
	e.effects = append(e.effects, effect)
}
