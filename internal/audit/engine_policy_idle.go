package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kyverno/kyverno/ext/wildcard"
	"github.com/kyverno/kyverno/pkg/utils/kube"
	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/suggest"
)

var enginePolicyIdle = &rule.Rule{Run: findIdleEnginePolicies, Rule: &finding.Rule{
	Name:     "engine-policy-idle",
	Severity: finding.Error,
	Summary:  "A policy of Gatekeeper's or Kyverno's names a kind that is not served, or reads a field that its objects lack.",
	Help: "It is an error if a constraint, a rule or a policy matches nothing at all, and a warning if the rest of it does. " +
		"A kind whose CRD may not be in the input is judged only by near misses. " +
		"Fields are checked in Kyverno's CEL policies, as `policy-reads-pruned-field` checks them.",
	Example: `apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: owned}
spec:
  rules:
    - name: owner
      match: {any: [{resources: {kinds: [deployments]}}]}
      validate: {failureAction: Enforce, pattern: {metadata: {labels: {owner: "?*"}}}}
`,
	Remedy: "Use the kind and the group that `kubectl api-resources` shows, and the field that `kubectl explain` shows.",
}}

func findIdleEnginePolicies(pass *rule.Pass) {
	var inCEL []*policy
	for _, item := range pass.Cluster.Items {
		object, target := item.Object, targetOf(pass, item)
		if engine, kind := pass.Cluster.Engines().Find(target.Kind.GroupKind()); engine == nil || kind.Role != server.RolePolicy {
			continue
		}
		switch target.Kind.Group {
		case "constraints.gatekeeper.sh":
			reportIdleKinds(pass, target, target.String(), constraintKinds(object))
		case "kyverno.io":
			rules, _, _ := unstructured.NestedSlice(object.Object, "spec", "rules")
			for i, written := range rules {
				name, _ := objpath.Of("name").Get(written)
				reportIdleKinds(pass, target, fmt.Sprintf("rule %v of %s", name, target), ruleKinds(object, objpath.Of("spec", "rules").Index(i).Key("match")))
			}
		case "policies.kyverno.io":
			inCEL = append(inCEL, asAdmissionPolicy(pass.Cluster.Server, target, object)...)
		}
	}
	for _, p := range inCEL {
		findIdleRules(pass, p)
	}
	for _, p := range inCEL {
		findPrunedReads(pass, p)
	}
}

// asAdmissionPolicy reads one of Kyverno's CEL policies, which have the fields of the API server's own.
// It returns none for a policy whose object is not that of the request.
func asAdmissionPolicy(stored *server.Server, target server.Target, object server.Object) []*policy {
	typed, err := controller.Decode[struct {
		Spec struct {
			v1.ValidatingAdmissionPolicySpec `json:",inline"`
			Mutations                        []v1.Mutation         `json:"mutations"`
			Targets                          any                   `json:"targetMatchConstraints"`
			Evaluation                       struct{ Mode string } `json:"evaluation"`
		} `json:"spec"`
	}](object)
	if err != nil || typed.Spec.MatchConstraints == nil || typed.Spec.Targets != nil || !slices.Contains([]string{"", "Kubernetes"}, typed.Spec.Evaluation.Mode) {
		return nil
	}
	spec := typed.Spec
	return []*policy{newPolicy(stored, &cluster.Policy{
		Target: target, Match: spec.MatchConstraints, Variables: spec.Variables, Conditions: spec.MatchConditions,
		Validations: spec.Validations, Annotations: spec.AuditAnnotations, Mutations: spec.Mutations,
	})}
}

// kindSelector is one kind that a policy matches. Its parts may have wildcards.
type kindSelector struct {
	groups        []string
	version, kind string
	at            objpath.Path
}

func constraintKinds(constraint server.Object) (selectors []kindSelector) {
	entries, _, _ := unstructured.NestedSlice(constraint.Object, "spec", "match", "kinds")
	for i, entry := range entries {
		fields, _ := entry.(map[string]any)
		list := func(key string) []string { // an empty one matches all
			if items, _, _ := unstructured.NestedStringSlice(fields, key); len(items) > 0 {
				return items
			}
			return []string{"*"}
		}
		for j, kind := range list("kinds") {
			selectors = append(selectors, kindSelector{list("apiGroups"), "*", kind, objpath.Of("spec", "match", "kinds").Index(i).Key("kinds").Index(j)})
		}
	}
	return selectors
}

func ruleKinds(object server.Object, match objpath.Path) (selectors []kindSelector) {
	written, _ := match.Get(object.Object)
	objpath.Walk(written, func(path objpath.Path, value any) bool {
		if text, isText := value.(string); isText && len(path) > 1 && path[len(path)-2].Key == "kinds" {
			group, version, kind, _ := kube.ParseKindSelector(text)
			selectors = append(selectors, kindSelector{[]string{group}, version, kind, slices.Concat(match, path)})
		}
		return true
	})
	return selectors
}

func reportIdleKinds(pass *rule.Pass, target server.Target, name string, selectors []kindSelector) {
	reasons, severity, outcome := make([]string, len(selectors)), finding.Error, " matches no request: not "
	for i, selector := range selectors {
		if reasons[i] = whyNoKind(pass.Cluster.Server, selector); reasons[i] == "" {
			severity, outcome = finding.Warning, " does not match "
		}
	}
	for i, selector := range selectors {
		if reasons[i] != "" {
			pass.ReportState(target, selector.at, selector.kind, name+outcome+selector.kind+", which "+reasons[i]).Severity = severity
		}
	}
}

// isOfSubresource reports whether a kind is one that only a subresource takes, and that discovery thus does not list.
func isOfSubresource(kind string) bool {
	return strings.HasSuffix(kind, "Options") || slices.Contains([]string{"Scale", "Eviction", "TokenRequest"}, kind)
}

// shortestSlip is the length from which a kind that is nearly a known one is unlikely to be another's.
const shortestSlip = 8

// whyNoKind says why no request is of a selected kind; "" if one may be.
func whyNoKind(stored *server.Server, s kindSelector) string {
	if strings.ContainsAny(s.kind, "*?") || isOfSubresource(s.kind) {
		return ""
	}
	var versions, elsewhere []string
	meant := ""
	for _, resource := range stored.Resources() {
		inGroup := slices.ContainsFunc(s.groups, func(group string) bool { return wildcard.Match(group, resource.Group) })
		switch kind := resource.Kind.Kind; {
		case kind != s.kind:
			if inGroup && (strings.EqualFold(s.kind, kind) || strings.EqualFold(s.kind, resource.Resource) || len(kind) >= shortestSlip && suggest.IsSlip(s.kind, kind)) {
				meant = kind
			}
		case !inGroup:
			elsewhere = append(elsewhere, resource.Group)
		case wildcard.Match(s.version, resource.Version):
			return ""
		default:
			versions = append(versions, resource.Version)
		}
	}
	isCertain := stored.IsComplete(cluster.DefinitionKind) || !slices.ContainsFunc(s.groups, func(group string) bool {
		return strings.ContainsAny(group, "*?") || !stored.AbsenceOf(schema.GroupResource{Group: group}).Certain
	})
	switch {
	case meant != "" && len(versions) == 0:
		return "is not served" + suggest.Aside(meant)
	case !isCertain:
		return ""
	case len(versions) > 0:
		return "is served in " + strings.Join(versions, ", ")
	case len(elsewhere) > 0:
		return fmt.Sprintf("is in the group %q", elsewhere[0])
	}
	return "is not served"
}
