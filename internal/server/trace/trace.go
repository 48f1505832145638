// Package trace carries what the stages learn about one request, beyond the
// answer that a real server would send.
package trace

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Trace is filled in as a request passes through the server.
type Trace struct {
	Level Level
	// Secret is set for a request about a Secret, and Sent holds the fields of its body. Both are only for explaining.
	Secret bool
	Sent   map[string]any

	Steps    []Step
	Outcomes []Outcome
	// MutatedBy names the policies that changed the object, when explaining.
	MutatedBy []string

	// Authorized is set once the request is past the authorizers.
	Authorized bool
	// DeniedBy names the admission plugin that refused the request.
	DeniedBy string
	// PolicyDenials holds every validation that refused it; the server names only the first.
	PolicyDenials []PolicyDenial
	// MissingParams holds the policies that were passed over for want of their parameters.
	MissingParams []MissingParams
	// Questions holds the resources that policies asked the authorizer about.
	Questions []Question
	// Webhooks holds the admission webhooks that a real server would have called.
	Webhooks []Webhook
	// ChargedQuotas holds the namespace's quotas as they stand if the write is stored.
	ChargedQuotas []corev1.ResourceQuota
}

// Question is a policy's call of the authorizer.
type Question struct {
	Policy   *Policy
	Resource schema.GroupResource
}

// PolicyDenial is one failed validation of a ValidatingAdmissionPolicy.
type PolicyDenial struct {
	Policy, Binding, Message string
	// Expressions holds the CEL that the denial may rest on: the validation, variables and match conditions.
	Expressions []string
}

// String is the denial in the server's words.
func (d PolicyDenial) String() string {
	return "ValidatingAdmissionPolicy '" + d.Policy + "' with binding '" + d.Binding + "' denied request: " + d.Message
}

// MissingParams is a binding whose parameters were not found.
type MissingParams struct {
	Policy, Binding string
	// Params describes what was looked for, such as "ConfigMap limits".
	Params   string
	Mutating bool
}

// Webhook is one hook of a webhook configuration.
type Webhook struct {
	Configuration, Name string
	Mutating            bool
}

// String names the hook and its configuration.
func (w Webhook) String() string {
	kind := "ValidatingWebhookConfiguration"
	if w.Mutating {
		kind = "MutatingWebhookConfiguration"
	}
	return "webhook " + w.Name + " of " + kind + " " + w.Configuration
}

type key struct{}

// With returns a context that carries t.
func With(ctx context.Context, t *Trace) context.Context {
	return context.WithValue(ctx, key{}, t)
}

// From returns the context's Trace, or one that nobody will read.
func From(ctx context.Context) *Trace {
	if t, ok := ctx.Value(key{}).(*Trace); ok {
		return t
	}
	return &Trace{}
}
