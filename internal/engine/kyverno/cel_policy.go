package kyverno

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	policies "github.com/kyverno/api/api/policies.kyverno.io/v1beta1"
	"github.com/kyverno/kyverno/pkg/cel/autogen"
	"github.com/kyverno/kyverno/pkg/cel/compiler"
	mutatingautogen "github.com/kyverno/kyverno/pkg/cel/policies/mpol/autogen"
	validatingautogen "github.com/kyverno/kyverno/pkg/cel/policies/vpol/autogen"
	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/api/admissionregistration/v1alpha1"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/policy"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// celPolicy is a ValidatingPolicy, a MutatingPolicy or an ImageValidatingPolicy, in either scope.
type celPolicy struct {
	described *trace.Policy
	dialect   dialect
	// variants holds the policy as it is written, and then what autogen makes of it for the controllers of Pods.
	// It is empty if the policy takes no part in admission.
	variants []*variant
	// customControllers holds the resources of autogen that are not built in.
	customControllers []string
	// unavailable says why it is never evaluated, or is nil.
	unavailable error

	actions       []v1.ValidationAction
	failurePolicy v1.FailurePolicyType
	hasTimeout    bool
	// mergesAtomicFields is a MutatingPolicy's useServerSideApply.
	mergesAtomicFields bool
	limiter            review.Limiter
}

// variant is a policy for some resources.
type variant struct {
	match       v1.MatchResources
	conditions  []v1.MatchCondition
	variables   []v1.Variable
	validations []v1.Validation
	annotations []v1.AuditAnnotation
	mutations   []v1alpha1.Mutation

	compiled func() (*programs, error)
}

func (p *celPolicy) add(v variant) {
	v.compiled = sync.OnceValues(func() (*programs, error) { return v.compile(p.dialect) })
	p.variants = append(p.variants, &v)
}

// undecodable stands for a policy whose fields have the wrong types. It may be meant for anything.
func undecodable(object server.Object, mutating bool, err error) *celPolicy {
	p := &celPolicy{
		described: review.Describe(object), dialect: dialect{mutating, object.GetNamespace()}, actions: []v1.ValidationAction{v1.Deny},
		unavailable: review.Unavailable(fmt.Sprintf("it does not fit its schema: %v", err)),
	}
	p.add(variant{})
	return p
}

func newValidatingPolicy(object server.Object) *celPolicy {
	typed, err := review.Decode[policies.ValidatingPolicy](withoutStatus(object)) // the other three kinds have the same fields, as far as we read them
	if err != nil {
		return undecodable(object, false, err)
	}
	spec := &typed.Spec
	p := &celPolicy{
		described: review.Describe(object, policy.Conditions(spec.MatchConditions, spec.Validations)...), dialect: dialect{namespace: typed.Namespace},
		actions: spec.ValidationActions(), failurePolicy: typed.GetFailurePolicy(false), hasTimeout: typed.GetTimeoutSeconds() != nil,
	}
	if !spec.AdmissionEnabled() || spec.MatchConstraints == nil || spec.EvaluationMode() != "Kubernetes" {
		return p
	}
	if slices.Contains(imageKinds, object.GroupVersionKind().GroupKind()) {
		p.unavailable = review.Unavailable("it verifies images, which needs a registry")
		p.described.Conditions, spec.Variables, spec.Validations, spec.AuditAnnotations = p.described.Conditions[:len(spec.MatchConditions)], nil, nil, nil
	}
	add := func(s *policies.ValidatingPolicySpec) {
		p.add(variant{match: *s.MatchConstraints, conditions: s.MatchConditions, variables: s.Variables, validations: s.Validations, annotations: s.AuditAnnotations})
	}
	add(spec)
	if !p.prepareAutogen(cmp.Or(spec.AutogenConfiguration, &policies.ValidatingPolicyAutogenConfiguration{}).PodControllers) {
		return p
	}
	generated, _ := validatingautogen.Autogen(typed) // it fails only on what JSON cannot hold
	for _, name := range slices.Sorted(maps.Keys(generated)) {
		add(generated[name].Spec)
	}
	return p
}

func newMutatingPolicy(object server.Object) *celPolicy {
	typed, err := review.Decode[policies.MutatingPolicy](withoutStatus(object))
	if err != nil {
		return undecodable(object, true, err)
	}
	spec := &typed.Spec
	p := &celPolicy{
		described: review.Describe(object, policy.Conditions(spec.MatchConditions, nil)...), dialect: dialect{mutating: true, namespace: typed.Namespace},
		failurePolicy: typed.GetFailurePolicy(false), hasTimeout: typed.GetTimeoutSeconds() != nil,
		mergesAtomicFields: spec.EvaluationConfiguration != nil && spec.EvaluationConfiguration.UseServerSideApply,
	}
	targets := typed.GetTargetMatchConstraints()
	if !spec.AdmissionEnabled() || spec.MatchConstraints == nil || len(targets.ResourceRules) > 0 || targets.Expression != "" {
		return p
	}
	add := func(s *policies.MutatingPolicySpec) {
		p.add(variant{match: *s.MatchConstraints, conditions: s.MatchConditions, variables: s.Variables, mutations: s.Mutations, annotations: s.AuditAnnotations})
	}
	add(spec)
	if !p.prepareAutogen(cmp.Or(spec.AutogenConfiguration, &policies.MutatingPolicyAutogenConfiguration{}).PodControllers) {
		return p
	}
	generated, _ := mutatingautogen.Autogen(typed) // it has no way to fail
	for _, name := range slices.Sorted(maps.Keys(generated)) {
		add(generated[name].Spec)
	}
	return p
}

// prepareAutogen reports whether the policy is one for autogen, and leaves to it only the controllers that it rewrites a policy for.
func (p *celPolicy) prepareAutogen(configuration *policies.PodControllersGenerationConfiguration) bool {
	// A rule with no operations matches nothing, and autogen cannot take it.
	if match := &p.variants[0].match; !autogen.CanAutoGen(match) || len(match.ResourceRules[0].Operations) == 0 {
		return false
	}
	if configuration == nil || configuration.Controllers == nil {
		return true
	}
	builtin := []string{}
	for _, name := range configuration.Controllers {
		if autogen.AllConfigs.Has(name) {
			builtin = append(builtin, name)
		} else {
			p.customControllers = append(p.customControllers, name)
		}
	}
	configuration.Controllers = builtin
	return true
}

// withoutStatus spares decoding the copies of the policy that Kyverno keeps there.
func withoutStatus(object server.Object) server.Object {
	bare := *object
	bare.Object = maps.Clone(object.Object)
	delete(bare.Object, "status")
	return &bare
}

// match returns the variant for a request, and the request in the version that it names. Both are nil if there is none.
func (p *celPolicy) match(r *review.Request) (*variant, *review.Request, error) {
	if namespace := p.dialect.namespace; namespace != "" && namespace != r.GetNamespace() {
		return nil, nil, nil
	}
	for _, v := range p.variants {
		if matched, err := r.Match(v.match); matched != nil || err != nil {
			return v, matched, err
		}
		if !r.Trace.Explains() {
			continue
		}
		if why := r.WhyNoMatch(v.match); why != "" {
			r.Explain(p.described, objpath.Of("spec", "matchConstraints"), "does not apply: "+why)
		}
	}
	return nil, nil, nil
}

// isForCustomController reports whether autogen would look for templates of Pods in the request's object.
func (p *celPolicy) isForCustomController(r *review.Request) bool {
	resource := r.Resource
	named := func(name string) bool {
		return name == resource.Resource || name == strings.Join([]string{resource.Resource, resource.Version, resource.Group}, ".")
	}
	if !slices.ContainsFunc(p.customControllers, named) || p.dialect.namespace != "" && p.dialect.namespace != r.GetNamespace() {
		return false
	}
	written := p.variants[0].match
	target := policies.Target{Group: resource.Group, Version: resource.Version, Resource: resource.Resource}
	matched, _ := r.Match(*autogen.CreateMatchConstraints([]policies.Target{target}, written.ResourceRules[0].Operations, written.NamespaceSelector))
	return matched != nil
}

// webhook returns the name of the one that Kyverno registers for the policy.
func (p *celPolicy) webhook() string {
	name := "vpol.validate.kyverno.svc-"
	if p.dialect.mutating {
		name = "mpol.validate.kyverno.svc-"
	}
	if p.dialect.namespace != "" {
		name = "n" + name
	}
	name += strings.ToLower(string(p.failurePolicy))

	written := p.variants[0]
	hasOwnWebhook := p.hasTimeout || *cmp.Or(written.match.MatchPolicy, new(v1.Equivalent)) == v1.Exact ||
		len(written.conditions) > 0 && len(compiler.CompileMatchConditionsWithKubernetesEnv(written.conditions, nil)) == 0
	if !hasOwnWebhook {
		return name
	}
	return name + "-finegrained-" + strings.TrimPrefix(p.dialect.namespace+"-"+p.described.Name, "-")
}
