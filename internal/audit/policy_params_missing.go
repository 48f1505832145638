package audit

import (
	"fmt"
	"path"
	"slices"

	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/utils/ptr"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	serverpolicy "github.com/kubeverdict/kubeverdict/internal/server/policy"
)

var paramsMissing = &rule.Rule{Run: eachPolicy(findMissingParams), Rule: &finding.Rule{
	Name:     "policy-params-missing",
	Severity: finding.Warning,
	Summary:  "A binding's parameters cannot be found.",
	Help: "By its `parameterNotFoundAction`, the binding then lets every request pass or refuses them all. " +
		"It also fires for a binding with no `paramRef`, whose policy reads `params` without testing it for null.",
	Example: `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: names}
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [services]}]
  validations: [{expression: "object.metadata.name in params.data"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: names}
spec:
  policyName: names
  paramRef: {name: names, namespace: default, parameterNotFoundAction: Allow}
  validationActions: [Deny]
`,
	Remedy: "Create the object, or correct `paramRef`.",
}}

func findMissingParams(pass *rule.Pass, p *policy) {
	for _, b := range p.Bindings {
		switch {
		case p.ParamKind.Empty():
		case b.Params == nil:
			if p.needsParams() {
				message := fmt.Sprintf("%s has no paramRef, so params is null and %s fails", b.Target, p.Target)
				pass.ReportState(b.Target, objpath.Of("spec"), "", message).Severity = finding.Error
			}
		case !slices.ContainsFunc(pass.Cluster.Items, func(item *input.Item) bool { return b.Takes(item.Object) }):
			outcome := "every request that it matches is refused"
			if ptr.Deref(b.Params.ParameterNotFoundAction, v1.DenyAction) == v1.AllowAction || p.FailsOpen {
				outcome = "every request passes"
			}
			severity, missing := missingness(pass.Cluster.HoldsParams(p.ParamKind.GroupKind(), b.Params))
			message := fmt.Sprintf("%s takes its parameters from %s, which %s; without them %s", b.Target, serverpolicy.NameParams(p.ParamKind.GroupKind(), b.Params), missing, outcome)
			pass.ReportState(b.Target, objpath.Of("spec", "paramRef"), path.Join(p.ParamKind.Kind, b.Params.Namespace, b.Params.Name), message).Severity = severity
		}
	}
}

func (p *policy) needsParams() (reads bool) {
	for _, e := range p.expressions {
		if e.NotNull["params"] {
			return false
		}
		for _, read := range e.Reads {
			reads = reads || read.Path[0] == "params" && len(read.Path) == 2 && !e.Present[read.Path.String()]
		}
	}
	return reads
}
