package controller

import "github.com/kubeverdict/kubeverdict/internal/finding"

// ConflictingLabels is the rule conflicting-labels.
var ConflictingLabels = &finding.Rule{
	Name:     "conflicting-labels",
	Severity: finding.Error,
	Summary:  "Labels that exclude each other would be on one node, or in one cluster.",
	Help:     "It is an error for one node, and a warning for a cluster.",
	Remedy:   "Correct the rule that sets the label which is false.",
}
