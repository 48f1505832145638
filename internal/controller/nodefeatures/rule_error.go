package nodefeatures

import "github.com/kubeverdict/kubeverdict/internal/finding"

// RuleError is the rule rule-error.
var RuleError = &finding.Rule{
	Name:     "rule-error",
	Severity: finding.Error,
	Summary:  "Node Feature Discovery would discard a rule, or could not write its output.",
	Help:     "The only trace of it would be in the log of nfd-master.",
	Remedy:   "Correct the expression or the template.",
}
