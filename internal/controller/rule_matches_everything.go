package controller

import "github.com/kubeverdict/kubeverdict/internal/finding"

// MatchesEverything is the rule rule-matches-everything.
var MatchesEverything = &finding.Rule{
	Name:     "rule-matches-everything",
	Severity: finding.Warning,
	Summary:  "A node feature rule has no predicates, and applies to every node.",
	Help:     "It is an error if the predicates are in a field that is dropped, or if the rule claims confidential hardware.",
	Remedy:   "Give it `matchFeatures`.",
}
