package audit

import (
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/finding"
)

var notLoaded, invalidState = stateRule(cluster.NotLoaded), stateRule(cluster.InvalidState)

// stateRule passes on the findings of one of the rules that loading the state applies.
func stateRule(rule *finding.Rule) Rule {
	return Rule{
		Name: rule.Name, Summary: rule.Summary, Help: rule.Help, Example: rule.Example, Remedy: rule.Remedy,
		find: func(a *Audit, found func(Finding)) {
			for _, f := range a.stateFindings {
				if f.Rule == rule.Name {
					found(Finding{Finding: f})
				}
			}
		},
	}
}
