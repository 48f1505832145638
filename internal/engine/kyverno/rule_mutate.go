package kyverno

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"reflect"
	"slices"

	"github.com/go-logr/logr"
	"github.com/kyverno/kyverno/pkg/engine/mutate/patch"
	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/engine/kyverno/expr"
	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/admit"
)

// lastRuleOutput is the key under which a request remembers the object as the rules left it.
const lastRuleOutput = "kyverno-rules"

// mutateByRules is the answer of the mutating webhook for ClusterPolicy and Policy.
// It is called a second time only if something else has changed the object since.
func (c *call) mutateByRules(ctx context.Context) error {
	reinvocation := c.GetReinvocationContext()
	if last, called := reinvocation.Value(lastRuleOutput).(server.Object); called && reflect.DeepEqual(last, c.Object) {
		return nil
	}
	current := *c
	for _, p := range c.rulePolicies {
		if !p.mutates() || !p.takes(ctx, current.Request) {
			continue
		}
		if err := current.mutateByPolicy(ctx, p); err != nil {
			return err
		}
	}
	if current.Object != c.Object {
		if err := admit.Mutate(c.Attributes, c.Interfaces, current.Object); err != nil {
			return err
		}
	}
	output, err := admit.Unstructured(c.GetObject(), c.Attributes, c.Interfaces)
	reinvocation.SetValue(lastRuleOutput, output)
	return err
}

// mutateByPolicy replaces the call's request with one that has the mutated object. A policy with a rule in error changes nothing.
func (c *call) mutateByPolicy(ctx context.Context, p *rulePolicy) error {
	before := c.Request
	for _, r := range p.rules {
		if !r.mutates() || !c.isMatchedBy(p, r) {
			continue
		}
		result := c.runRule(ctx, p, r, (*ruleRun).mutate)
		result.undecided = cmp.Or(result.undecided, result.lookups.doubt())
		if result.undecided == nil && result.status != skipped && c.doubt != "" {
			result.undecided = review.Unavailable(c.doubt)
		}
		switch {
		case result.status == inError:
			c.Request = before
			return c.refuseForMutation(p, r, result)
		case result.undecided != nil:
			c.Trace.MightMutate(p.described, result.undecided.Error())
		case result.status == skipped:
			c.observeRule(p, r, result, true)
			continue
		default:
			c.ExplainChange(p.described, r.field, c.Object, result.objects[0], result.lookups.readSecret)
			c.Request = c.WithObject(result.objects[0])
		}
		if p.spec.ApplyRules == "One" {
			break
		}
	}
	return nil
}

// refuseForMutation is the answer for a rule in error, which is nil if that does not surely refuse the request.
func (c *call) refuseForMutation(p *rulePolicy, r *rule, result ruleResult) error {
	switch {
	case p.failurePolicy() == v1.Ignore:
		c.Explain(p.described, r.field, "rule "+r.Name+" is in error, which its failurePolicy ignores")
		return nil
	case result.undecided != nil:
		c.Trace.CannotEvaluate(p.described, result.undecided.Error())
		return nil //nolint:nilerr // The trace makes the verdict unknown.
	}
	c.Denied(c.denialBy(p, r, result))
	return review.Refusal("mutate.kyverno.svc-fail", http.StatusBadRequest, "",
		fmt.Sprintf("mutation policy %[1]s error: failed to apply policy %[1]s rules [%s: %s]", p.described.Name, r.Name, result.message))
}

// mutate is the body of a mutating rule. It passes if it changes the object.
func (run *ruleRun) mutate(_ context.Context, scope expr.Scope) ruleResult {
	if run.rule.Mutate.ForEach != nil {
		return run.patchLoops(scope, run.rule.Mutate.ForEach, run.Object, 0)
	}
	// Kyverno fills in the whole rule, so a variable in error counts wherever it is, and references start there.
	filled, err := substituted(scope, ruleText{Context: run.rule.Context, Preconditions: run.rule.Preconditions, Mutate: run.rule.Mutate})
	if err != nil {
		return resultOfError("variable substitution failed", err)
	}
	return filled.Mutate.applyTo(run.Object)
}

// changed is the result of a mutation that has made one object of another.
func changed(before, after server.Object) ruleResult {
	if reflect.DeepEqual(before, after) {
		return ruleResult{}
	}
	return ruleResult{status: passed, objects: []server.Object{after}}
}

// applyTo takes a patch whose variables are filled in.
func (p Patch) applyTo(object server.Object) ruleResult {
	patcher := patch.NewPatchesJSON6902(p.JSONPatch)
	switch {
	case p.StrategicMerge != nil:
		patcher = patch.NewPatchStrategicMerge(p.StrategicMerge)
	case p.JSONPatch == "":
		return ruleResult{status: inError, message: "empty mutate rule"}
	}
	text, _ := object.MarshalJSON() // It came from JSON.
	text, err := patcher.Patch(logr.Discard(), text)
	if err != nil {
		return resultOfError("failed to patch resource", err)
	}
	mutated := &unstructured.Unstructured{}
	if err := mutated.UnmarshalJSON(text); err != nil {
		return resultOfError("failed to unmarshal patched resource", err)
	}
	return changed(object, mutated)
}

// patchLoops lets the variables of each loop see what the loops before it have done, but not its own earlier rounds.
func (run *ruleRun) patchLoops(scope expr.Scope, loops []patchLoop, object server.Object, nesting int) ruleResult {
	current := object
	for _, loop := range loops {
		elements, err := scope.List(loop.List)
		if err != nil {
			return resultOfError("failed to evaluate list "+loop.List, err)
		}
		rounds := slices.All(elements)
		if loop.Order == "Descending" || loop.Order == "" && loop.StrategicMerge != nil {
			rounds = slices.Backward(elements)
		}
		within, before := scope.Afresh(), current
		for i, element := range rounds {
			if element == nil {
				continue
			}
			switch result := run.patchElement(within.WithElement(element, i, nesting), loop, current, nesting); {
			case result.undecided != nil || result.status == inError:
				result.message = "failed to mutate elements: " + result.message
				return result
			case result.status == passed:
				current = result.objects[0]
			}
		}
		if current != before {
			scope = withObject(scope, current)
		}
	}
	return changed(object, current)
}

func (run *ruleRun) patchElement(scope expr.Scope, loop patchLoop, object server.Object, nesting int) ruleResult {
	scope, result, enters := run.enter(scope, loop.Loop)
	switch {
	case !enters:
		return result
	case len(loop.ForEach) > 0:
		return run.patchLoops(scope, loop.ForEach, object, nesting+1)
	}
	filled, err := substituted(scope, loop.Patch)
	if err != nil {
		return resultOfError("variable substitution failed", err)
	}
	return filled.applyTo(object)
}
