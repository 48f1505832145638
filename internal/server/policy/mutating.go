package policy

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/policy/generic"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	"k8s.io/apiserver/pkg/features"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
)

type mutatingPlugin struct {
	*admission.Handler
	source     *source[*mutating.Policy, *mutating.PolicyBinding, mutating.PolicyEvaluator]
	dispatcher generic.Dispatcher[mutating.PolicyHook]
}

// NewMutating returns the MutatingAdmissionPolicy plugin. In a release that
// has the feature off, it handles no operation.
func NewMutating(config Config) admission.MutationInterface {
	handler := admission.NewHandler()
	if utilfeature.DefaultFeatureGate.Enabled(features.MutatingAdmissionPolicy) {
		handler = admission.NewHandler(admission.Create, admission.Update, admission.Connect)
	}
	return &mutatingPlugin{
		Handler:    handler,
		dispatcher: mutating.NewDispatcher(config.Authorizer, config.matcher(), typeConverters(config.Types)),
		source: &source[*mutating.Policy, *mutating.PolicyBinding, mutating.PolicyEvaluator]{
			Config:          config,
			policies:        config.Informers.For(&mutating.Policy{}),
			bindings:        config.Informers.For(&mutating.PolicyBinding{}),
			policyAccessor:  mutating.NewMutatingAdmissionPolicyAccessor,
			bindingAccessor: mutating.NewMutatingAdmissionPolicyBindingAccessor,
			compile:         compileMutating,
			adapt: func(_ *mutating.Policy, _ *mutating.PolicyBinding, evaluator mutating.PolicyEvaluator) (mutating.PolicyEvaluator, bool) {
				return evaluator, true
			},
			mutating: true,
		},
	}
}

func (p *mutatingPlugin) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	hooks := p.source.hooksFor(ctx, a, o)
	if len(hooks) == 0 {
		return nil
	}
	return p.dispatcher.Dispatch(ctx, a, o, hooks)
}

// typeConverters replaces upstream's manager, which polls the OpenAPI endpoint.
type typeConverters func(schema.GroupVersionKind) managedfields.TypeConverter

func (types typeConverters) GetTypeConverter(kind schema.GroupVersionKind) managedfields.TypeConverter {
	return types(kind)
}

func (typeConverters) Run(context.Context) {}
