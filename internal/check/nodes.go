package check

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/controller/nodefeatures"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// nodeJudge reports what Node Feature Discovery would make of a unit.
type nodeJudge struct {
	*applier
	// entries holds the unit's Nodes, NodeFeatures and NodeFeatureRules, and byTarget the stored ones.
	entries  []*entry
	byTarget map[server.Target]*entry
	// before holds the labels that Nodes would have had without the unit.
	before map[string]map[string]string
	// existing is set if the entries are state, whose labels are judged also where NFD is not in sight.
	existing bool
}

func (a *applier) newNodeJudge(entries []*entry) *nodeJudge {
	return &nodeJudge{
		applier: a, entries: ofKinds(entries, append(controller.Kinds(nodefeatures.Name), controller.NodeKind)...),
		byTarget: map[server.Target]*entry{}, before: map[string]map[string]string{},
	}
}

func (a *applier) watchNodes(entries []*entry) (run func()) {
	j := a.newNodeJudge(entries)
	if len(j.entries) == 0 {
		return func() {}
	}
	// State that does not decode is not judged, and NFD could not read it either.
	in, _ := controller.ReadNodes(a.cluster)
	outcomes, _ := in.Predict(a.Controllers.NodeFeatures, "")
	for _, outcome := range outcomes {
		j.before[outcome.Node.Name] = outcome.Node.Labels
	}
	return j.run
}

func (j *nodeJudge) run() {
	var lenient []*ruleEntry
	for _, e := range j.entries {
		if e.result.Verdict == Allowed && !e.dryRun {
			j.byTarget[e.target] = e
		}
		if e.target.Kind.Kind != controller.RuleKind.Kind {
			continue
		}
		if r := readRule(e); r != nil {
			if j.lintRule(r); r.needsLenientClient() {
				lenient = append(lenient, r)
			}
		}
	}

	in, _ := controller.ReadNodes(j.cluster)
	if !in.InUse() && len(lenient) == 0 && !j.existing {
		return
	}
	hasNodes := len(in.Nodes) > 0
	if !hasNodes { // what matches a Node with no features matches them all
		in.Nodes = []*corev1.Node{{}}
	}
	outcomes, ok := j.predict(in)
	if !ok {
		return
	}
	j.noteConflicts(outcomes)
	if !hasNodes {
		return
	}
	j.noteProblems(outcomes)
	for i, node := range in.Nodes {
		j.noteEffect(node, j.keepUnexplained(in, node, outcomes[i].Node), "")
	}

	if len(lenient) == 0 {
		return
	}
	for _, r := range lenient {
		in.Rules = append(in.Rules, r.object)
	}
	if ifLenient, ok := j.predict(in); ok {
		for i := range in.Nodes {
			j.noteEffect(outcomes[i].Node, ifLenient[i].Node, "a lenient client drops the unknown fields")
		}
	}
}

func (j *nodeJudge) predict(in *controller.NodeInput) ([]*nodefeatures.Outcome, bool) {
	outcomes, err := in.Predict(j.Controllers.NodeFeatures, "")
	if stuck, ok := errors.AsType[*nodefeatures.Stuck](err); ok {
		e, path := j.entryOf(stuck.Rule), stuck.Rule.Path
		if e == nil {
			e, path = j.entries[0], nil
		}
		e.addFinding(ruleError, finding.Error, path, err.Error())
	}
	return outcomes, err == nil
}

// entryOf returns nil for a rule that the unit does not hold.
func (j *nodeJudge) entryOf(rule *nodefeatures.Rule) *entry {
	return j.byTarget[server.Target{Kind: rule.Object.GroupVersionKind(), Namespace: rule.Object.Namespace, Name: rule.Object.Name}]
}

// sourceOf returns the unit's entry that a problem or label comes from, if any.
func (j *nodeJudge) sourceOf(rule *nodefeatures.Rule, feature *nfd.NodeFeature) *entry {
	switch {
	case rule != nil:
		return j.entryOf(rule)
	case feature != nil:
		return j.byTarget[server.Target{Kind: controller.FeatureKind, Namespace: feature.Namespace, Name: feature.Name}]
	}
	return nil
}

// noteProblems makes one finding of a problem, however many Nodes it shows on.
func (j *nodeJudge) noteProblems(outcomes []*nodefeatures.Outcome) {
	type place struct {
		entry *entry
		path  string
	}
	var firsts []*nodefeatures.Problem
	nodes := map[place][]string{}
	placeFor := func(problem *nodefeatures.Problem) place {
		return place{j.sourceOf(problem.Rule, problem.Feature), problem.Path.String()}
	}
	for _, outcome := range outcomes {
		for _, problem := range outcome.Problems {
			if at := placeFor(problem); at.entry != nil {
				if nodes[at] == nil {
					firsts = append(firsts, problem)
				}
				nodes[at] = append(nodes[at], outcome.Node.Name)
			}
		}
	}
	for _, problem := range firsts {
		at := placeFor(problem)
		at.entry.noteProblem(problem, problem.Path, "; on "+nameNodes(slices.Compact(nodes[at])))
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
func (j *nodeJudge) keepUnexplained(in *controller.NodeInput, stored, after *corev1.Node) *corev1.Node {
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
	effect := Effect{Kind: "Node", Name: before.Name, Controller: nodefeatures.Name, If: condition}
	effect.Set, effect.Removed = controller.Changes(before.Labels, after.Labels)
	effect.Taints, effect.RemovedTaints = taintsOnlyIn(after, before), taintsOnlyIn(before, after)
	if len(effect.Set)+len(effect.Removed)+len(effect.Taints)+len(effect.RemovedTaints) > 0 {
		j.entries[0].addEffect(effect)
	}
}

func taintsOnlyIn(node, other *corev1.Node) (only []string) {
	for _, taint := range node.Spec.Taints {
		if !slices.ContainsFunc(other.Spec.Taints, func(t corev1.Taint) bool { return t.ToString() == taint.ToString() }) {
			only = append(only, taint.ToString())
		}
	}
	return only
}

// blame returns the place in the unit that gives a Node a label; a nil entry if there is none.
func (j *nodeJudge) blame(outcome *nodefeatures.Outcome, key string) (*entry, objpath.Path) {
	label := outcome.Labels[key]
	if e := j.sourceOf(label.Rule, label.Feature); e != nil {
		return e, label.LabelPath()
	}
	if e := j.byTarget[server.Target{Kind: controller.NodeKind, Name: outcome.Node.Name}]; e != nil {
		return e, objpath.Of("metadata", "labels", key)
	}
	if _, had := j.before[outcome.Node.Name][key]; !had { // a feature, or a rule that it refers back to
		for _, e := range j.entries {
			if e.result.Verdict == Allowed && e.item.Object.GetLabels()[nfd.NodeFeatureObjNodeNameLabel] == outcome.Node.Name {
				return e, nil
			}
		}
	}
	return nil, nil
}
