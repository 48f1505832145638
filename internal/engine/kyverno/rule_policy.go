package kyverno

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/kyverno/kyverno/ext/wildcard"
	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// rulePolicy is a ClusterPolicy or a Policy.
type rulePolicy struct {
	described *trace.Policy
	spec      ruleSpec
	// rules holds those that take part in admission: first as they are written, and then as autogen has them.
	rules []*rule
	// undecodable says why its fields could not be read, or is nil.
	undecodable error
	readsRoles  bool
	conditions  func() *review.Validator
	limiter     review.Limiter
}

// rule is one that is written in a policy, or that is generated from one.
type rule struct {
	ruleText
	// field is where it is written.
	field objpath.Path
	// condition is its index in the policy's description, if it validates.
	condition int
	validator func() *review.Validator
}

func newRulePolicy(object server.Object) *rulePolicy {
	p := &rulePolicy{described: review.Describe(object), readsRoles: mentionsRoles(object)}
	spec, err := recast[ruleSpec](object.Object["spec"])
	if err != nil {
		p.undecodable = review.Unavailable(fmt.Sprintf("it does not fit its schema: %v", err))
		return p
	}
	p.spec = spec
	if !orTrue(p.spec.Admission) {
		return p
	}
	p.conditions = sync.OnceValue(review.Validations{Conditions: p.spec.Webhook.MatchConditions}.Compile)
	for i, text := range p.spec.Rules {
		if text.Validate == nil && !text.mutates() && text.Generate == nil && len(text.VerifyImages) == 0 {
			continue
		}
		r := &rule{ruleText: text, field: objpath.Of("spec", "rules").Index(i), condition: len(p.described.Conditions)}
		if text.Validate != nil {
			p.described.Conditions = append(p.described.Conditions, trace.Condition{Field: r.field, Expression: "rule " + text.Name + " passes"})
		}
		p.rules = append(p.rules, r)
	}
	p.rules = append(p.rules, autogenRules(object, p.spec.Rules, p.rules)...)
	for _, r := range p.rules {
		r.validator = sync.OnceValue(func() *review.Validator { return r.validations().Compile() })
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
	matches, err := p.conditions().Matches(ctx, r)
	return matches || err != nil && p.failurePolicy() == v1.Fail
}

// enforces reports whether a validating rule denies in the request's namespace, or only audits.
// Kyverno asks twice. Of an override with both names and a selector it first needs either to fit, and then both.
func (p *rulePolicy) enforces(validate *validateText, r *review.Request) bool {
	overrides := validate.Overrides
	if len(overrides) == 0 {
		overrides = p.spec.Overrides
	}
	actionIf := func(holds func(actionOverride, *corev1.Namespace) bool) failureAction {
		for _, override := range overrides {
			if len(override.Namespaces) == 0 && override.NamespaceSelector == nil || r.Namespace != nil && holds(override, r.Namespace) {
				return override.Action
			}
		}
		return cmp.Or(validate.Action, p.spec.Action)
	}
	return actionIf(actionOverride.namesOrSelects).enforces() && actionIf(actionOverride.namesAndSelects).enforces()
}

func (o actionOverride) namesOrSelects(namespace *corev1.Namespace) bool {
	return wildcard.CheckPatterns(o.Namespaces, namespace.Name) || o.NamespaceSelector != nil && selectsLabels(o.NamespaceSelector, namespace.Labels)
}

func (o actionOverride) namesAndSelects(namespace *corev1.Namespace) bool {
	return (len(o.Namespaces) == 0 || wildcard.CheckPatterns(o.Namespaces, namespace.Name)) &&
		(o.NamespaceSelector == nil || selectsLabels(o.NamespaceSelector, namespace.Labels))
}

func (r *ruleText) uses(feature string) error {
	return review.Unavailable("its rule " + r.Name + " uses " + feature)
}
