package audit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
	"github.com/kubeverdict/kubeverdict/selector"
)

var selectorUnsatisfiable = &rule.Rule{Run: findUnsatisfiable, Rule: &finding.Rule{
	Name:     "selector-unsatisfiable",
	Severity: finding.Warning,
	Summary:  "No labels can satisfy a selector.",
	Help: "All the terms of a selector must hold, so two that contradict each other select nothing. " +
		"It also fires where a policy's selector contradicts its binding's, or a workload's `nodeSelector` its required node affinity.",
	Example: `apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: isolate}
spec:
  podSelector:
    matchLabels: {tier: web}
    matchExpressions: [{key: tier, operator: In, values: [batch]}]
`,
	Remedy: "Put alternatives in the values of one `In`.",
}}

func findUnsatisfiable(pass *rule.Pass) {
	findEmptySelectors(pass)
	eachPolicy(findDisjointBindings)(pass)
	findUnschedulable(pass)
}

// canonical leaves out a malformed term, which only widens the selector.
func canonical(written *metav1.LabelSelector) selector.Selector {
	if written == nil {
		return selector.Selector{}
	}
	var terms []selector.Requirement
	for key, value := range written.MatchLabels {
		terms = append(terms, selector.Requirement{Key: key, Operator: selector.In, Values: []string{value}})
	}
	for _, term := range written.MatchExpressions {
		terms = append(terms, selector.Requirement{Key: term.Key, Operator: selector.Operator(term.Operator), Values: term.Values})
	}
	s, _ := selector.Labels(terms...)
	return s
}

func findEmptySelectors(pass *rule.Pass) {
	for _, item := range pass.Cluster.Items {
		target := targetOf(pass, item)
		if resource, served := pass.Cluster.Resolve(target.Kind); !served || resource.Custom || target.Kind.Kind == "CustomResourceDefinition" {
			continue // what another controller makes of a selector is not known
		}
		objpath.Walk(item.Object.Object, func(path objpath.Path, value any) bool {
			fields, _ := value.(map[string]any)
			var written metav1.LabelSelector
			if fields["matchExpressions"] != nil && strings.Contains(strings.ToLower(path.String()), "selector") && !slices.Contains(path, objpath.Step{Key: "nodeAffinity"}) &&
				runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &written) == nil && canonical(&written).Unsatisfiable() {
				pass.ReportState(target, path, "", fmt.Sprintf("%s of %s selects nothing: its terms contradict each other", path, target))
			}
			return path[0].Key != "metadata" && path[0].Key != "status"
		})
	}
}

func findDisjointBindings(pass *rule.Pass, p *policy) {
	for _, b := range p.Bindings {
		compare := func(field string, ofPolicy, ofBinding *metav1.LabelSelector) {
			if x, y := canonical(ofPolicy), canonical(ofBinding); !x.Unsatisfiable() && !y.Unsatisfiable() && x.Intersect(y).Unsatisfiable() {
				pass.ReportState(b.Target, objpath.Of("spec", "matchResources", field), "",
					fmt.Sprintf("the %s of %s (%s) contradicts its policy's (%s), so it applies to nothing", field, b.Target, y, x))
			}
		}
		compare("namespaceSelector", p.Match.NamespaceSelector, b.Match.NamespaceSelector)
		compare("objectSelector", p.Match.ObjectSelector, b.Match.ObjectSelector)
	}
}

func findUnschedulable(pass *rule.Pass) {
	workloads := controller.Workloads(pass.Cluster.Server)
	for _, namespace := range slices.Sorted(maps.Keys(workloads)) {
		for _, w := range workloads[namespace] {
			terms := w.RequiredNodeTerms()
			if len(terms) > 0 && !slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool {
				both := &metav1.LabelSelector{MatchLabels: w.Spec.NodeSelector}
				for _, e := range term.MatchExpressions {
					both.MatchExpressions = append(both.MatchExpressions, metav1.LabelSelectorRequirement{Key: e.Key, Operator: metav1.LabelSelectorOperator(e.Operator), Values: e.Values})
				}
				return !canonical(both).Unsatisfiable()
			}) {
				at := objpath.Of(workload.PodSpecPath(w.Kind.GroupKind())...).Key("affinity").Key("nodeAffinity")
				pass.ReportState(w.Target, at, "", "no Node can satisfy the node selector and affinity of "+w.String())
			}
		}
	}
}
