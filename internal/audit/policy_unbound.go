package audit

import "github.com/kubeverdict/kubeverdict/internal/finding"

var policyUnbound = rule{&finding.Rule{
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
}, func(a *Audit, found func(finding.Finding)) {
	for _, p := range a.policies() {
		if len(p.Bindings) == 0 {
			found(a.at(p.Target, nil, finding.Warning, p.String()+" has no binding, and applies to nothing"))
		}
	}
}}
