package controller

import "github.com/kubeverdict/kubeverdict/internal/finding"

// PodsUnknown is the rule pods-unknown.
var PodsUnknown = &finding.Rule{
	Name:     "pods-unknown",
	Severity: finding.Warning,
	Summary:  "A workload would be stored, and the verdict on its Pods is unknown.",
	Help:     "The verdict rests on something that is not in the input.",
	Remedy:   "Give what the message names.",
}
