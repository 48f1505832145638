package kyverno

import (
	"context"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// validateOwn stands for the webhook that refuses a CEL policy which does not compile, or which matches nothing.
func (p *plugin) validateOwn(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	var read func(server.Object) *celPolicy
	switch kind := a.GetKind().GroupKind(); {
	case a.GetObject() == nil || a.GetSubresource() != "" || slices.Contains(imageKinds, kind):
		return nil
	case slices.Contains(validatingKinds, kind):
		read = newValidatingPolicy
	case slices.Contains(mutatingKinds, kind):
		read = newMutatingPolicy
	default:
		return nil
	}
	r, err := review.New(ctx, p.cluster, review.Validating, a, o)
	if err != nil {
		return err
	}
	policy := read(r.Object)
	if len(policy.variants) == 0 {
		return nil
	}
	written := policy.variants[0]
	_, err = review.Within(ctx, &policy.limiter, func(context.Context) (*programs, error) { return written.compiled() })
	if err == nil && len(written.match.ResourceRules) == 0 {
		err = field.Required(specPath.Child("matchConstraints"), "a matchConstraints with at least one resource rule is required")
	}
	switch {
	case isUnavailable(err):
		r.Trace.CannotEvaluate(policy.described, err.Error())
	case err != nil:
		return review.Refusal("validate-policy.kyverno.svc", http.StatusBadRequest, "", err.Error())
	}
	return nil
}
