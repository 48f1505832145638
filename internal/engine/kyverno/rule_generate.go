package kyverno

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kyverno/kyverno/pkg/utils/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/engine/kyverno/expr"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// This file is the body of a generating rule: which objects it makes. The generator stores them.

// templates returns the rule's own, or those of its loops.
func (g *generateText) templates() []Template {
	if g.ForEach == nil {
		return []Template{g.Template}
	}
	templates := make([]Template, len(g.ForEach))
	for i, loop := range g.ForEach {
		templates[i] = loop.Template
	}
	return templates
}

// kinds returns those that the template makes.
func (t *Template) kinds() []schema.GroupVersionKind {
	if len(t.CloneList.Kinds) == 0 {
		return []schema.GroupVersionKind{schema.FromAPIVersionAndKind(t.APIVersion, t.Kind)}
	}
	kinds := make([]schema.GroupVersionKind, len(t.CloneList.Kinds))
	for i, written := range t.CloneList.Kinds {
		kinds[i] = schema.FromAPIVersionAndKind(kube.GetKindFromGVK(written))
	}
	return kinds
}

// generatedKinds returns those that a policy makes. It reads them too, to clone them and to see whether they exist.
func generatedKinds(policy server.Object) (kinds []schema.GroupKind) {
	list := objpath.Of("spec", "rules").List(policy.Object)
	for _, item := range list {
		written, _ := item.(map[string]any)
		generate, err := recast[*generateText](written["generate"])
		if generate == nil || err != nil {
			continue
		}
		for _, template := range generate.templates() {
			for _, kind := range template.kinds() {
				if len(expr.Variables(kind.String())) == 0 {
					kinds = append(kinds, kind.GroupKind())
				}
			}
		}
	}
	return kinds
}

func (run *ruleRun) generate(_ context.Context, scope expr.Scope) ruleResult {
	written := run.rule.Generate
	if written.ForEach == nil {
		return run.instantiate(scope, written.Template)
	}
	all := ruleResult{status: passed}
	gather := func(result ruleResult) { // an element in error does not stop the others
		all.objects, all.undecided = append(all.objects, result.objects...), cmp.Or(all.undecided, result.undecided)
	}
	for _, loop := range written.ForEach {
		elements, err := scope.List(loop.List)
		if err != nil {
			gather(resultOfError("failed to evaluate list", err))
		}
		for i, element := range elements {
			if element == nil {
				continue
			}
			within, result, enters := run.enter(scope.WithElement(element, i, 0), loop.Loop)
			if enters {
				result = run.instantiate(within, loop.Template)
			}
			gather(result)
		}
	}
	return all
}

func (run *ruleRun) instantiate(scope expr.Scope, written Template) ruleResult {
	template, err := substituted(scope, written)
	if err != nil {
		return resultOfError("variable substitution failed", err)
	}
	result := ruleResult{status: passed}
	for _, kind := range template.kinds() {
		sources, err := run.sourcesOf(template, kind)
		if err != nil {
			return resultOfError("failed to find what to generate", err)
		}
		for _, source := range sources {
			object := source.DeepCopy()
			if len(template.CloneList.Kinds) == 0 {
				object.SetName(template.Name)
			}
			if source.GetNamespace() != template.Namespace && template.Data == nil {
				object.SetOwnerReferences(nil)
			}
			for _, key := range []string{"uid", "resourceVersion", "creationTimestamp", "managedFields"} {
				unstructured.RemoveNestedField(object.Object, "metadata", key)
			}
			object.SetGroupVersionKind(kind)
			object.SetNamespace(template.Namespace)
			object.SetLabels(labels.Merge(object.GetLabels(), run.provenance()))
			if template.Data != nil || server.TargetOf(object) != server.TargetOf(source) { // nothing is cloned onto itself
				result.objects = append(result.objects, object)
			}
		}
	}
	return result
}

// sourcesOf returns the objects to copy: the template's data, or those that it clones.
func (run *ruleRun) sourcesOf(template Template, kind schema.GroupVersionKind) ([]server.Object, error) {
	switch {
	case template.Clone.Name != "":
		source, err := run.lookups.get(kind, template.Clone.Namespace, template.Clone.Name)
		return []server.Object{source}, err
	case len(template.CloneList.Kinds) > 0:
		selector, err := metav1.LabelSelectorAsSelector(cmp.Or(template.CloneList.Selector, &metav1.LabelSelector{}))
		if err != nil {
			return nil, err
		}
		return run.lookups.list(kind, template.CloneList.Namespace, selector)
	case template.Data == nil:
		return nil, nil
	}
	fields, isMap := template.Data.(map[string]any)
	if !isMap {
		return nil, errors.New("its data is not a map")
	}
	return []server.Object{{Object: fields}}, nil
}

// provenance returns the labels by which Kyverno knows what it has generated.
func (run *ruleRun) provenance() map[string]string {
	const prefix = "generate.kyverno.io/"
	trigger := run.Subject()
	return map[string]string{
		"app.kubernetes.io/managed-by": "kyverno",
		prefix + "policy-name":         run.policy.described.Name, prefix + "policy-namespace": run.policy.described.Namespace, prefix + "rule-name": run.rule.Name,
		prefix + "trigger-group": run.Kind.Group, prefix + "trigger-version": run.Kind.Version, prefix + "trigger-kind": run.Kind.Kind,
		prefix + "trigger-namespace": trigger.GetNamespace(), prefix + "trigger-uid": string(trigger.GetUID()),
	}
}

// isTriggeredByDeletes is true only of a rule that asks for them by name.
func (r *ruleText) isTriggeredByDeletes() bool {
	return slices.ContainsFunc(r.Match.filters(), func(f Filter) bool { return slices.Contains(f.Resources.Operations, "DELETE") })
}
