package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/authz"
	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/suggest"
)

var rbacUnknownName = &rule.Rule{Run: findUnknownNames, Rule: &finding.Rule{
	Name:     "rbac-unknown-name",
	Severity: finding.Warning,
	Summary:  "A role names a verb, a resource or an API group that does not exist.",
	Help: "The server stores such a rule without a word, and it matches no request. " +
		"A resource counts only if none of the rule's groups has it. " +
		"A group whose CRDs may not be in the input is judged only by near misses, and what earlier releases served is left alone.",
	Example: `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
rules: [{apiGroups: [""], resources: [deployments], verbs: [get]}]
`,
	Remedy: "Use the plural and the group that `kubectl api-resources` shows.",
}}

// removedResources were served by earlier releases, or are served only behind a feature gate. Charts name them to suit every cluster.
var removedResources = []string{
	"podsecuritypolicies", "podpresets", "initializerconfigurations", "clustercidrs", "resourceclasses", "podschedulingcontexts", "thirdpartyresources",
}

// unservedSubresources are authorized by the kubelet or by an admission plugin, or lead to a node.
var unservedSubresources = map[string][]string{
	"pods":                       {"log", "exec", "attach", "portforward", "proxy"},
	"nodes":                      {"proxy", "log", "metrics", "stats", "spec", "configz", "healthz", "pods", "checkpoint"},
	"services":                   {"proxy"},
	"certificatesigningrequests": {"nodeclient", "selfnodeclient", "selfnodeserver"},
}

func findUnknownNames(pass *rule.Pass) {
	names := &nameJudge{cluster: pass.Cluster.Server, resources: map[string]string{}}
	for _, item := range pass.Cluster.Items {
		target := targetOf(pass, item)
		if target.Kind.Group != rbacv1.GroupName {
			continue
		}
		var rules []rbacv1.PolicyRule
		switch role := pass.Cluster.Stored(target).(type) {
		case *rbacv1.Role:
			rules = role.Rules
		case *rbacv1.ClusterRole:
			// An aggregate only repeats its parts, and the server's own roles are not the user's to mend.
			if role.AggregationRule == nil && role.Labels["kubernetes.io/bootstrapping"] == "" {
				rules = role.Rules
			}
		}
		for i, rule := range rules {
			names.report(pass, target, objpath.Of("rules").Index(i), rule)
		}
	}
}

type nameJudge struct {
	cluster *server.Server
	served  []server.Resource
	// resources remembers what is wrong with each resource of some groups.
	resources map[string]string
}

func (j *nameJudge) report(pass *rule.Pass, role server.Target, at objpath.Path, rule rbacv1.PolicyRule) {
	if len(rule.NonResourceURLs) > 0 {
		return
	}
	if j.served == nil {
		j.served = j.cluster.Resources()
	}
	check := func(list string, values []string, judge func(string) string) {
		for i, value := range values {
			if message := judge(value); message != "" {
				pass.ReportState(role, at.Key(list).Index(i), value, fmt.Sprintf("%s names %s", role, message))
			}
		}
	}
	earlier := len(pass.Findings)
	check("apiGroups", rule.APIGroups, j.group)
	// These verbs name things that are no resources of the rule's groups.
	special := func(verb string) bool {
		return strings.Contains(verb, ":") || verb == "request-serviceaccounts-token-audience"
	}
	if len(pass.Findings) == earlier && !slices.ContainsFunc(rule.Verbs, special) {
		check("resources", rule.Resources, func(resource string) string {
			key := fmt.Sprintf("%q %s", rule.APIGroups, resource)
			if _, known := j.resources[key]; !known {
				j.resources[key] = j.resource(rule.APIGroups, resource)
			}
			return j.resources[key]
		})
	}
	check("verbs", rule.Verbs, func(verb string) string { return j.verb(verb, rule) })
}

func (j *nameJudge) group(group string) string {
	groups := make([]string, len(j.served))
	for i, resource := range j.served {
		groups[i] = resource.Group
	}
	withoutVersion, _, hasVersion := strings.Cut(group, "/")
	var meant string
	switch {
	case group == rbacv1.APIGroupAll || group == "extensions" || slices.Contains(groups, group):
		return ""
	case group == "v1" || group == "core":
		return fmt.Sprintf(`the API group %q, which does not exist; the core group is written ""`, group)
	case hasVersion:
		meant = withoutVersion
	case len(validation.IsDNS1123Subdomain(group)) > 0:
		meant = suggest.Closest(group, groups)
	default:
		// Any other may be that of a CRD or of an aggregated server, unless it is a served one cut short or mistyped.
		i := slices.IndexFunc(groups, func(served string) bool {
			return served != "" && (suggest.IsSlip(group, served) || !strings.Contains(group, ".") && strings.HasPrefix(served, group+"."))
		})
		if i < 0 {
			return ""
		}
		meant = groups[i]
	}
	return fmt.Sprintf("the API group %q, which does not exist%s", group, suggest.Aside(meant))
}

func (j *nameJudge) resource(groups []string, written string) string {
	name, subresource, _ := strings.Cut(written, "/")
	if slices.Contains(server.VirtualResources, name) || slices.Contains(removedResources, name) || slices.Contains(groups, rbacv1.APIGroupAll) {
		return ""
	}
	var meant, elsewhere string
	for _, resource := range j.served {
		switch {
		case resource.Resource == name && slices.Contains(groups, resource.Group):
			return j.subresource(resource, subresource)
		case resource.Resource == name:
			elsewhere = fmt.Sprintf("; it is in the group %q", resource.Group)
		case slices.Contains(resource.Aliases, strings.ToLower(name)) && slices.Contains(groups, resource.Group):
			meant = resource.Resource
		}
	}
	for _, group := range groups {
		absence := j.cluster.AbsenceOf(schema.GroupResource{Group: group, Resource: name})
		if !absence.Certain || !absence.GroupServed || mayBeTurnedOn(group, name) {
			return ""
		}
		meant = cmp.Or(meant, absence.Closest)
	}
	if elsewhere != "" {
		return fmt.Sprintf("the resource %q, which none of the rule's groups has%s", name, elsewhere)
	}
	return fmt.Sprintf("the resource %q, which does not exist%s", name, suggest.Aside(meant))
}

// mayBeTurnedOn reports whether a built-in group has a resource in a version that is not served by default.
func mayBeTurnedOn(group, name string) bool {
	scheme, _ := codec.SchemeFor(group)
	for kind := range scheme.AllKnownTypes() {
		if plural, _ := meta.UnsafeGuessKindToResource(kind); kind.Group == group && plural.Resource == name && kind.Version != runtime.APIVersionInternal {
			return true
		}
	}
	return false
}

// subresource reports only a near miss, since any program may ask the authorizer about a subresource of its own invention.
func (j *nameJudge) subresource(resource server.Resource, name string) string {
	known := slices.Concat(j.cluster.Subresources(resource), unservedSubresources[resource.Resource], []string{"status", "scale", "finalizers"})
	if name == "" || slices.Contains(known, name) {
		return ""
	}
	if meant := suggest.Closest(name, known); meant != "" {
		return fmt.Sprintf("the subresource %q, which does not exist%s", resource.Resource+"/"+name, suggest.Aside(meant))
	}
	return ""
}

// verb lets a rule for a group that is not built in have verbs of its own, unless one is a near miss.
func (j *nameJudge) verb(verb string, rule rbacv1.PolicyRule) string {
	if authz.IsVerb(verb) {
		return ""
	}
	meant := suggest.Closest(verb, authz.Verbs)
	builtIn := !slices.ContainsFunc(rule.APIGroups, func(group string) bool {
		return !slices.ContainsFunc(j.served, func(resource server.Resource) bool { return resource.Group == group && !resource.Custom })
	})
	if !builtIn && !suggest.IsSlip(verb, meant) {
		return ""
	}
	return fmt.Sprintf("the verb %q, which Kubernetes does not use%s", verb, suggest.Aside(meant))
}
