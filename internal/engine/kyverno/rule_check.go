package kyverno

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apiserver/pkg/admission"

	"github.com/kubeverdict/kubeverdict/internal/engine/kyverno/expr"
	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// This file is the body of a validating rule.

func (run *ruleRun) validate(ctx context.Context, scope expr.Scope) ruleResult {
	switch written := run.rule.Validate; {
	case written.Manifests != nil:
		return ruleResult{undecided: run.rule.uses("validate.manifests")}
	case written.Assert != nil:
		return ruleResult{undecided: run.rule.uses("validate.assert")}
	case written.CEL != nil:
		return run.validateCEL(ctx)
	}
	result := run.validateObject(scope, run.Object)
	if result.status != failed || !run.allowsExistingViolations() {
		return result
	}
	asCreated := withObject(scope, run.Old).WithRequest(map[string]any{"operation": string(admission.Create), "oldObject": map[string]any{}})
	switch before := run.validateObject(asCreated, run.Old); {
	case before.undecided != nil:
		return before
	case before.status == failed:
		return ruleResult{message: "the old object broke it too, and existing violations are allowed"}
	}
	return result
}

// allowsExistingViolations reports whether the rule passes an update if the old object, created anew, would fail it too.
// Kyverno never finds that so for a rule with preconditions, and does not ask if only an override enforces the rule.
func (run *ruleRun) allowsExistingViolations() bool {
	written := run.rule.Validate
	return run.GetOperation() == admission.Update && orTrue(written.AllowExistingViolations) && run.rule.Preconditions == nil &&
		(cmp.Or(written.Action, run.policy.spec.Action).enforces() || !run.policy.enforces(written, run.Request)) &&
		(run.GetSubresource() == "" || slices.ContainsFunc(run.rule.Match.kinds(), func(kind string) bool { return selectsKind(kind, run.Kind, "") })) &&
		run.rule.matches(candidate{call: &run.call, object: run.Old, operation: admission.Create, byNobody: true})
}

// validateObject takes nil for the object of a delete.
func (run *ruleRun) validateObject(scope expr.Scope, object server.Object) ruleResult {
	if run.rule.Validate.PodSecurity != nil {
		return run.validatePodSecurity(object)
	}
	fields, _ := review.Value(object).(map[string]any)
	return run.check(scope, run.rule.Validate.Check, subject{fields: fields}, 0)
}

// subject is what patterns are matched against: the object, or an element of a foreach.
type subject struct {
	fields    map[string]any
	isElement bool
}

// check is given how many loops lie around it.
func (run *ruleRun) check(scope expr.Scope, check Check, of subject, nesting int) ruleResult {
	switch {
	case check.Deny != nil:
		return run.deny(scope, check.Deny.Conditions)
	case check.Pattern != nil || check.AnyPattern != nil:
		result := run.validatePatterns(scope, check, of.fields)
		if of.isElement && result.status == failed {
			result.field = run.placeWithin(of.fields, result.field)
		}
		return result
	case check.ForEach != nil:
		return run.checkLoops(scope, check.ForEach, of, nesting)
	}
	return ruleResult{undecided: run.rule.uses("a validation that is none of Kyverno's")}
}

func (run *ruleRun) deny(scope expr.Scope, conditions *expr.Conditions) ruleResult {
	outcome, err := scope.Evaluate(conditions)
	switch {
	case err != nil:
		return resultOfError("failed to check deny conditions", err)
	case !outcome.Holds:
		return ruleResult{status: passed}
	}
	result := ruleResult{status: failed, message: "validation error: rule " + run.rule.Name + " failed", details: run.describe(outcome)}
	if written := outcome.Message(run.rule.Validate.Message); written != "" {
		if result.message, err = run.message(scope, written); err != nil {
			result.message = outcome.Message()
		}
	}
	return result
}

// checkLoops stops at the first element that fails. A list that is in error counts only if no element of another was checked.
func (run *ruleRun) checkLoops(scope expr.Scope, loops []checkLoop, of subject, nesting int) ruleResult {
	var overall, undecided ruleResult
	for _, loop := range loops {
		elements, err := scope.List(loop.List)
		switch {
		case isUnavailable(err):
			undecided = resultOfError("", err)
		case err != nil && !expr.IsUnknownKey(err) && overall.status != passed:
			overall = resultOfError("failed to evaluate list", err)
		}
		within := scope.Afresh()
		for i, element := range elements {
			if element == nil {
				continue
			}
			switch result := run.checkElement(within.WithElement(element, i, nesting), loop, element, of, nesting); {
			case result.undecided != nil: // a later one that fails refuses the object either way
				undecided = result
			case result.status == passed:
				overall = result
			case result.status != skipped:
				result.message = "validation failure: " + result.message
				return result
			}
		}
	}
	if undecided.undecided != nil {
		return undecided
	}
	return overall
}

func (run *ruleRun) checkElement(scope expr.Scope, loop checkLoop, element any, of subject, nesting int) ruleResult {
	fields, isMap := element.(map[string]any)
	switch {
	case isMap && orTrue(loop.ElementScope):
		of = subject{fields, true}
	case loop.ElementScope != nil && *loop.ElementScope:
		return resultOfError("failed to process foreach",
			fmt.Errorf("cannot use elementScope=true foreach rules for elements that are not maps, expected type=map got type=%T", element))
	}
	scope, result, enters := run.enter(scope, loop.Loop)
	if !enters {
		return ruleResult{undecided: result.undecided} // Kyverno also passes over an element whose preconditions are in error
	}
	result = run.check(scope, loop.Check, of, nesting+1)
	if isMap && result.status == failed && result.field == nil {
		result.field = run.placeWithin(fields, nil)
	}
	return result
}

// placeWithin returns the path in the object of a place in an element, or nil if the element is not a part of the object.
func (run *ruleRun) placeWithin(element map[string]any, within objpath.Path) (place objpath.Path) {
	objpath.Walk(expr.Value(run.Subject().Object), func(path objpath.Path, value any) bool {
		if place == nil && objpath.Equal(value, element) {
			place = slices.Concat(path, within)
		}
		return place == nil
	})
	return place
}
