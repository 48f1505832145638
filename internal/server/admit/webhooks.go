package admit

import (
	"context"
	"slices"
	"sync"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/configuration"
	"k8s.io/apiserver/pkg/admission/plugin/webhook"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/generic"
	webhookutil "k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/informers"
	"k8s.io/kubernetes/pkg/kubeapiserver/admission/exclusion"

	"github.com/kubeverdict/kubeverdict/internal/server/informer"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// webhooks finds the hooks that a request would go to, and records them instead of calling them.
type webhooks struct {
	*admission.Handler
	configurations *informer.Informer
	mutating       bool
	engines        []Engine
	// matcher is built on first need, since it sets up a CEL environment.
	matcher func() (*generic.Webhook, error)
}

type sourceFactory = func(informers.SharedInformerFactory, sets.Set[schema.GroupResource]) generic.Source

type mutatingWebhooks struct{ *webhooks }

func newMutatingWebhooks(config Config, setup admission.PluginInitializer) admission.MutationInterface {
	w := newWebhooks(config, &admissionregistrationv1.MutatingWebhookConfiguration{}, configuration.NewMutatingWebhookConfigurationManager, setup)
	w.mutating = true
	return mutatingWebhooks{w}
}

func (w mutatingWebhooks) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	return w.match(ctx, a, o)
}

type validatingWebhooks struct{ *webhooks }

func newValidatingWebhooks(config Config, setup admission.PluginInitializer) admission.ValidationInterface {
	w := newWebhooks(config, &admissionregistrationv1.ValidatingWebhookConfiguration{}, configuration.NewValidatingWebhookConfigurationManager, setup)
	return validatingWebhooks{w}
}

func (w validatingWebhooks) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	return w.match(ctx, a, o)
}

func newWebhooks(config Config, kind runtime.Object, source sourceFactory, setup admission.PluginInitializer) *webhooks {
	w := &webhooks{
		Handler:        admission.NewHandler(admission.Create, admission.Update, admission.Delete, admission.Connect),
		configurations: config.Informers.For(kind), engines: config.Engines,
	}
	w.matcher = sync.OnceValues(func() (*generic.Webhook, error) {
		matcher, err := generic.NewWebhook(admission.NewHandler(), nil, source, func(*webhookutil.ClientManager) generic.Dispatcher { return w })
		if err != nil {
			return nil, err
		}
		setup.Initialize(matcher)
		matcher.SetExcludedAdmissionResources(exclusion.Excluded())
		return matcher, matcher.ValidateInitialization()
	})
	return w
}

func (w *webhooks) match(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	if len(w.configurations.Table().List("")) == 0 {
		return nil
	}
	matcher, err := w.matcher()
	if err != nil {
		return err
	}
	return matcher.Dispatch(ctx, a, o)
}

// Dispatch is where upstream would make the calls.
func (w *webhooks) Dispatch(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces, hooks []webhook.WebhookAccessor) error {
	matcher, err := w.matcher()
	if err != nil {
		return err
	}
	t := trace.From(ctx)
	for _, hook := range hooks {
		if answersFor(w.engines, hook.GetConfigurationName()) {
			continue
		}
		invocation, err := matcher.ShouldCallHook(ctx, hook, a, o, versioned{a, o})
		if err != nil {
			return err
		}
		called := trace.Webhook{Configuration: hook.GetConfigurationName(), Name: hook.GetName(), Mutating: w.mutating}
		if invocation != nil && !slices.Contains(t.Webhooks, called) {
			t.Webhooks = append(t.Webhooks, called)
		}
	}
	return nil
}

// versioned converts a request for a hook's match conditions.
type versioned struct {
	attributes admission.Attributes
	interfaces admission.ObjectInterfaces
}

func (v versioned) VersionedAttribute(kind schema.GroupVersionKind) (*admission.VersionedAttributes, error) {
	return admission.NewVersionedAttributes(v.attributes, kind, v.interfaces)
}
