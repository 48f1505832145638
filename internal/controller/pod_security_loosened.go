package controller

import "github.com/kubeverdict/kubeverdict/internal/finding"

// Loosened is the rule pod-security-loosened.
var Loosened = &finding.Rule{
	Name:     "pod-security-loosened",
	Severity: finding.Warning,
	Summary:  "A namespace would enforce a looser Pod Security level.",
	Help:     "Its own labels change, or label sync follows an SCC that one of its accounts may now use.",
	Remedy:   "Take the SCC from the account, or set the label yourself so that you own it.",
}
