package audit

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission/plugin/manifest"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/grant"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

var grantHalfInstalled = &rule.Rule{Run: findGrantHalves, Rule: &finding.Rule{
	Name:     "grant-half-installed",
	Severity: finding.Error,
	Summary:  "A role that `kubeverdict grants` printed is bound without its policy, or the policy is there without the role.",
	Help: "The role allows a write on every object, and only the policy confines it. " +
		"It is an error if that policy is missing, is not bound with `Deny`, ignores failures, or has been narrowed by its match rules. " +
		"So is an exemption in it for a right that a snapshot shows to be gone; with no snapshot, that is a warning. " +
		"Its expressions are not examined. A policy with no role gives nothing, which is a warning.",
	Example: `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "kubeverdict-grant:agent:1"}
rules: [{apiGroups: [""], resources: [pods, pods/confined], verbs: [patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "kubeverdict-grant:agent:1"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kubeverdict-grant:agent:1"}
subjects: [{kind: ServiceAccount, namespace: monitoring, name: agent}]
`,
	Remedy: "Apply all that `kubeverdict grants` prints, the policies first. To remove a grant, delete its bindings first.",
}}

func findGrantHalves(pass *rule.Pass) {
	stored := pass.Cluster.Server
	policies := slices.DeleteFunc(cluster.Admission(stored).Policies, func(p *cluster.Policy) bool {
		return p.Kind.Kind != "ValidatingAdmissionPolicy" || !strings.HasPrefix(p.Name, grant.PolicyPrefix)
	})
	plainName := func(p *cluster.Policy) string { return strings.TrimSuffix(p.Name, manifest.StaticConfigSuffix) }
	needed := map[string]grant.Target{}
	for _, b := range stored.Authorizer().Bindings("") {
		for _, target := range grant.ConfinedBy(b.Rules) {
			name := target.PolicyName()
			needed[name] = target
			_, gap := missingness(stored.HoldsAll(v1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy").GroupKind()))
			for _, p := range policies {
				if plainName(p) == name && gap != "" {
					gap = gapIn(stored, p, target)
				}
			}
			if gap != "" && len(b.Subjects) > 0 {
				pass.ReportState(server.BindingTarget(b), objpath.Of("roleRef"), name,
					fmt.Sprintf("%s, allows writes on %s beyond its grant: the policy that confines it, %s, %s", b, target, name, gap))
			}
		}
	}
	for _, p := range policies {
		target, isNeeded := needed[plainName(p)]
		if isNeeded {
			findLapsedExemptions(pass, p, target)
		} else {
			pass.ReportState(p.Target, nil, "no-role", fmt.Sprintf("%s is half of a grant, and gives nothing: no role that it confines is bound", p.Target)).Severity = finding.Warning
		}
	}
}

func findLapsedExemptions(pass *rule.Pass, p *cluster.Policy, target grant.Target) {
	stored := pass.Cluster.Server
	annotation := stored.Stored(p.Target).(metav1.Object).GetAnnotations()[grant.ExemptionsAnnotation]
	severity, absent := missingness(stored.HoldsAll(rbacv1.SchemeGroupVersion.WithKind("RoleBinding").GroupKind()))
	for _, e := range grant.Lapsed(annotation, target, stored.Authorizer().ForGrants()) {
		pass.ReportState(p.Target, objpath.Of("metadata", "annotations", grant.ExemptionsAnnotation), e.Binding+" "+e.Namespace,
			fmt.Sprintf("%s leaves alone %s, but that right %s; run `kubeverdict grants` again", p.Target, e, absent)).Severity = severity
	}
}

// gapIn says how a policy lets some write of its target by; "" if it does not.
func gapIn(stored *server.Server, p *cluster.Policy, target grant.Target) string {
	bindings := denying(stored, p)
	switch {
	case len(bindings) == 0:
		return "has no binding with the action Deny"
	case p.FailsOpen:
		return "has failurePolicy Ignore"
	case !matchesEvery(p.Match, target) || !slices.ContainsFunc(bindings, func(b *cluster.Binding) bool { return matchesEvery(b.Match, target) }):
		return "does not match every such write"
	}
	return ""
}

func matchesEvery(match *v1.MatchResources, target grant.Target) bool {
	whole := func(rule v1.NamedRuleWithOperations) bool {
		lacks := func(operation v1.OperationType) bool { return !includes(rule.Operations, operation) }
		return includes(rule.APIGroups, target.Group) && slices.Contains(rule.APIVersions, "*") && slices.Contains(rule.Resources, target.InRules()) &&
			len(rule.ResourceNames) == 0 && (rule.Scope == nil || *rule.Scope == v1.AllScopes) && !slices.ContainsFunc(target.Operations(), lacks)
	}
	return !narrows(match.NamespaceSelector) && !narrows(match.ObjectSelector) && len(match.ExcludeResourceRules) == 0 &&
		(len(match.ResourceRules) == 0 || slices.ContainsFunc(match.ResourceRules, whole))
}
