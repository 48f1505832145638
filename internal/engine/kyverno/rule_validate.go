package kyverno

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/warning"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// ruleStatus is how a validating rule comes out.
type ruleStatus int

const (
	skipped ruleStatus = iota
	passed
	failed
	// inError denies only under the failure policy Fail.
	inError
)

// ruleResult is what a validating rule makes of a request.
type ruleResult struct {
	status  ruleStatus
	message string
	// field is the place in the object at which a pattern failed.
	field   objpath.Path
	words   review.Vocabulary
	details []string
}

// validateByRules is the answer of the webhooks for ClusterPolicy and Policy, of which there is one for each failure policy.
func (c *call) validateByRules(ctx context.Context) error {
	blocked := map[v1.FailurePolicyType]map[string]map[string]string{v1.Fail: {}, v1.Ignore: {}}
	for _, p := range c.rulePolicies {
		if !p.takes(ctx, c.Request) {
			continue
		}
		if p.undecodable != nil {
			c.Trace.CannotEvaluate(p.described, p.undecodable.Error())
		}
		c.noteImageChecks(p)
		denials := c.validateRules(ctx, p, true)
		if len(denials) > 0 {
			blocked[p.failurePolicy()][p.described.Name] = denials
		}
		if p.spec.EmitWarning || c.Trace.Level > trace.Verdict {
			c.validateRules(ctx, p, false)
		}
	}
	for _, failurePolicy := range []v1.FailurePolicyType{v1.Fail, v1.Ignore} {
		if len(blocked[failurePolicy]) > 0 {
			return review.Refusal("validate.kyverno.svc-"+strings.ToLower(string(failurePolicy)), http.StatusBadRequest, "", c.blockedMessage(blocked[failurePolicy]))
		}
	}
	return nil
}

func (c *call) blockedMessage(byPolicy map[string]map[string]string) string {
	var text strings.Builder
	subject := c.Subject()
	fmt.Fprintf(&text, "\n\nresource %s/%s/%s was blocked due to the following policies \n\n", subject.GetKind(), subject.GetNamespace(), subject.GetName())
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = encoder.Encode(byPolicy) // maps of strings always encode
	_ = encoder.Close()
	return text.String()
}

// validateRules runs those of a policy's rules that enforce, or those that audit. It returns the denials by rule.
func (c *call) validateRules(ctx context.Context, p *rulePolicy, enforcing bool) map[string]string {
	denials := map[string]string{}
	for _, r := range p.rules {
		if r.Validate == nil || p.enforces(r.Validate, c.Request) != enforcing || !c.isMatchedBy(p, r) {
			continue
		}
		result, err := c.validateRule(ctx, p, r)
		objects := result.status == failed || result.status == inError && p.failurePolicy() == v1.Fail
		if objects && c.doubt != "" {
			err = review.Unavailable(c.doubt)
		}
		if err != nil {
			c.cannotEvaluate(p.described, enforcing, err)
		} else {
			c.observeRule(p, r, result, enforcing)
		}
		switch {
		case err != nil || !objects:
		case enforcing:
			denials[r.Name] = result.message
			c.Denied(trace.PolicyDenial{
				Engine: engineName, Policy: p.described.Name, Message: fmt.Sprintf("%s: %s: %s", p.described.Name, r.Name, result.message),
				Field: result.field, Basis: result.words.Basis(c.Subject(), r.namespaceSelectors()...),
			})
		case p.spec.EmitWarning:
			warning.AddWarning(ctx, "", fmt.Sprintf("policy %s.%s: %s", p.described.Name, r.Name, result.message))
		}
		if p.spec.ApplyRules == "One" && (err != nil || result.status == passed || result.status == failed) {
			break
		}
	}
	return denials
}

// isMatchedBy explains a rule that is for the request's kind, and leaves the request out all the same.
func (c *call) isMatchedBy(p *rulePolicy, r *rule) bool {
	if r.matches(c.candidate()) {
		c.Reached(p.described)
		return true
	}
	if c.Trace.Explains() && c.Subject() != nil && slices.ContainsFunc(r.Match.kinds(), c.isOfKind) {
		part := "match"
		if r.Match.selects(c.candidate()) {
			part = "exclude"
		}
		c.Explain(p.described, r.field.Key(part), "rule "+r.Name+" does not apply: its "+part+" leaves the request out")
	}
	return false
}

// validateRule returns an error if we cannot tell.
func (c *call) validateRule(ctx context.Context, p *rulePolicy, r *rule) (ruleResult, error) {
	excepted, doubt := c.isExcepted(p, r)
	if excepted {
		return ruleResult{}, nil
	}
	if err := r.whyNotValidated(); err != nil {
		return ruleResult{}, err
	}
	result, err := review.Within(ctx, &p.limiter, func(ctx context.Context) (ruleResult, error) {
		if r.Validate.CEL != nil {
			return r.validateCEL(ctx, c.Request)
		}
		if c.Object == nil {
			return ruleResult{}, nil
		}
		result := r.validatePatterns(c.Object)
		if result.status == failed && p.enforces(r.Validate, c.Request) && c.hadViolation(r) {
			return ruleResult{message: "the old object broke it too, and existing violations are allowed"}, nil
		}
		return result, nil
	})
	if err == nil && result.status >= failed {
		err = doubt
	}
	return result, err
}

// hadViolation reports whether an update leaves in place what the rule would already have refused.
func (c *call) hadViolation(r *rule) bool {
	allowed := r.Validate.AllowExistingViolations == nil || *r.Validate.AllowExistingViolations
	return allowed && c.GetOperation() == admission.Update &&
		r.matches(candidate{c, c.Old, admission.Create}) && r.validatePatterns(c.Old).status == failed
}

func (r *rule) whyNotValidated() error {
	switch v := r.Validate; {
	case v.Manifests != nil:
		return r.uses("validate.manifests")
	case v.PodSecurity != nil:
		return r.uses("validate.podSecurity")
	case v.CEL != nil:
		return r.whyUnavailable()
	case v.Deny != nil:
		return cmp.Or(r.whyUnavailable(), r.uses("validate.deny"))
	case v.Pattern != nil || v.AnyPattern != nil:
		return r.whyUnavailable(v.Pattern, v.AnyPattern)
	case v.ForEach != nil:
		return r.uses("validate.foreach")
	case v.Assert != nil:
		return r.uses("validate.assert")
	}
	return r.uses("a validation that is none of Kyverno's")
}

func (c *call) observeRule(p *rulePolicy, r *rule, result ruleResult, enforcing bool) {
	var details []string
	if c.ShowsValues() && result.message != "" {
		details = append([]string{result.message}, result.details...)
	}
	message := "rule " + r.Name
	switch result.status {
	case skipped:
		if result.message == "" {
			return
		}
		message += " is skipped"
	case passed:
		message += " passes"
		c.Observed(p.described, r.condition, review.Holds)
	case failed:
		message += " fails"
		c.Observed(p.described, r.condition, review.Fails)
	case inError:
		message += " is in error"
		c.Observed(p.described, r.condition, review.InError)
	}
	if !enforcing && result.status >= failed {
		message += ", and only audits"
	}
	c.Explain(p.described, r.field, message, details...)
}
