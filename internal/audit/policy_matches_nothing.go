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
)

var matchesNothing = rule{&finding.Rule{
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
}, findIdleRules}

func findIdleRules(a *Audit, found func(finding.Finding)) {
	for _, p := range a.policies() {
		var idle []finding.Finding
		entries := 0
		for i, rule := range p.Match.ResourceRules {
			for j, written := range rule.Resources {
				entries++
				if why := a.whyIdle(rule.Rule, written, ptr.Deref(p.Match.MatchPolicy, v1.Equivalent)); why != "" {
					at := objpath.Of("spec", "matchConstraints", "resourceRules").Index(i).Key("resources").Index(j)
					idle = append(idle, a.at(p.Target, at, finding.Warning, why))
				}
			}
		}
		for _, f := range idle {
			outcome := " does not match %s"
			if len(idle) == entries {
				f.Severity, outcome = finding.Error, " matches no request: not %s"
			}
			f.Message = p.String() + fmt.Sprintf(outcome, f.Message)
			found(f)
		}
	}
}

func splitResource(written string) (name, subresource string) {
	name, subresource, _ = strings.Cut(written, "/")
	return name, subresource
}

// whyIdle names one resource of a rule and says why no request matches it; "" if one may.
func (a *Audit) whyIdle(rule v1.Rule, written string, matching v1.MatchPolicyType) string {
	name, _ := splitResource(written)
	var versions, elsewhere []string
	for _, resource := range a.cluster.Resources() {
		switch {
		case resource.Resource != name:
		case !includes(rule.APIGroups, resource.Group):
			elsewhere = append(elsewhere, resource.Group)
		case includes(rule.APIVersions, resource.Version):
			return ""
		case matching == v1.Equivalent && slices.ContainsFunc(a.cluster.Versions(resource), func(version string) bool { return includes(rule.APIVersions, version) }):
			return ""
		default:
			versions = append(versions, resource.Version)
		}
	}
	switch {
	case len(versions) > 0:
		return fmt.Sprintf("%s, which is served in %s", name, strings.Join(versions, ", "))
	case name == "*" || !a.isAbsent(rule.APIGroups, name):
		return ""
	case len(elsewhere) > 0:
		return fmt.Sprintf("%s, which is in the group %q", name, elsewhere[0])
	}
	var meant string
	for _, group := range rule.APIGroups {
		meant = cmp.Or(meant, a.cluster.AbsenceOf(schema.GroupResource{Group: group, Resource: name}).Closest)
	}
	if meant != "" {
		return fmt.Sprintf("%s, which is not served; did you mean %q?", name, meant)
	}
	return name + ", which is not served"
}
