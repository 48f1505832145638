package check

import (
	"cmp"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/apply"
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
)

// rule is one of check's own. It sets the function for the moment at which it looks.
type rule struct {
	*finding.Rule
	// answered sees each answer of the server about an object or its Pods.
	answered func(apply.Exchange)
}

var rules = []rule{
	{Rule: ServerWarning, answered: keepWarnings},
	{Rule: diagnose.DroppedField, answered: findDroppedFields},
	{Rule: integerOverflow, answered: findOverflows},
	{Rule: diagnose.UnservedResource, answered: findUnservedResources},
}

// Rules lists every rule that a report can hold, by name.
func Rules() []*finding.Rule {
	all := slices.Concat([]*finding.Rule{finding.Denied, finding.Unknown, input.DuplicateKey, input.BooleanKey, input.LostDocument}, cluster.Rules)
	for _, r := range rules {
		all = append(all, r.Rule)
	}
	for _, c := range controller.All(controller.Settings{}) {
		all = append(all, c.Rules()...)
	}
	slices.SortFunc(all, func(a, b *finding.Rule) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

func observe(exchange apply.Exchange) {
	for _, r := range rules {
		if r.answered != nil {
			r.answered(exchange)
		}
	}
}

// examine reports the oddities of a document's text with the first object that it holds.
func examine(o *outcome.Object) {
	if o.Manifest.Object != nil && o.Manifest.IsFirst() {
		o.Findings = append(o.Findings, o.Manifest.Document.Oddities()...)
	}
}
