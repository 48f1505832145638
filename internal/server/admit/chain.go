// Package admit assembles the admission chain of a kubeadm cluster. Plugins that
// poll, sleep or dial are replaced with synchronous ones of the same behaviour.
package admit

import (
	"context"
	"io"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/initializer"
	"k8s.io/apiserver/pkg/admission/plugin/namespace/lifecycle"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/resourcequota"
	mutatingwebhook "k8s.io/apiserver/pkg/admission/plugin/webhook/mutating"
	validatingwebhook "k8s.io/apiserver/pkg/admission/plugin/webhook/validating"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/kubernetes/pkg/kubeapiserver/options"
	"k8s.io/kubernetes/plugin/pkg/admission/security/podsecurity"

	"github.com/kubeverdict/kubeverdict/internal/server/informer"
	"github.com/kubeverdict/kubeverdict/internal/server/release"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// Config is what the plugins depend on, and the replacements made elsewhere.
type Config struct {
	Settings
	Mapper     meta.RESTMapper
	Informers  *informer.Factory
	Client     kubernetes.Interface
	Authorizer authorizer.Authorizer

	MutatingPolicies, ValidatingPolicies, Quota admission.Interface
	Engines                                     []Engine
	// FillTemplate, if set, completes a workload's template before Pod Security sees it.
	FillTemplate func(namespace string, template *corev1.PodTemplateSpec) *corev1.PodSpec
}

// NewChain returns the enabled plugins in upstream's order.
func NewChain(config Config) (admission.Interface, error) {
	setup := initializer.New(config.Client, nil, informer.Typed(config.Informers), config.Authorizer, utilfeature.DefaultFeatureGate, release.Effective(), nil, config.Mapper)
	replacements := map[string]admission.Interface{
		mutating.PluginName:          config.MutatingPolicies,
		validating.PluginName:        config.ValidatingPolicies,
		resourcequota.PluginName:     config.Quota,
		mutatingwebhook.PluginName:   newMutatingWebhooks(config, setup),
		validatingwebhook.PluginName: newValidatingWebhooks(config, setup),
	}
	upstream := admission.NewPlugins()
	lifecycle.Register(upstream)
	options.RegisterAllAdmissionPlugins(upstream)
	off, err := config.pluginsOff()
	if err != nil {
		return nil, err
	}

	// A second registry, because only NewFromPlugins gives the chain its reinvocation.
	ready := admission.NewPlugins()
	var names []string
	add := func(plugin traced) {
		place := strconv.Itoa(len(names)) // an engine has two places under one name
		names = append(names, place)
		ready.Register(place, func(io.Reader) (admission.Interface, error) { return plugin, nil })
	}
	for _, name := range options.AllOrderedPlugins {
		for _, engine := range enginesBefore(name, config.Engines, off.Has(name)) {
			add(engine)
		}
		if off.Has(name) {
			continue
		}
		plugin, replaced := replacements[name]
		if !replaced {
			if plugin, err = upstream.InitPlugin(name, config.configurationOf(name), setup); err != nil {
				return nil, err
			}
		}
		if name == lifecycle.PluginName {
			plugin = namespaceLifecycle{plugin.(admission.MutationInterface), informer.Typed(config.Informers).Core().V1().Namespaces().Lister()}
		}
		if name == podsecurity.PluginName && config.FillTemplate != nil {
			plugin = filledTemplates{plugin.(admission.ValidationInterface), config.FillTemplate}
		}
		add(traced{plugin, name})
	}
	return ready.NewFromPlugins(names, noConfig{}, admission.PluginInitializers{}, nil)
}

type noConfig struct{}

func (noConfig) ConfigFor(string) (io.Reader, error) { return nil, nil }

// traced records which plugin refused a request.
type traced struct {
	admission.Interface
	name string
}

func (t traced) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	plugin, ok := t.Interface.(admission.MutationInterface)
	switch {
	case !ok:
		return nil
	case trace.From(ctx).Explains():
		return t.record(ctx, explainMutation(ctx, t.name, plugin, a, o))
	}
	return t.record(ctx, plugin.Admit(ctx, a, o))
}

func (t traced) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	if plugin, ok := t.Interface.(admission.ValidationInterface); ok {
		return t.record(ctx, plugin.Validate(ctx, a, o))
	}
	return nil
}

func (t traced) record(ctx context.Context, err error) error {
	if err != nil {
		trace.From(ctx).DeniedBy = t.name
	}
	return err
}

// namespaceLifecycle gives upstream's answer for a missing namespace without
// its 50 ms wait for a cache to catch up.
type namespaceLifecycle struct {
	admission.MutationInterface
	namespaces corelisters.NamespaceLister
}

func (l namespaceLifecycle) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	resource := a.GetResource().GroupResource()
	exempt := resource == corev1.Resource("namespaces") || resource.String() == "localsubjectaccessreviews.authorization.k8s.io"
	if a.GetOperation() == admission.Create && a.GetNamespace() != "" && !exempt {
		if _, err := l.namespaces.Get(a.GetNamespace()); err != nil {
			return apierrors.NewNotFound(corev1.Resource("namespaces"), a.GetNamespace())
		}
	}
	return l.MutationInterface.Admit(ctx, a, o)
}
