package kyverno

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/kyverno/kyverno/pkg/cel/compiler"
	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// ruleEnvironment is the API server's, in which orValue also takes a plain value.
var ruleEnvironment = sync.OnceValue(func() *environment.EnvSet {
	return review.Must(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).Extend(
		environment.VersionedOptions{IntroducedVersion: version.MajorMinor(1, 0), EnvOptions: compiler.OrValueCompatEnvOptions()}))
})

func (r *rule) validations() review.Validations {
	written := r.Validate.CEL
	spec := review.Validations{
		Variables: written.Variables, Conditions: r.CELPreconditions, Validations: slices.Clone(written.Expressions),
		Declared: cel.OptionalVariableDeclarations{HasParams: written.hasParams(), HasAuthorizer: true}, Environment: ruleEnvironment(),
	}
	for i := range spec.Validations {
		spec.Validations[i].Message = cmp.Or(spec.Validations[i].Message, r.Validate.Message)
	}
	return spec
}

func (t *celText) hasParams() bool {
	return t.ParamKind != nil && t.ParamRef != nil
}

func (run *ruleRun) validateCEL(ctx context.Context) ruleResult {
	all, err := run.rule.Validate.CEL.params(&run.lookups, run.Request)
	if err != nil {
		return resultOfError("error in parameterized resource", err)
	}
	for _, params := range all {
		verdict := run.rule.validator().Validate(ctx, run.Request, params, run.showsValues && !run.lookups.readSecret)
		if verdict.Skipped {
			return ruleResult{message: "cel preconditions not met"}
		}
		if len(verdict.Violations) > 0 {
			return ruleResult{status: failed, message: verdict.Violations[0], details: verdict.Details}
		}
	}
	return ruleResult{status: passed}
}

// params returns the parameters to evaluate with, which is a single nil for a rule that takes none.
func (t *celText) params(found *lookups, r *review.Request) ([]runtime.Object, error) {
	if !t.hasParams() {
		return []runtime.Object{nil}, nil
	}
	kind, ref := schema.FromAPIVersionAndKind(t.ParamKind.APIVersion, t.ParamKind.Kind), t.ParamRef
	resource, served := r.Cluster.Resolve(kind)
	if !served {
		return nil, found.cannotAnswer("its parameters are of kind %s, which the input does not define", kind.Kind)
	}
	var namespace string
	if resource.Namespaced {
		namespace = cmp.Or(ref.Namespace, r.GetNamespace())
	}
	var objects []server.Object
	if ref.Name != "" {
		object, err := found.get(kind, namespace, ref.Name)
		return []runtime.Object{object}, err
	}
	selector, err := metav1.LabelSelectorAsSelector(ref.Selector)
	if err == nil {
		objects, err = found.list(kind, namespace, selector)
	}
	switch {
	case err != nil:
		return nil, err
	case len(objects) == 0 && !r.Cluster.HoldsAll(kind.GroupKind()):
		return nil, found.cannotAnswer("its parameters, of kind %s, are not in the input", kind.Kind)
	case len(objects) == 0 && ref.ParameterNotFoundAction != nil && *ref.ParameterNotFoundAction == v1.DenyAction:
		return nil, errors.New("no params found")
	}
	all := make([]runtime.Object, len(objects))
	for i, object := range objects {
		all[i] = object
	}
	return all, nil
}
