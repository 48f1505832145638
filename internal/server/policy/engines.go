package policy

import (
	"github.com/google/cel-go/common/types/ref"
	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/matching"
)

// This file lends the matching and the explanations of admission policies to engines whose policies look alike.

// Criteria returns match resources as upstream's matcher takes them. A missing selector matches everything.
func Criteria(resources v1.MatchResources) matching.MatchCriteria {
	return criteria(resources)
}

// WhyNoMatch gives the first part of some match resources that a request fails, or "".
func WhyNoMatch(matcher *matching.Matcher, resources v1.MatchResources, a admission.Attributes, o admission.ObjectInterfaces) string {
	return whyNoMatch(matcher, &resources, a, o)
}

// Decisive returns the parts of a CEL expression that gave it its value, with theirs.
// It calls evaluate for each part, as an expression of any type.
func Decisive(expression string, evaluate func(part cel.ExpressionAccessor) (ref.Val, error)) []string {
	return prober(func(part string) (cel.EvaluationResult, error) {
		value, err := evaluate(anyExpression(part))
		if err != nil {
			return cel.EvaluationResult{}, err
		}
		return cel.EvaluationResult{EvalResult: value}, nil
	}).decisive(expression)
}
