package controller

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"

	"github.com/kubeverdict/kubeverdict/internal/controller/nodefeatures"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
)

// nodeJudge reports what Node Feature Discovery would make of a change.
type nodeJudge struct {
	change   *Change
	settings Settings
	// entries holds the change's Nodes, NodeFeatures and NodeFeatureRules.
	entries []*outcome.Object
	// pruned holds the rules and features that go.
	pruned []*outcome.Object
	// stored holds those of the entries that the cluster has taken.
	stored map[finding.Subject]*outcome.Object
	// before holds the labels that Nodes would have had without the change.
	before map[string]map[string]string
}

// newNodeJudge notes how the Nodes stand before the change.
func newNodeJudge(change *Change, settings Settings, entries, pruned []*outcome.Object) *nodeJudge {
	j := &nodeJudge{change: change, settings: settings, entries: entries, pruned: pruned, stored: map[finding.Subject]*outcome.Object{}, before: map[string]map[string]string{}}
	if change.IsState {
		return j
	}
	// A rule that is stuck now is either mended by the change, or reported after it.
	if predictions, err := j.read().Predict(ReadMasterConfig(change.Cluster, settings.NodeFeatures), ""); err == nil {
		for _, prediction := range predictions {
			j.before[prediction.Node.Name] = prediction.Node.Labels
		}
	}
	return j
}

func (j *nodeJudge) read() *NodeInput {
	in, err := ReadNodes(j.change.Cluster)
	j.change.reportUnreadable(err)
	return in
}

func (j *nodeJudge) master() MasterConfig {
	return ReadMasterConfig(j.change.Cluster, j.settings.NodeFeatures, j.change.Objects...)
}

func (j *nodeJudge) run() {
	var lenient []*ruleEntry
	for _, e := range j.entries {
		if e.IsStored() {
			j.stored[e.Target.Subject()] = e
		}
		if e.Target.Kind.Kind != RuleKind.Kind {
			continue
		}
		if r := readRule(e); r != nil {
			j.lintRule(r)
			if r.needsLenientClient() {
				lenient = append(lenient, r)
			}
		}
	}

	in := j.read()
	if !in.InUse() && len(lenient) == 0 && !j.change.IsState {
		return
	}
	hasNodes := len(in.Nodes) > 0
	if !hasNodes { // what matches a Node with no features matches them all
		in.Nodes = []*corev1.Node{{}}
	}
	predictions, ok := j.predict(in)
	if !ok {
		return
	}
	j.noteConflicts(predictions)
	if !hasNodes {
		return
	}
	j.noteProblems(predictions)
	unpruned := predictions
	if len(j.pruned) > 0 {
		with, _ := in.withAndWithout(j.pruned)
		if predicted, err := with.Predict(j.master(), ""); err == nil {
			unpruned = predicted
		}
	}
	for i, node := range in.Nodes {
		j.noteEffect(node, j.keepUnexplained(in, node, unpruned[i].Node), "")
	}

	if len(lenient) == 0 {
		return
	}
	for _, r := range lenient {
		in.Rules = append(in.Rules, r.object)
	}
	if ifLenient, ok := j.predict(in); ok {
		for i := range in.Nodes {
			j.noteEffect(predictions[i].Node, ifLenient[i].Node, "a lenient client drops the unknown fields")
		}
	}
}

func (j *nodeJudge) predict(in *NodeInput) ([]*nodefeatures.Outcome, bool) {
	predictions, err := in.Predict(j.master(), "")
	if stuck, ok := errors.AsType[*nodefeatures.Stuck](err); ok {
		e, path := j.stored[stuck.Rule.Subject()], stuck.Rule.Path
		if e == nil {
			e, path = j.entries[0], nil
		}
		report(e, nodefeatures.RuleError, path, stuck.Rule.Name, err.Error())
	}
	return predictions, err == nil
}

// noteProblems makes one finding of a problem, however many Nodes it shows on.
func (j *nodeJudge) noteProblems(predictions []*nodefeatures.Outcome) {
	type place struct {
		finding.Subject
		path string
	}
	var firsts []*finding.Finding
	nodes := map[place][]string{}
	for _, predicted := range predictions {
		for _, problem := range predicted.Problems {
			if j.stored[problem.Subject] == nil {
				continue
			}
			at := place{problem.Subject, problem.Path.String()}
			if nodes[at] == nil {
				firsts = append(firsts, problem)
			}
			nodes[at] = append(nodes[at], predicted.Node.Name)
		}
	}
	for _, problem := range firsts {
		names := slices.Compact(nodes[place{problem.Subject, problem.Path.String()}])
		noteProblem(j.stored[problem.Subject], *problem, "; on "+nameNodes(names))
	}
}

func nameNodes(names []string) string {
	switch {
	case names[0] == "":
		return "every node"
	case len(names) == 1:
		return "node " + names[0]
	}
	return fmt.Sprintf("node %s and %d more", names[0], len(names)-1)
}

// keepUnexplained puts back the labels that a Node loses only because its NodeFeature is not in the input.
func (j *nodeJudge) keepUnexplained(in *NodeInput, stored, after *corev1.Node) *corev1.Node {
	if in.Describes(stored.Name) {
		return after
	}
	kept := after.DeepCopy()
	maps.Copy(kept.Labels, stored.Labels)
	for key := range j.before[stored.Name] {
		delete(kept.Labels, key)
	}
	maps.Copy(kept.Labels, after.Labels)
	return kept
}

func (j *nodeJudge) noteEffect(before, after *corev1.Node, condition string) {
	if effect, changes := effectOn(before, after); changes {
		effect.If = condition
		j.entries[0].AddEffect(effect)
	}
}

func effectOn(before, after *corev1.Node) (effect outcome.Effect, changes bool) {
	effect = outcome.Effect{Kind: "Node", Name: before.Name, Controller: nodefeatures.Name}
	effect.Set, effect.Removed = Changes(before.Labels, after.Labels)
	effect.Taints, effect.RemovedTaints = taintsOnlyIn(after, before), taintsOnlyIn(before, after)
	return effect, len(effect.Set)+len(effect.Removed)+len(effect.Taints)+len(effect.RemovedTaints) > 0
}

func taintsOnlyIn(node, other *corev1.Node) (only []string) {
	for _, taint := range node.Spec.Taints {
		if !slices.ContainsFunc(other.Spec.Taints, func(t corev1.Taint) bool { return t.ToString() == taint.ToString() }) {
			only = append(only, taint.ToString())
		}
	}
	return only
}

// blame returns the place in the change that gives a Node a label; a nil entry if there is none.
func (j *nodeJudge) blame(predicted *nodefeatures.Outcome, key string) (*outcome.Object, objpath.Path) {
	label := predicted.Labels[key]
	if e := j.stored[label.Subject()]; e != nil {
		return e, label.LabelPath()
	}
	if e := j.stored[finding.Subject{Kind: NodeKind.Kind, Name: predicted.Node.Name}]; e != nil {
		return e, objpath.Of("metadata", "labels", key)
	}
	if _, had := j.before[predicted.Node.Name][key]; !had { // a feature, or a rule that it refers back to
		for _, e := range j.entries {
			if e.Result.Verdict == outcome.Allowed && e.Manifest.Object.GetLabels()[nfd.NodeFeatureObjNodeNameLabel] == predicted.Node.Name {
				return e, nil
			}
		}
	}
	return nil, nil
}
