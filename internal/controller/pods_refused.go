package controller

import "github.com/kubeverdict/kubeverdict/internal/finding"

// PodsRefused is the rule pods-refused.
var PodsRefused = &finding.Rule{
	Name:     "pods-refused",
	Severity: finding.Error,
	Summary:  "A workload would be stored, but its Pods would be refused.",
	Help:     "The server accepts a workload whether or not it will accept the Pods. The refusal would only show as an event.",
	Remedy:   "Correct the Pod template.",
}
