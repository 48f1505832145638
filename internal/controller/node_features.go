package controller

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/controller/nodefeatures"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// nodeFeatures is Node Feature Discovery's master.
type nodeFeatures struct {
	settings Settings
}

func (nodeFeatures) Name() string { return nodefeatures.Name }

func (nodeFeatures) Kinds() []schema.GroupVersionKind {
	return []schema.GroupVersionKind{FeatureKind, RuleKind, OperatorRuleKind}
}

func (nodeFeatures) Rules() []*finding.Rule {
	return []*finding.Rule{MatchesEverything, ConflictingLabels, RuleError, OutputDropped}
}

func (nodeFeatures) ReadsOwnersOf(*server.Server, []server.Object) []schema.GroupKind { return nil }

func (c nodeFeatures) Settle(cluster *server.Server) error {
	in, err := ReadNodes(cluster)
	if err != nil {
		return err
	}
	outcomes, err := in.Predict(c.settings.NodeFeatures, "")
	if err != nil {
		return err
	}
	master := NFDMaster(cluster, c.settings.NodeFeatures)
	for i, node := range in.Nodes {
		WriteNode(cluster, master, node, outcomes[i].Node)
	}
	return nil
}

func (c nodeFeatures) Watch(change *Change) Watcher {
	if change.IsBase {
		return Watcher{BeforeWorkloads: func() {
			// An error comes up again for the current manifests, where it has a place.
			if in, _ := ReadNodes(change.Cluster); in.InUse() {
				_ = c.Settle(change.Cluster)
			}
		}}
	}
	j := &nodeJudge{
		change: change, settings: c.settings, entries: outcome.OfKinds(change.Objects, append(c.Kinds(), NodeKind)...),
		byTarget: map[server.Target]*outcome.Object{}, before: map[string]map[string]string{},
	}
	if len(j.entries) == 0 {
		return Watcher{}
	}
	if !change.IsState {
		in, _ := ReadNodes(change.Cluster) // State that does not decode is reported when it is loaded.
		predictions, _ := in.Predict(c.settings.NodeFeatures, "")
		for _, prediction := range predictions {
			j.before[prediction.Node.Name] = prediction.Node.Labels
		}
	}
	return Watcher{BeforeWorkloads: j.run}
}
