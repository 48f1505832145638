package controller

import "github.com/kubeverdict/kubeverdict/internal/finding"

// Tightened is the rule pod-security-tightened.
var Tightened = &finding.Rule{
	Name:     "pod-security-tightened",
	Severity: finding.Warning,
	Summary:  "A namespace would enforce a level that refuses the Pods of an existing workload.",
	Help:     "The Pods that run now stay, and the next ones are refused.",
	Remedy:   "Mend the workload, or give its account the SCC that it needs.",
}
