package audit

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"

	"github.com/kubeverdict/kubeverdict/internal/celreads"
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/grant"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/rule"
)

var subresourceGap = &rule.Rule{Run: eachPolicy(findSubresourceGaps), Rule: &finding.Rule{
	Name:     "subresource-gap",
	Severity: finding.Warning,
	Summary:  "A policy misses a subresource through which the fields that it guards can be written.",
	Help: "`pods` does not match `pods/ephemeralcontainers`, by which `kubectl debug` adds a container, nor `pods/resize`. " +
		"A Node's labels can be written through `nodes/status`, and a Namespace's through `namespaces/status` and `namespaces/finalize`. " +
		"`*` matches no subresource.",
	Example: `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: own-images}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}]
  validations: [{expression: "object.spec.containers.all(c, c.image.startsWith('example.com/'))"}]
`,
	Remedy: "Add the subresource, with the operation UPDATE, to the policy and its bindings. For containers, also read `spec.ephemeralContainers`.",
}}

// sideDoor is a way to write some fields of a resource that a rule for the resource does not match.
type sideDoor struct {
	resource     string
	subresources []string
	// front is the operation that a policy must guard for the door to matter.
	front  admission.Operation
	opens  func(celreads.Path) bool
	writes string
}

var sideDoors = []sideDoor{
	{"pods", []string{"ephemeralcontainers"}, admission.Create, func(path celreads.Path) bool {
		return slices.Contains([]string{"image", "imagePullPolicy", "command", "args", "env", "envFrom", "volumeMounts", "securityContext"}, containerField(path))
	}, "a container can be added"},
	{"pods", []string{"resize"}, admission.Create, func(path celreads.Path) bool { return containerField(path) == "resources" }, "a container's resources can be changed"},
	{"nodes", []string{"status"}, admission.Update, isLabel, "labels can be written"},
	{"namespaces", []string{"status", "finalize"}, admission.Update, isLabel, "labels can be written"},
}

func containerField(path celreads.Path) string {
	if len(path) > 3 && path[0] == "spec" && strings.HasSuffix(strings.ToLower(path[1]), "containers") {
		return path[3]
	}
	return ""
}

func isLabel(path celreads.Path) bool {
	return len(path) > 1 && path[0] == "metadata" && path[1] == "labels"
}

func findSubresourceGaps(pass *rule.Pass, p *policy) {
	for _, door := range sideDoors {
		// A grant's policy confines only what its role gives, and that is no subresource.
		if len(p.Validations) == 0 || strings.HasPrefix(p.Name, grant.PolicyPrefix) || !p.sees(door.resource, "", door.front) || !slices.ContainsFunc(p.objectReads(), door.opens) {
			continue
		}
		var missed []string
		for _, subresource := range door.subresources {
			if !p.sees(door.resource, subresource, admission.Update) {
				missed = append(missed, door.resource+"/"+subresource)
			}
		}
		if len(missed) > 0 {
			pass.ReportState(p.Target, objpath.Of("spec", "matchConstraints", "resourceRules"), strings.Join(missed, " "),
				fmt.Sprintf("%s guards %s, but not %s, through which %s", p.Target, door.resource, strings.Join(missed, " or "), door.writes))
		}
	}
}

// sees reports whether the rules of the policy, and of one of its bindings if it has any, match a request in the core group.
func (p *policy) sees(resource, subresource string, operation admission.Operation) bool {
	namespace := map[string]string{"pods": corev1.NamespaceDefault}[resource]
	request := admission.NewAttributesRecord(nil, nil, schema.GroupVersionKind{}, namespace, "", corev1.SchemeGroupVersion.WithResource(resource), subresource, operation, nil, false, nil)
	matches := func(rule v1.NamedRuleWithOperations) bool {
		return (&rules.Matcher{Rule: rule.RuleWithOperations, Attr: request}).Matches()
	}
	covers := func(match *v1.MatchResources) bool {
		return (len(match.ResourceRules) == 0 || slices.ContainsFunc(match.ResourceRules, matches)) &&
			!slices.ContainsFunc(match.ExcludeResourceRules, func(rule v1.NamedRuleWithOperations) bool { return len(rule.ResourceNames) == 0 && matches(rule) })
	}
	return covers(p.Match) && (len(p.Bindings) == 0 || slices.ContainsFunc(p.Bindings, func(b *cluster.Binding) bool { return covers(b.Match) }))
}
