package kyverno

import (
	"slices"
	"sync"

	"github.com/google/cel-go/cel"
	policies "github.com/kyverno/api/api/policies.kyverno.io/v1beta1"
	"github.com/kyverno/kyverno/pkg/cel/compiler"
	"k8s.io/api/admissionregistration/v1alpha1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// programs is a compiled variant.
type programs struct {
	env         *cel.Env
	conditions  []cel.Program
	variables   map[string]cel.Program
	validations []compiler.Validation
	annotations map[string]cel.Program
	// mutations holds nil for one that lacks the field which its patchType names.
	mutations []cel.Program
}

var specPath = field.NewPath("spec")

// compile follows Kyverno's order, by which only a MutatingPolicy's match conditions can use variables.
func (v *variant) compile(d dialect) (*programs, error) {
	env, declared := d.environment()
	compiled := &programs{env: env}
	var faults, more field.ErrorList
	compileVariables := func() {
		compiled.variables, more = compiler.CompileVariables(specPath.Child("variables"), env, declared, v.variables...)
		faults = append(faults, more...)
	}
	if d.mutating {
		compileVariables()
	}
	compiled.conditions, more = compiler.CompileMatchConditions(specPath.Child("matchConditions"), env, v.conditions...)
	faults = append(faults, more...)
	if !d.mutating {
		compileVariables()
	}
	if len(faults) > 0 { // what follows would only repeat them
		return nil, faults.ToAggregate()
	}
	for i, validation := range v.validations {
		program, more := compiler.CompileValidation(specPath.Child("validations").Index(i), env, validation)
		compiled.validations, faults = append(compiled.validations, program), append(faults, more...)
	}
	for i, mutation := range v.mutations {
		program, more := compileMutation(specPath.Child("mutations").Index(i), env, mutation)
		compiled.mutations, faults = append(compiled.mutations, program), append(faults, more...)
	}
	compiled.annotations, more = compiler.CompileAuditAnnotations(specPath.Child("auditAnnotations"), env, v.annotations...)
	if faults = append(faults, more...); len(faults) > 0 {
		return nil, faults.ToAggregate()
	}
	return compiled, nil
}

func compileMutation(path *field.Path, env *cel.Env, m v1alpha1.Mutation) (cel.Program, field.ErrorList) {
	switch {
	case m.PatchType == v1alpha1.PatchTypeJSONPatch && m.JSONPatch != nil:
		return compiler.CompileMutation(path.Child("jsonPatch"), env, m.JSONPatch.Expression, cel.ListType(jsonPatchType))
	case m.PatchType == v1alpha1.PatchTypeApplyConfiguration && m.ApplyConfiguration != nil:
		return compiler.CompileMutation(path.Child("applyConfiguration"), env, m.ApplyConfiguration.Expression, patchObjectType)
	}
	return nil, nil
}

// celException is a PolicyException of policies.kyverno.io.
type celException struct {
	described *trace.Policy
	*policies.PolicyException
	// compiled has only its match conditions.
	compiled func() (*programs, error)
}

func newCELException(object server.Object) *celException {
	typed, err := review.Decode[policies.PolicyException](object)
	return &celException{described: review.Describe(object), PolicyException: typed, compiled: sync.OnceValues(func() (*programs, error) {
		if err != nil {
			return nil, err
		}
		return (&variant{conditions: typed.Spec.MatchConditions}).compile(dialect{})
	})}
}

func (e *celException) isFor(policy *trace.Policy) bool {
	return slices.Contains(e.Spec.PolicyRefs, policies.PolicyRef{Name: policy.Name, Kind: policy.Kind}) && !e.IsExpired()
}
