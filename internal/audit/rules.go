package audit

import "slices"

// Rule is one kind of finding. Its texts are the help, the manual and SARIF's description.
type Rule struct {
	Name string `json:"name"`
	// Summary is one sentence, and Help says when the rule fires.
	Summary string `json:"summary"`
	Help    string `json:"help"`
	// Example is YAML that, audited alone, has this finding.
	Example string `json:"example"`
	Remedy  string `json:"remedy"`

	find func(a *Audit, found func(Finding))
}

// Rules lists them in the manual's order.
var Rules = slices.Concat([]*Rule{
	&forgeableLabel, &unbackedTEELabel,
	&readsPrunedField, &typeError, &unguardedField, &policyUnbound, &bindingWithoutPolicy, &paramsMissing, &matchesNothing, &subresourceGap,
	&selectorUnsatisfiable, &droppedField,
}, storedLabelRules, []*Rule{&notLoaded, &invalidState})

// RuleNamed returns nil for a name that no rule has.
func RuleNamed(name string) *Rule {
	if i := slices.IndexFunc(Rules, func(rule *Rule) bool { return rule.Name == name }); i >= 0 {
		return Rules[i]
	}
	return nil
}
