package check

import (
	"cmp"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/accessdiff"
	"github.com/kubeverdict/kubeverdict/internal/apply"
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/workspace"
)

// rule is one of check's own. It sets the function for the moment at which it looks.
type rule struct {
	*finding.Rule
	// answered sees each answer of the server about an object or its Pods.
	answered func(apply.Exchange)
	// compared sees each destination once both revisions are applied.
	compared func(*destination)
}

var rules = []rule{
	{Rule: ServerWarning, answered: keepWarnings},
	{Rule: diagnose.DroppedField, answered: findDroppedFields},
	{Rule: integerOverflow, answered: findOverflows},
	{Rule: diagnose.UnservedResource, answered: findUnservedResources},
	{Rule: baseNotBuilt, compared: findUnbuiltBases},
	{Rule: danglingReference, compared: findDanglingReferences},
	{Rule: pruneRefused, compared: findRefusedPruning},
}

// Rules lists every rule that a report can hold, by name.
func Rules() []*finding.Rule {
	all := slices.Concat([]*finding.Rule{finding.Denied, finding.Unknown, input.DuplicateKey, input.BooleanKey, input.LostDocument, accessdiff.Escalated}, cluster.Rules, workspace.Rules)
	for _, r := range rules {
		all = append(all, r.Rule)
	}
	for _, c := range controller.All(controller.Settings{}) {
		all = append(all, c.Rules()...)
	}
	slices.SortFunc(all, func(a, b *finding.Rule) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// Applies reports whether a check can have findings of the rule with a name.
func Applies(name string, hasBase bool) bool {
	needsBase := name == accessdiff.Escalated.Name || slices.ContainsFunc(rules, func(r rule) bool { return r.Name == name && r.compared != nil })
	return (hasBase || !needsBase) && slices.ContainsFunc(Rules(), func(r *finding.Rule) bool { return r.Name == name })
}

func observe(exchange apply.Exchange) {
	for _, r := range rules {
		if r.answered != nil {
			r.answered(exchange)
		}
	}
}

func compare(d *destination) {
	for _, r := range rules {
		if r.compared != nil {
			r.compared(d)
		}
	}
}
