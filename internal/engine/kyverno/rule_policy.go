package kyverno

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kyverno/kyverno/ext/wildcard"
	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// The types in this file are the parts of ClusterPolicy that we read. Kyverno's own would link all of sigstore.

type ruleSpec struct {
	Rules         []ruleText           `json:"rules"`
	ApplyRules    string               `json:"applyRules"`
	Admission     *bool                `json:"admission"`
	EmitWarning   bool                 `json:"emitWarning"`
	FailurePolicy v1.FailurePolicyType `json:"failurePolicy"`
	Action        failureAction        `json:"validationFailureAction"`
	Overrides     []actionOverride     `json:"validationFailureActionOverrides"`
	Webhook       struct {
		FailurePolicy   v1.FailurePolicyType `json:"failurePolicy"`
		MatchConditions []v1.MatchCondition  `json:"matchConditions"`
	} `json:"webhookConfiguration"`
}

type ruleText struct {
	Name             string              `json:"name"`
	Match            selection           `json:"match"`
	Exclude          selection           `json:"exclude"`
	Context          []any               `json:"context"`
	Preconditions    any                 `json:"preconditions"`
	CELPreconditions []v1.MatchCondition `json:"celPreconditions"`
	Validate         *validateText       `json:"validate"`
	Mutate           *mutateText         `json:"mutate"`
	Generate         map[string]any      `json:"generate"`
	VerifyImages     []imageCheck        `json:"verifyImages"`
	ImageExtractors  map[string]any      `json:"imageExtractors"`
}

type validateText struct {
	Message                 string           `json:"message"`
	Action                  failureAction    `json:"failureAction"`
	Overrides               []actionOverride `json:"failureActionOverrides"`
	AllowExistingViolations *bool            `json:"allowExistingViolations"`
	Pattern                 any              `json:"pattern"`
	AnyPattern              []any            `json:"anyPattern"`
	CEL                     *celText         `json:"cel"`
	Deny                    map[string]any   `json:"deny"`
	ForEach                 []any            `json:"foreach"`
	PodSecurity             map[string]any   `json:"podSecurity"`
	Manifests               map[string]any   `json:"manifests"`
	Assert                  any              `json:"assert"`
}

type celText struct {
	Expressions []v1.Validation `json:"expressions"`
	Variables   []v1.Variable   `json:"variables"`
	ParamKind   *v1.ParamKind   `json:"paramKind"`
	ParamRef    *v1.ParamRef    `json:"paramRef"`
}

type mutateText struct {
	StrategicMerge any    `json:"patchStrategicMerge"`
	JSONPatch      string `json:"patchesJson6902"`
	ForEach        []struct {
		JSONPatch string `json:"patchesJson6902"`
	} `json:"foreach"`
	// Targets is set for a rule that changes other objects, later.
	Targets []any `json:"targets"`
}

type imageCheck struct {
	Image      string        `json:"image"`
	References []string      `json:"imageReferences"`
	Action     failureAction `json:"failureAction"`
}

type failureAction string

func (a failureAction) enforces() bool { return strings.EqualFold(string(a), "Enforce") }

type actionOverride struct {
	Action            failureAction         `json:"action"`
	Namespaces        []string              `json:"namespaces"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
}

// rulePolicy is a ClusterPolicy or a Policy.
type rulePolicy struct {
	described *trace.Policy
	spec      ruleSpec
	// rules holds those that take part in admission: first as they are written, and then as autogen has them.
	rules []*rule
	// undecodable says why its fields could not be read, or is nil.
	undecodable error
	conditions  func() (*review.Validator, error)
	limiter     review.Limiter
}

// rule is one that is written in a policy, or that is generated from one.
type rule struct {
	ruleText
	// field is where it is written.
	field objpath.Path
	// condition is its index in the policy's description, if it validates.
	condition int
	validator func() (*review.Validator, error)
}

func newRulePolicy(object server.Object) *rulePolicy {
	p := &rulePolicy{described: review.Describe(object)}
	var typed struct {
		Spec ruleSpec `json:"spec"`
	}
	if err := review.Decode(withoutStatus(object), &typed); err != nil {
		p.undecodable = review.Unavailable(fmt.Sprintf("it does not fit its schema: %v", err))
		return p
	}
	p.spec = typed.Spec
	if p.spec.Admission != nil && !*p.spec.Admission {
		return p
	}
	p.conditions = sync.OnceValues(review.Validations{Conditions: p.spec.Webhook.MatchConditions}.Compile)
	for i, text := range p.spec.Rules {
		if text.Validate == nil && !text.mutates() && len(text.VerifyImages) == 0 {
			continue
		}
		r := &rule{ruleText: text, field: objpath.Of("spec", "rules").Index(i), condition: len(p.described.Conditions)}
		if text.Validate != nil {
			p.described.Conditions = append(p.described.Conditions, trace.Condition{Field: r.field, Expression: "rule " + text.Name + " passes"})
		}
		p.rules = append(p.rules, r)
	}
	p.rules = append(p.rules, generateRules(object, p.spec.Rules, p.rules)...)
	for _, r := range p.rules {
		r.validator = sync.OnceValues(r.compileCEL)
	}
	return p
}

func (r *ruleText) mutates() bool {
	return r.Mutate != nil && len(r.Mutate.Targets) == 0
}

func (p *rulePolicy) mutates() bool {
	return slices.ContainsFunc(p.rules, (*rule).mutates)
}

func (p *rulePolicy) failurePolicy() v1.FailurePolicyType {
	if cmp.Or(p.spec.Webhook.FailurePolicy, p.spec.FailurePolicy) == v1.Ignore {
		return v1.Ignore
	}
	return v1.Fail
}

// takes reports whether the policy's namespace and its webhook's match conditions let it see a request.
func (p *rulePolicy) takes(ctx context.Context, r *review.Request) bool {
	if namespace := p.described.Namespace; namespace != "" && (r.IsNamespace() || namespace != r.GetNamespace()) {
		return false
	}
	if len(p.spec.Webhook.MatchConditions) == 0 {
		return true
	}
	conditions, err := p.conditions()
	if err != nil {
		return true
	}
	matches, err := conditions.Matches(ctx, r)
	return matches || err != nil && p.failurePolicy() == v1.Fail
}

// enforces reports whether a validating rule denies in the request's namespace, or only audits.
func (p *rulePolicy) enforces(validate *validateText, r *review.Request) bool {
	overrides := validate.Overrides
	if len(overrides) == 0 {
		overrides = p.spec.Overrides
	}
	for _, override := range overrides {
		if override.holdsFor(r) {
			return override.Action.enforces()
		}
	}
	return cmp.Or(validate.Action, p.spec.Action).enforces()
}

func (o actionOverride) holdsFor(r *review.Request) bool {
	switch {
	case len(o.Namespaces) == 0 && o.NamespaceSelector == nil:
		return true
	case r.Namespace == nil:
		return false
	case wildcard.CheckPatterns(o.Namespaces, r.Namespace.Name):
		return true
	}
	selector, err := metav1.LabelSelectorAsSelector(o.NamespaceSelector)
	return err == nil && selector.Matches(labels.Set(r.Namespace.Labels))
}

// whyUnavailable names the part of a rule that needs Kyverno's JMESPath engine, whatever the rule does; or it returns nil.
func (r *ruleText) whyUnavailable(bodies ...any) error {
	switch {
	case len(r.Context) > 0:
		return r.uses("context")
	case r.Preconditions != nil:
		return r.uses("preconditions")
	case review.Contains(bodies, "{{", "$("):
		return r.uses("variables")
	}
	return nil
}

func (r *ruleText) uses(feature string) error {
	return review.Unavailable("its rule " + r.Name + " uses " + feature)
}
