package nodefeatures

import "github.com/kubeverdict/kubeverdict/internal/finding"

// OutputDropped is the rule rule-output-dropped.
var OutputDropped = &finding.Rule{
	Name:     "rule-output-dropped",
	Severity: finding.Warning,
	Summary:  "Node Feature Discovery would drop a label, annotation, taint or resource.",
	Help:     "The rest of the rule still applies.",
	Remedy:   "Use a prefix that NFD allows, and a valid value.",
}
