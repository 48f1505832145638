package kyverno

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/kyverno/kyverno/pkg/cel/compiler"
	"github.com/kyverno/sdk/extensions/cel/libs/globalcontext"
	"github.com/kyverno/sdk/extensions/cel/libs/http"
	"github.com/kyverno/sdk/extensions/cel/libs/resource"
	v1 "k8s.io/api/admissionregistration/v1"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/cel/lazy"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/policy"
)

// evaluation is one variant of a CEL policy at work on one request. Its errors are an Unavailable
// where we cannot tell, and otherwise those that Kyverno would have too.
type evaluation struct {
	*review.Request
	policy     *celPolicy
	variant    *variant
	programs   *programs
	lookups    lookups
	activation map[string]any
}

// begin returns nil if an exception or a match condition leaves the request out.
func begin(ctx context.Context, r *review.Request, policy *celPolicy, v *variant, exceptions []*celException) (*evaluation, error) {
	compiled, err := v.compiled()
	if err != nil {
		return nil, review.Unavailable(fmt.Sprintf("it does not compile: %v", err))
	}
	e := &evaluation{Request: r, policy: policy, variant: v, programs: compiled, lookups: lookups{cluster: r.Cluster}}
	e.activation = map[string]any{
		compiler.ObjectKey:          orEmpty(r.Object),
		compiler.OldObjectKey:       orEmpty(r.Old),
		compiler.RequestKey:         r.Fields(),
		compiler.NamespaceObjectKey: review.NamespaceValue(r.Cluster.Namespace(r.GetNamespace())),
		compiler.ResourceKey:        resource.Context{ContextInterface: &e.lookups},
		compiler.HttpKey:            http.Context{ContextInterface: &e.lookups},
		compiler.GlobalContextKey:   globalcontext.Context{ContextInterface: &e.lookups},
	}
	e.bindVariables(ctx)
	if excepted, err := e.isExcepted(ctx, exceptions); excepted || err != nil {
		return nil, err
	}
	matches, err := e.allHold(ctx, compiled.conditions, true)
	switch {
	case isUnavailable(err):
		return nil, err
	case err != nil && policy.failurePolicy == v1.Ignore:
		return nil, nil
	case !matches:
		return nil, err
	}
	return e, policy.unavailable
}

func isUnavailable(err error) bool {
	_, unavailable := errors.AsType[review.Unavailable](err)
	return unavailable
}

// bindVariables makes each variable be evaluated at its next use.
func (e *evaluation) bindVariables(ctx context.Context) {
	variables := lazy.NewMapValue(compiler.VariablesType)
	e.activation[compiler.VariablesKey] = variables
	for name, program := range e.programs.variables {
		variables.Append(name, func(*lazy.MapValue) ref.Val {
			value, _, err := program.ContextEval(ctx, e.activation)
			if err != nil {
				return types.WrapErr(err)
			}
			return value
		})
	}
}

// orEmpty is how Kyverno binds an object that the request lacks: as an empty map, where Kubernetes has null.
func orEmpty(object server.Object) map[string]any {
	if object == nil {
		return map[string]any{}
	}
	return object.Object
}

func (e *evaluation) run(ctx context.Context, program cel.Program) (ref.Val, error) {
	value, _, err := program.ContextEval(ctx, e.activation)
	if err == nil {
		return value, nil
	}
	if unavailable, ok := errors.AsType[review.Unavailable](err); ok {
		return nil, unavailable
	}
	if e.lookups.unanswered != nil {
		return nil, e.lookups.unanswered
	}
	return nil, err
}

// isExcepted also binds `exceptions` to what those allow that free only some images or values.
func (e *evaluation) isExcepted(ctx context.Context, exceptions []*celException) (bool, error) {
	images, values := []string{}, []string{}
	for _, exception := range exceptions {
		compiled, err := exception.compiled()
		if err != nil {
			return false, review.Unavailable(fmt.Sprintf("its %s does not compile: %v", exception.described, err))
		}
		matches, err := e.allHold(ctx, compiled.conditions, false)
		switch {
		case err != nil && (isUnavailable(err) || e.policy.failurePolicy != v1.Ignore):
			return false, err
		case !matches:
		case len(exception.Spec.Images) == 0 && len(exception.Spec.AllowedValues) == 0:
			e.Explain(e.policy.described, nil, "does not apply: "+exception.described.String()+" frees the object")
			return true, nil
		default:
			images, values = append(images, exception.Spec.Images...), append(values, exception.Spec.AllowedValues...)
		}
	}
	e.activation[compiler.ExceptionsKey] = map[string][]string{"allowedImages": images, "allowedValues": values}
	return false, nil
}

// allHold evaluates match conditions, of which one that is false outweighs any error. Only the policy's own are observed.
func (e *evaluation) allHold(ctx context.Context, conditions []cel.Program, own bool) (bool, error) {
	var errs []error
	for i, condition := range conditions {
		value, err := e.run(ctx, condition)
		if own {
			e.observe(ctx, i, e.variant.conditions[i].Expression, value, err)
		}
		if err != nil {
			errs = append(errs, err)
		} else if value != types.True {
			return false, nil
		}
	}
	if i := slices.IndexFunc(errs, isUnavailable); i >= 0 {
		return false, errs[i]
	}
	return len(errs) == 0, errors.Join(errs...)
}

// observe tells the trace how one of the policy's conditions came out.
func (e *evaluation) observe(ctx context.Context, condition int, expression string, value ref.Val, err error) {
	if isUnavailable(err) {
		return
	}
	described := e.policy.described
	result, message := review.Fails, " is false"
	switch {
	case err != nil:
		result, message = review.InError, " is in error"
	case value == types.True:
		e.Observed(described, condition, review.Holds)
		return
	case condition < len(e.variant.conditions):
		message += ", so the policy does not apply"
	}
	e.Observed(described, condition, result)
	if !e.Trace.Explains() {
		return
	}
	details := review.ExplainCEL(expression, e.prober(ctx))
	if e.Trace.Secret || e.lookups.readSecret {
		details = []string{details[0], "values are not shown, since they may be a Secret's"}
	}
	field := described.Conditions[condition].Field
	e.Explain(described, field, field[1:].String()+message, details...)
}

func (e *evaluation) prober(ctx context.Context) policy.Prober {
	return func(part admissioncel.ExpressionAccessor) (ref.Val, error) {
		checked, issues := e.programs.env.Compile(part.GetExpression())
		if issues.Err() != nil {
			return nil, issues.Err()
		}
		program, err := e.programs.env.Program(checked)
		if err != nil {
			return nil, err
		}
		return e.run(ctx, program)
	}
}

// checkAnnotations evaluates the audit annotations. They go into reports, but an error in one is the policy's.
func (e *evaluation) checkAnnotations(ctx context.Context) error {
	for _, annotation := range e.variant.annotations {
		if _, err := e.run(ctx, e.programs.annotations[annotation.Key]); err != nil {
			return fmt.Errorf("failed to evaluate auditAnnotation '%s': %w", annotation.Key, err)
		}
	}
	return nil
}
