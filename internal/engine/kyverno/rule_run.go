package kyverno

import (
	"context"
	"errors"

	"github.com/kubeverdict/kubeverdict/internal/engine/kyverno/expr"
	"github.com/kubeverdict/kubeverdict/internal/engine/kyverno/podsecurity"
	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// ruleStatus is how a rule comes out.
type ruleStatus int

const (
	skipped ruleStatus = iota
	passed
	failed
	// inError denies only under the failure policy Fail.
	inError
)

// ruleResult is what a rule makes of a request.
type ruleResult struct {
	// undecided says why we cannot tell. Nothing else counts then.
	undecided error
	status    ruleStatus
	message   string
	details   []string
	// exception is the one for which the rule is skipped, if any.
	exception *trace.Policy
	// field is the place in the object at which a validation failed.
	field objpath.Path
	// objects holds the mutated object, or the generated ones.
	objects []server.Object

	// The result may rest on these fields, on those that the words name, and on what was looked up.
	read    []objpath.Path
	words   review.Vocabulary
	lookups lookups
}

// ruleRun is one rule at work on one request. It may be given up while it runs, so it neither reads nor writes the trace.
type ruleRun struct {
	call
	policy  *rulePolicy
	rule    *rule
	lookups lookups
	words   review.Vocabulary
	// exclusions holds what exceptions free from a podSecurity rule.
	exclusions []podsecurity.Exclusion
	// showsValues is set if an explanation is wanted, and may quote the request.
	showsValues bool
}

// runRule evaluates what every rule has, and then its body, unless a precondition or an exception leaves the request out.
func (c *call) runRule(ctx context.Context, p *rulePolicy, r *rule, body func(*ruleRun, context.Context, expr.Scope) ruleResult) ruleResult {
	run := &ruleRun{call: *c, policy: p, rule: r, lookups: lookups{cluster: c.Cluster}, showsValues: c.ShowsValues()}
	exceptions := c.ruleExceptionsFor(p, r)
	result, err := review.Within(ctx, &p.limiter, func(ctx context.Context) (ruleResult, error) {
		scope, result, enters := run.enter(run.newScope(ctx), Loop{Context: r.Context, Preconditions: r.Preconditions})
		if enters {
			exception, doubt := run.findException(scope, exceptions)
			if result.exception = exception; exception == nil {
				result = body(run, ctx, scope)
			}
			if doubt != nil && (result.status >= failed || len(result.objects) > 0) {
				result = ruleResult{undecided: doubt}
			}
		}
		result.words, result.lookups = run.words, run.lookups
		return result, nil
	})
	if err != nil {
		return ruleResult{undecided: err}
	}
	return result
}

// enter adds a context to a scope, and evaluates preconditions there. Unless they hold, it returns the result.
func (run *ruleRun) enter(scope expr.Scope, head Loop) (_ expr.Scope, _ ruleResult, holds bool) {
	for _, entry := range head.Context {
		scope = scope.WithDeferred(entry.Name, func(scope expr.Scope) (any, error) { return run.load(scope, entry) })
	}
	outcome, err := scope.Evaluate(head.Preconditions)
	switch {
	case err != nil:
		return scope, resultOfError("failed to evaluate preconditions", err), false
	case !outcome.Holds:
		return scope, ruleResult{message: outcome.Message("preconditions not met"), details: run.describe(outcome)}, false
	}
	return scope, ruleResult{}, true
}

func (run *ruleRun) describe(outcome expr.Outcome) (details []string) {
	if run.showsValues {
		for _, comparison := range outcome.Decisive {
			details = append(details, comparison.String())
		}
	}
	return details
}

// resultOfError is that of a rule which meets an error while it does something.
func resultOfError(doing string, err error) ruleResult {
	if why, ok := errors.AsType[review.Unavailable](err); ok {
		return ruleResult{undecided: why}
	}
	return ruleResult{status: inError, message: doing + ": " + err.Error()}
}

// message fills in a message's variables, unless we cannot know one. No verdict rests on what they read.
func (run *ruleRun) message(scope expr.Scope, written string) (string, error) {
	before := run.lookups
	scope.Words = review.Vocabulary{}
	filled, err := scope.Substitute(written)
	run.lookups.unseen, run.lookups.readNamespace = before.unseen, before.readNamespace
	text, isText := filled.(string)
	switch {
	case isUnavailable(err):
		return written, nil
	case err == nil && !isText:
		return "the produced message didn't resolve to a string, check your policy definition.", nil
	}
	return text, err
}
