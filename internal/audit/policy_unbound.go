package audit

import (
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/rule"
)

var policyUnbound = &rule.Rule{Run: eachPolicy(findUnbound), Rule: &finding.Rule{
	Name:     "policy-unbound",
	Severity: finding.Warning,
	Summary:  "A policy has no binding, and so applies to nothing.",
	Help:     "The server accepts a policy alone, and says nothing.",
	Example: `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-secrets}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]
  validations: [{expression: "false"}]
`,
	Remedy: "Add a binding whose `policyName` is the policy's name.",
}}

func findUnbound(pass *rule.Pass, p *policy) {
	if len(p.Bindings) == 0 {
		pass.ReportState(p.Target, nil, "", p.String()+" has no binding, and applies to nothing")
	}
}
