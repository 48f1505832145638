package accessdiff

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/authz"
)

// Escalated is the rule for new access that deserves a second look.
var Escalated = &finding.Rule{
	Name:     "access-escalated",
	Severity: finding.Warning,
	Summary:  "A change gives access that is anonymous, reads Secrets, or leads to more access.",
	Help: "It needs --base. Access leads to more if it can impersonate, bind or escalate, get a token or a certificate, " +
		"start or enter a Pod, reach a kubelet, change admission or a policy engine, or use an SCC other than a restricted one.",
	Remedy: "Narrow the role or its binding, or waive the finding with the reason why it is needed.",
}

// Locator returns the place of a field of an object; false if the object is not in the change's files.
type Locator func(object server.Target, field objpath.Path) (finding.Place, bool)

// mostReasons bounds the permissions that one finding names. The entry has them all.
const mostReasons = 3

// Findings returns one for each subject whose new access is dangerous, at the binding or role that the change touched.
func (d Diff) Findings(locate Locator) (findings []finding.Finding) {
	for _, entry := range d.Entries {
		var (
			reasons []string
			first   *authz.Binding
		)
		for _, p := range entry.Gained {
			consequence := p.Consequence()
			if isAnonymous(entry.Subject) {
				consequence = "needs no credentials"
			}
			if consequence == "" {
				continue
			}
			reasons = append(reasons, fmt.Sprintf("%s, which %s", p, consequence))
			first = cmp.Or(first, p.binding)
		}
		if first == nil {
			continue
		}
		if len(reasons) > mostReasons {
			reasons = append(reasons[:mostReasons], fmt.Sprintf("and %d more", len(reasons)-mostReasons))
		}
		found := Escalated.At(finding.Place{}, fmt.Sprintf("%s gains %s", entry.Subject, strings.Join(reasons, "; ")))
		found.Hint = "through " + first.String()
		for _, cause := range d.causes(entry.Subject, first) {
			if place, ok := locate(cause.object, cause.field); ok {
				found.Place = place
				found.Subject = cause.object.Subject()
				break
			}
		}
		findings = append(findings, found)
	}
	return findings
}

type cause struct {
	object server.Target
	field  objpath.Path
}

// causes returns what may have made a binding give a subject more, the likeliest first.
func (d Diff) causes(subject finding.Subject, binding *authz.Binding) []cause {
	i := slices.IndexFunc(binding.Subjects, func(written rbacv1.Subject) bool { return subjectOf(written) == subject })
	ofBinding := cause{server.BindingTarget(binding), objpath.Of("subjects").Index(i)}
	ofRoles := append(d.changedParts(server.RoleTarget(binding), map[string]bool{}), cause{server.RoleTarget(binding), objpath.Of("rules")})
	wasBound := slices.ContainsFunc(d.before.held[subject], func(b *authz.Binding) bool { return b.Namespace == binding.Namespace && b.Role == binding.Role })
	if wasBound {
		return append(ofRoles, ofBinding)
	}
	return append([]cause{ofBinding}, ofRoles...)
}

// changedParts returns the roles that a ClusterRole aggregates, at any depth, and that are new or different.
func (d Diff) changedParts(role server.Target, seen map[string]bool) (causes []cause) {
	whole := named(d.after.clusterRoles, role.Name)
	if role.Kind != clusterRoleKind || whole == nil || seen[role.Name] {
		return nil
	}
	seen[role.Name] = true
	parts, _ := authz.PartsOf(whole, d.after.clusterRoles) // then it has none
	for _, part := range parts {
		if old := named(d.before.clusterRoles, part.Name); old == nil || !reflect.DeepEqual(old.Rules, part.Rules) || !reflect.DeepEqual(old.Labels, part.Labels) {
			target := server.Target{Kind: clusterRoleKind, Name: part.Name}
			causes = append(append(causes, d.changedParts(target, seen)...), cause{target, objpath.Of("rules")})
		}
	}
	return causes
}

func named(roles []*rbacv1.ClusterRole, name string) *rbacv1.ClusterRole {
	if i := slices.IndexFunc(roles, func(role *rbacv1.ClusterRole) bool { return role.Name == name }); i >= 0 {
		return roles[i]
	}
	return nil
}
