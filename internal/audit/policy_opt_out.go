package audit

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeverdict/kubeverdict/internal/audit/forgery"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

var policyOptOut = &rule.Rule{Run: findOptOuts, Rule: &finding.Rule{
	Name:     "policy-opt-out",
	Severity: finding.Warning,
	Summary:  "Whoever writes an object can give it the label that takes it out of a guard.",
	Help: "It fires for a `DoesNotExist` or `NotIn` in the `objectSelector` of a validating policy, binding or webhook, unless another policy refuses the label. " +
		"It is a warning if someone in the input may create such an object, and a note otherwise.",
	Example: `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-host-pid}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    objectSelector: {matchExpressions: [{key: skip-checks, operator: DoesNotExist}]}
  validations: [{expression: "!object.spec.?hostPID.orValue(false)"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-host-pid}
spec: {policyName: no-host-pid, validationActions: [Deny]}
`,
	Remedy: "Exempt by `namespaceSelector` or by user, or add a policy that reserves the label.",
}}

// selectiveGuard is an objectSelector, and the guard that it narrows.
type selectiveGuard struct {
	// name is that of the policy or the webhook configuration, and holder is the object that has the selector.
	name     string
	holder   server.Target
	at       objpath.Path
	selector *metav1.LabelSelector
	rules    []v1.RuleWithOperations
}

func selectiveGuards(pass *rule.Pass) (guards []selectiveGuard) {
	for _, p := range policies.Of(pass) {
		var rules []v1.RuleWithOperations
		for _, named := range p.Match.ResourceRules {
			rules = append(rules, named.RuleWithOperations)
		}
		bindings := denying(pass.Cluster.Server, p.Policy)
		for _, b := range bindings {
			guards = append(guards, selectiveGuard{p.Name, b.Target, objpath.Of("spec", "matchResources"), b.Match.ObjectSelector, rules})
		}
		if len(bindings) > 0 {
			guards = append(guards, selectiveGuard{p.Name, p.Target, objpath.Of("spec", "matchConstraints"), p.Match.ObjectSelector, rules})
		}
	}
	kind := v1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration")
	for _, hooks := range server.All[*v1.ValidatingWebhookConfiguration](pass.Cluster.Server, kind) {
		for i, hook := range hooks.Webhooks {
			guards = append(guards, selectiveGuard{hooks.Name, server.Target{Kind: kind, Name: hooks.Name}, objpath.Of("webhooks").Index(i), hook.ObjectSelector, hook.Rules})
		}
	}
	return slices.DeleteFunc(guards, func(guard selectiveGuard) bool { return guard.selector == nil })
}

func findOptOuts(pass *rule.Pass) {
	for _, guard := range selectiveGuards(pass) {
		for i, term := range guard.selector.MatchExpressions {
			optOut := forgery.OptOut{Guard: guard.name, Key: term.Key, Value: "true"}
			if term.Operator == metav1.LabelSelectorOpNotIn && len(term.Values) > 0 {
				optOut.Value = term.Values[0]
			} else if term.Operator != metav1.LabelSelectorOpDoesNotExist {
				continue
			}
			optOut.Resources = resourcesCreatedUnder(pass.Cluster.Server, guard.rules)
			names, tried := forgeries.Of(pass).WhoCanOptOut(optOut)
			if tried && len(names) == 0 {
				continue
			}
			severity, who := finding.Warning, few(names, ", ")+" can take a new object"
			if !tried {
				severity, who = finding.Note, "whoever writes an object can take it"
			}
			found := pass.ReportState(guard.holder, guard.at.Key("objectSelector").Key("matchExpressions").Index(i), optOut.Key,
				fmt.Sprintf("%s out of %s, with the label %s=%s", who, guard.holder, optOut.Key, optOut.Value))
			found.Severity, found.By = severity, names
		}
	}
}

// resourcesCreatedUnder returns one version of each served resource whose creation some rules match.
func resourcesCreatedUnder(stored *server.Server, rules []v1.RuleWithOperations) (matched []server.Resource) {
	for _, resource := range stored.Resources() {
		matches := func(rule v1.RuleWithOperations) bool {
			return includes(rule.Operations, v1.Create) &&
				includes(rule.APIGroups, resource.Group) && (includes(rule.Resources, resource.Resource) || slices.Contains(rule.Resources, "*/*"))
		}
		isNew := !slices.ContainsFunc(matched, func(other server.Resource) bool { return other.GroupResource() == resource.GroupResource() })
		if isNew && slices.ContainsFunc(rules, matches) {
			matched = append(matched, resource)
		}
	}
	return matched
}
