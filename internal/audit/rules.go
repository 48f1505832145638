package audit

import (
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/finding"
)

// rule is one kind of finding, and the function that looks for it. Its Example, audited alone, has the finding.
type rule struct {
	*finding.Rule
	find func(a *Audit, found func(finding.Finding))
}

// allRules lists them in the manual's order.
var allRules = slices.Concat([]rule{
	forgeableLabel, workerSpeaksForOthers, unbackedTEELabel,
	readsPrunedField, typeError, unguardedField, policyUnbound, bindingWithoutPolicy, paramsMissing, matchesNothing, subresourceGap, policyOptOut,
	rbacUnknownName, selectorUnsatisfiable, droppedField,
}, storedLabelRules, stateRules())

// Rules describes every kind of finding that an audit can have.
var Rules = describe(allRules)

func describe(rules []rule) (described []*finding.Rule) {
	for _, r := range rules {
		described = append(described, r.Rule)
	}
	return described
}

// RuleNamed returns nil for a name that no rule has.
func RuleNamed(name string) *finding.Rule {
	if i := slices.IndexFunc(Rules, func(rule *finding.Rule) bool { return rule.Name == name }); i >= 0 {
		return Rules[i]
	}
	return nil
}

// passOn returns a rule that picks its own from findings which another package made.
func passOn(described *finding.Rule, made func(*Audit) []finding.Finding) rule {
	return rule{described, func(a *Audit, found func(finding.Finding)) {
		for _, f := range made(a) {
			if f.Rule == described.Name {
				found(f)
			}
		}
	}}
}

// stateRules are those that loading the state applies.
func stateRules() (rules []rule) {
	for _, described := range cluster.Rules {
		rules = append(rules, passOn(described, func(a *Audit) []finding.Finding { return a.stateFindings }))
	}
	return rules
}
