package review

import (
	"cmp"
	"context"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/kubeverdict/kubeverdict/internal/server/policy"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// Validations is CEL that an engine runs through the validator of ValidatingAdmissionPolicy.
type Validations struct {
	Variables   []v1.Variable
	Conditions  []v1.MatchCondition
	Validations []v1.Validation
	// FailurePolicy is Fail if it is nil.
	FailurePolicy *v1.FailurePolicyType
	Declared      cel.OptionalVariableDeclarations
	// Environment is the API server's if it is nil.
	Environment *environment.EnvSet
	// Budget is the API server's limit on cost if it is zero.
	Budget int64
}

// NoteIn notes in a denial the CEL that it may rest on.
func (spec Validations) NoteIn(denial *trace.PolicyDenial) {
	denial.Variables = spec.Variables
	for _, condition := range spec.Conditions {
		denial.Expressions = append(denial.Expressions, condition.Expression)
	}
	for _, validation := range spec.Validations {
		denial.Expressions = append(denial.Expressions, validation.Expression)
	}
}

// Validator is compiled Validations.
type Validator struct {
	spec      Validations
	compiler  *cel.CompositedCompiler
	matcher   matchconditions.Matcher
	validator validating.Validator
}

// Compile keeps a fault in an expression: as upstream has it, that is an error of each evaluation.
func (spec Validations) Compile() *Validator {
	if spec.Environment == nil {
		spec.Environment = environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion())
	}
	spec.Budget = cmp.Or(spec.Budget, celconfig.RuntimeCELCostBudget)
	v := &Validator{spec: spec, compiler: Must(cel.NewCompositedCompiler(spec.Environment))}
	for _, variable := range spec.Variables {
		v.compiler.CompileAndStoreVariable(&validating.Variable{Name: variable.Name, Expression: variable.Expression}, spec.Declared, environment.StoredExpressions)
	}
	validations, messages := policy.ValidationExpressions(spec.Validations)
	if len(spec.Conditions) > 0 {
		v.matcher = matchconditions.NewMatcher(v.compile(policy.MatchExpressions(spec.Conditions)), spec.FailurePolicy, "policy", "validate", "engine")
	}
	v.validator = validating.NewValidator(v.compile(validations), v.matcher, v.compile(nil), v.compile(messages), spec.FailurePolicy, nil)
	return v
}

// WebhookConditions compiles the match conditions of a webhook. It returns nil if there are none.
func WebhookConditions(conditions []v1.MatchCondition, failurePolicy *v1.FailurePolicyType) *Validator {
	if len(conditions) == 0 {
		return nil
	}
	return Validations{Conditions: conditions, FailurePolicy: failurePolicy, Declared: cel.OptionalVariableDeclarations{HasAuthorizer: true}}.Compile()
}

func (v *Validator) compile(expressions []cel.ExpressionAccessor) cel.ConditionEvaluator {
	return v.compiler.CompileCondition(expressions, v.spec.Declared, environment.StoredExpressions)
}

// Verdict is what a policy makes of a request.
type Verdict struct {
	// Skipped is set if the policy's conditions leave the request out.
	Skipped bool
	// Violations holds a message for each rule that is broken.
	Violations []string
	// Details says why they are, if an explanation is wanted.
	Details []string
}

// Matches evaluates the match conditions alone. A nil Validator has none.
func (v *Validator) Matches(ctx context.Context, r *Request) (bool, error) {
	if v == nil || v.matcher == nil {
		return true, nil
	}
	result := v.matcher.Match(ctx, r.Versioned(), nil, r.Cluster.Authorizer())
	return result.Matches, result.Error
}

// Validate evaluates everything. The parameters may be nil.
func (v *Validator) Validate(ctx context.Context, r *Request, params runtime.Object, explain bool) Verdict {
	attributes := r.Versioned()
	result := v.validator.Validate(ctx, r.Resource, attributes, params, r.Namespace, v.spec.Budget, r.Cluster.Authorizer())
	verdict := Verdict{Skipped: len(result.Decisions) == 0}
	for i, decision := range result.Decisions {
		if decision.Action != validating.ActionDeny {
			continue
		}
		verdict.Violations = append(verdict.Violations, decision.Message)
		if explain && decision.Evaluation != validating.EvalError {
			verdict.Details = append(verdict.Details, ExplainCEL(v.spec.Validations[i].Expression, v.prober(ctx, r, attributes, params))...)
		}
	}
	return verdict
}

func (v *Validator) prober(ctx context.Context, r *Request, attributes *admission.VersionedAttributes, params runtime.Object) policy.Prober {
	request := cel.CreateAdmissionRequest(r.Attributes, metav1.GroupVersionResource(r.Resource), metav1.GroupVersionKind(r.Kind))
	bindings := cel.OptionalVariableBindings{VersionedParams: params, Authorizer: r.Cluster.Authorizer()}
	return policy.Probe(ctx, v.compile, attributes, request, bindings, cel.CreateNamespaceObject(r.Namespace), v.spec.Budget)
}

// ExplainCEL returns an expression on one line, and then the parts that gave it its value.
func ExplainCEL(expression string, probe policy.Prober) []string {
	return append([]string{strings.Join(strings.Fields(expression), " ")}, probe.Decisive(expression)...)
}

// Versioned returns the request as upstream's CEL code takes it.
func (r *Request) Versioned() *admission.VersionedAttributes {
	attributes := &admission.VersionedAttributes{Attributes: r.Attributes, VersionedKind: r.Kind}
	if r.Object != nil {
		attributes.VersionedObject.Set(r.Object)
	}
	if r.Old != nil {
		attributes.VersionedOldObject.Set(r.Old)
	}
	return attributes
}
