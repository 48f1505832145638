package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/suggest"
)

var matchesNothing = &rule.Rule{Run: eachPolicy(findIdleRules), Rule: &finding.Rule{
	Name:     "policy-matches-nothing",
	Severity: finding.Error,
	Summary:  "A policy names a resource that is not served.",
	Help: "The server does not check `resourceRules` against its resources. It is an error if the policy matches nothing at all, and a warning if the rest of it does. " +
		"A group whose CRDs may not be in the input is judged only by near misses and by versions.",
	Example: `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: frozen}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployment]}]
  validations: [{expression: "false"}]
`,
	Remedy: "Use the plural, the group and the version that `kubectl api-resources` shows.",
}}

func findIdleRules(pass *rule.Pass, p *policy) {
	first, entries := len(pass.Findings), 0
	for i, rule := range p.Match.ResourceRules {
		for j, written := range rule.Resources {
			entries++
			if why := whyIdle(pass.Cluster.Server, rule.Rule, written, ptr.Deref(p.Match.MatchPolicy, v1.Equivalent)); why != "" {
				pass.ReportState(p.Target, objpath.Of("spec", "matchConstraints", "resourceRules").Index(i).Key("resources").Index(j), written, why)
			}
		}
	}
	idle, severity, outcome := pass.Findings[first:], finding.Warning, " does not match "
	if len(idle) == entries {
		severity, outcome = finding.Error, " matches no request: not "
	}
	for i := range idle {
		idle[i].Severity, idle[i].Message = severity, p.String()+outcome+idle[i].Message
	}
}

// whyIdle names one resource of a rule and says why no request matches it; "" if one may.
func whyIdle(stored *server.Server, rule v1.Rule, written string, matching v1.MatchPolicyType) string {
	name, _, _ := strings.Cut(written, "/")
	var versions, elsewhere []string
	for _, resource := range stored.Resources() {
		switch {
		case resource.Resource != name:
		case !includes(rule.APIGroups, resource.Group):
			elsewhere = append(elsewhere, resource.Group)
		case includes(rule.APIVersions, resource.Version):
			return ""
		case matching == v1.Equivalent && slices.ContainsFunc(stored.Versions(resource), func(version string) bool { return includes(rule.APIVersions, version) }):
			return ""
		default:
			versions = append(versions, resource.Version)
		}
	}
	switch {
	case len(versions) > 0:
		return fmt.Sprintf("%s, which is served in %s", name, strings.Join(versions, ", "))
	case name == "*" || !isAbsent(stored, rule.APIGroups, name):
		return ""
	case len(elsewhere) > 0:
		return fmt.Sprintf("%s, which is in the group %q", name, elsewhere[0])
	}
	var meant string
	for _, group := range rule.APIGroups {
		meant = cmp.Or(meant, stored.AbsenceOf(schema.GroupResource{Group: group, Resource: name}).Closest)
	}
	return name + ", which is not served" + suggest.Aside(meant)
}
