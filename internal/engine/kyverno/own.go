package kyverno

import (
	"context"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/warning"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
)

const policyWebhook = "validate-policy.kyverno.svc"

// validateOwn stands for the webhooks that judge Kyverno's own objects.
func (p *plugin) validateOwn(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	kind := a.GetKind().GroupKind()
	if a.GetObject() == nil || a.GetSubresource() != "" || !slices.Contains(storedKinds, kind) || slices.Contains(imageKinds, kind) {
		return nil
	}
	r, err := review.New(ctx, p.cluster, review.Validating, a, o)
	switch {
	case err != nil:
		return err
	case slices.Contains(validatingKinds, kind):
		return validateCELPolicy(ctx, r, newValidatingPolicy(r.Object))
	case slices.Contains(mutatingKinds, kind):
		return validateCELPolicy(ctx, r, newMutatingPolicy(r.Object))
	case slices.Contains(rulePolicyKinds, kind):
		return validateRulePolicy(ctx, r)
	}
	if why := p.exceptionFlags().whyIgnored(kind.Group, r.GetNamespace()); why != "" {
		warning.AddWarning(ctx, "", "Kyverno will not use this PolicyException: "+why)
	}
	if kind == ruleExceptionKind {
		if faults := newRuleException(r.Object).spec.faults(); len(faults) > 0 {
			return review.Refusal("kyverno-svc.kyverno.svc", http.StatusBadRequest, "", faults.ToAggregate().Error())
		}
	}
	return nil
}

// validateCELPolicy refuses one that does not compile, or that matches nothing.
func validateCELPolicy(ctx context.Context, r *review.Request, policy *celPolicy) error {
	if len(policy.variants) == 0 {
		return nil
	}
	written := policy.variants[0]
	_, err := review.Within(ctx, &policy.limiter, func(context.Context) (*programs, error) { return written.compiled() })
	if err == nil && len(written.match.ResourceRules) == 0 {
		err = field.Required(specPath.Child("matchConstraints"), "a matchConstraints with at least one resource rule is required")
	}
	return answerForPolicy(r, err)
}

func validateRulePolicy(ctx context.Context, r *review.Request) error {
	spec, err := recast[ruleSpec](r.Object.Object["spec"])
	if err == nil {
		judged := &judgedPolicy{ruleSpec: spec, object: r.Object, cluster: r.Cluster}
		_, err = review.Within(ctx, &review.Limiter{}, func(context.Context) (any, error) { return nil, judged.fault() })
	}
	return answerForPolicy(r, err)
}

func answerForPolicy(r *review.Request, fault error) error {
	switch {
	case isUnavailable(fault):
		r.Trace.CannotEvaluate(review.Describe(r.Object), fault.Error())
	case fault != nil:
		return review.Refusal(policyWebhook, http.StatusBadRequest, "", fault.Error())
	}
	return nil
}

func (e exceptionSpec) faults() (faults field.ErrorList) {
	match := specPath.Child("match")
	e.Match.each(match, func(at *field.Path, f *Filter) {
		if name := f.userField(); name != "" && orTrue(e.Background) {
			faults = append(faults, field.Forbidden(at.Child(name), "Usage of user info is forbidden"))
		}
	})
	faults = append(faults, e.Match.faults(match)...)
	for i, entry := range e.Exceptions {
		if entry.PolicyName == "" {
			faults = append(faults, field.Required(specPath.Child("exceptions").Index(i).Child("policyName"), "An exception requires a policy name"))
		}
	}
	for i, exclusion := range e.PodSecurity {
		faults = append(faults, exclusion.Faults(specPath.Child("podSecurity").Index(i), "")...)
	}
	return faults
}
