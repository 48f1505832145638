package audit

import (
	"fmt"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/suggest"
)

var readsPrunedField = &rule.Rule{Run: eachPolicy(findPrunedReads), Rule: &finding.Rule{
	Name:     "policy-reads-pruned-field",
	Severity: finding.Warning,
	Summary:  "A policy reads or writes a field that the schema does not have.",
	Help: "Unknown fields are pruned before admission, so `has()` of one is always false and any other read fails. " +
		"It fires only if none of the kinds that the policy matches has the field. " +
		"For a built-in kind it is a warning, since a later release may have the field.",
	Example: `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-host-network}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations: [{expression: "!has(object.spec.hostNetworking)"}]
`,
	Remedy: "Correct the name, or add the field to the CRD.",
}}

func findPrunedReads(pass *rule.Pass, p *policy) {
	severity := finding.Warning
	if slices.ContainsFunc(p.resources, func(resource server.Resource) bool { return resource.Custom }) {
		severity = finding.Error
	}
	for _, e := range p.expressions {
		var reported []string
		for i, read := range slices.Concat(e.Reads, e.Writes) {
			field := read.Path.String()
			if !read.Undefined || slices.Contains(reported, field) {
				continue
			}
			reported = append(reported, field)
			message := fmt.Sprintf("%s of %s reads %s, which the schema does not have, so it is never there", e.name(), p.Target, field)
			if i >= len(e.Reads) {
				message = fmt.Sprintf("%s of %s writes %s, which the schema does not have, so the mutation fails", e.name(), p.Target, field)
			}
			message += suggest.Aside(suggest.Closest(read.Path[len(read.Path)-1], read.Siblings))
			pass.ReportState(p.Target, e.path, field, message).Severity = severity
		}
	}
}
