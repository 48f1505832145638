package gatekeeper

import (
	"context"
	"slices"

	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// The names that Gatekeeper's manifest and chart install.
const (
	validatingConfiguration = "gatekeeper-validating-webhook-configuration"
	mutatingConfiguration   = "gatekeeper-mutating-webhook-configuration"
	validatingWebhook       = "validation.gatekeeper.sh"
	mutatingWebhook         = "mutation.gatekeeper.sh"
	ownNamespace            = "gatekeeper-system"
	ownAccount              = "system:serviceaccount:" + ownNamespace + ":gatekeeper-admin"
	ignoreLabel             = "admission.gatekeeper.sh/ignore"
)

// scope is which requests the API server sends to one of the webhooks.
type scope struct {
	resources v1.MatchResources
	// conditions is nil if there are none.
	conditions *review.Validator
	// closed is set if the configuration lacks the webhook.
	closed bool
}

// webhook is how the cluster is told to call Gatekeeper in one stage.
type webhook struct {
	kind                schema.GroupKind
	configuration, name string
	process             string
	// standard is its scope where the state does not have the configuration.
	standard *scope
}

var webhooks = map[review.Stage]webhook{
	review.Mutating: {
		kind:          schema.GroupKind{Group: v1.GroupName, Kind: "MutatingWebhookConfiguration"},
		configuration: mutatingConfiguration, name: mutatingWebhook, process: mutationProcess, standard: standardScope("*"),
	},
	review.Validating: {
		kind:          schema.GroupKind{Group: v1.GroupName, Kind: "ValidatingWebhookConfiguration"},
		configuration: validatingConfiguration, name: validatingWebhook, process: validationProcess,
		standard: standardScope("*", "pods/ephemeralcontainers", "pods/eviction", "pods/binding", "pods/resize", "services/status",
			"deployments/scale", "replicasets/scale", "statefulsets/scale", "replicationcontrollers/scale"),
	},
}

func standardScope(resources ...string) *scope {
	rule := v1.RuleWithOperations{
		Operations: []v1.OperationType{v1.Create, v1.Update},
		Rule:       v1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: resources},
	}
	return &scope{resources: v1.MatchResources{
		ResourceRules: []v1.NamedRuleWithOperations{{RuleWithOperations: rule}},
		NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: ignoreLabel, Operator: metav1.LabelSelectorOpDoesNotExist},
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{ownNamespace}},
		}},
	}}
}

func (p *plugin) scope(hook webhook) *scope {
	stored := p.cluster.Object(hook.kind, "", hook.configuration)
	if stored == nil {
		return hook.standard
	}
	return p.scopeOf.Get(stored, func(server.Object) *scope {
		// It was stored from its Go type, and a mutating one has the same fields.
		configuration, _ := review.Decode[v1.ValidatingWebhookConfiguration](stored)
		i := slices.IndexFunc(configuration.Webhooks, func(w v1.ValidatingWebhook) bool { return w.Name == hook.name })
		if i < 0 || len(configuration.Webhooks[i].Rules) == 0 {
			return &scope{closed: true}
		}
		w := configuration.Webhooks[i]
		s := &scope{resources: v1.MatchResources{NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, MatchPolicy: w.MatchPolicy}}
		for _, rule := range w.Rules {
			s.resources.ResourceRules = append(s.resources.ResourceRules, v1.NamedRuleWithOperations{RuleWithOperations: rule})
		}
		s.conditions = review.WebhookConditions(w.MatchConditions, w.FailurePolicy)
		return s
	})
}

// sees reports whether the request reaches Gatekeeper's policies, and explains it if not.
func (p *plugin) sees(ctx context.Context, r *review.Request) (bool, error) {
	hook := webhooks[r.Stage]
	sent, err := p.scope(hook).takes(ctx, r)
	var why string
	switch {
	case err != nil:
		return false, err
	case !sent:
		why = "its webhook " + hook.name + " is not called for this request"
	case r.GetUserInfo().GetName() == ownAccount:
		why = "it passes over its own requests"
	case r.Subject() == nil || p.settings().excludes(hook.process, r.Subject(), r.GetNamespace()):
		why = "its Config excludes the namespace"
	default:
		return true, nil
	}
	if r.Trace.Explains() {
		r.Trace.Add(trace.Step{Stage: string(r.Stage), By: engineName, Message: "does not apply: " + why})
	}
	return false, nil
}

func (s *scope) takes(ctx context.Context, r *review.Request) (bool, error) {
	if s.closed {
		return false, nil
	}
	matched, err := r.Match(s.resources)
	if matched == nil {
		return false, err
	}
	return s.conditions.Matches(ctx, matched)
}

var ignoreLabelCheck = &trace.Policy{Kind: "webhook", Name: "check-ignore-label.gatekeeper.sh"}

// noteIgnoreLabel stands for the webhook that lets only some Namespaces take the label which exempts them.
func noteIgnoreLabel(r *review.Request) {
	if !r.IsNamespace() || r.Object == nil || r.Object.GetName() == ownNamespace {
		return
	}
	_, has := r.Object.GetLabels()[ignoreLabel]
	if r.Old != nil {
		_, had := r.Old.GetLabels()[ignoreLabel]
		has = has && !had
	}
	if has {
		r.Trace.CannotEvaluate(ignoreLabelCheck, "it allows the label "+ignoreLabel+" only on the Namespaces that Gatekeeper's --exempt-namespace flags name")
	}
}
