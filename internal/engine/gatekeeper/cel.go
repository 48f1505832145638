package gatekeeper

import (
	"context"
	"errors"
	"slices"

	"github.com/open-policy-agent/frameworks/constraint/pkg/core/templates"
	celschema "github.com/open-policy-agent/gatekeeper/v3/pkg/drivers/k8scel/schema"
	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// celProgram is a template for the K8sNativeValidation engine. Gatekeeper's own driver does not compile against this release.
type celProgram struct {
	validator *review.Validator
	spec      review.Validations
}

// boundVariables are those that Gatekeeper declares before a template's own. `params` is the constraint.
var boundVariables = []v1.Variable{
	{Name: celschema.ObjectName, Expression: `request.operation == "DELETE" ? oldObject : object`},
	{Name: celschema.ParamsName, Expression: `has(params.spec) && has(params.spec.parameters) ? params.spec.parameters : null`},
}

func celSource(t *templates.ConstraintTemplate) (*celschema.Source, error) {
	if slices.ContainsFunc(t.Spec.Targets[0].Code, func(code templates.Code) bool { return code.Source == nil }) {
		return nil, errors.New("an entry of code has no source")
	}
	return celschema.GetSourceFromTemplate(t)
}

func compileCEL(t *templates.ConstraintTemplate) (program, error) {
	source, err := celSource(t)
	if err != nil {
		return nil, err
	}
	spec := review.Validations{Declared: cel.OptionalVariableDeclarations{HasParams: true}, Budget: celconfig.PerCallLimit}
	if spec.FailurePolicy, err = source.GetFailurePolicy(); err != nil {
		return nil, err
	}
	spec.Variables = append(spec.Variables, boundVariables...)
	for _, variable := range source.Variables {
		spec.Variables = append(spec.Variables, v1.Variable(variable))
	}
	for _, condition := range source.MatchConditions {
		spec.Conditions = append(spec.Conditions, v1.MatchCondition(condition))
	}
	for _, validation := range source.Validations {
		spec.Validations = append(spec.Validations, v1.Validation{
			Expression: validation.Expression, Message: validation.Message, MessageExpression: validation.MessageExpression,
		})
	}
	return &celProgram{spec.Compile(), spec}, nil
}

func (c *celProgram) evaluate(ctx context.Context, s *subject, constraint server.Object) (review.Verdict, error) {
	return c.validator.Validate(ctx, s.Request, constraint, s.ShowsValues()), nil
}
