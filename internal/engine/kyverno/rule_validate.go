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
	"k8s.io/apiserver/pkg/warning"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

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
		c.noteImageChecks(ctx, p)
		denials := c.validateRules(ctx, p, true)
		if len(denials) > 0 {
			blocked[p.failurePolicy()][p.described.Name] = denials
		}
		c.validateRules(ctx, p, false)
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
		if r.Validate == nil || c.Enforces(p.enforces(r.Validate, c.Request)) != enforcing || !c.isMatchedBy(p, r) {
			continue
		}
		result := c.runRule(ctx, p, r, (*ruleRun).validate)
		objects := result.status == failed || result.status == inError && p.failurePolicy() == v1.Fail
		var denial trace.PolicyDenial
		if objects {
			denial = c.denialBy(p, r, result)
			result.undecided = cmp.Or(result.lookups.doubt(), c.doubtAbout(ctx, denial))
		}
		switch {
		case result.undecided != nil:
			c.CannotEvaluate(p.described, enforcing, result.undecided)
		case !objects:
			if kind := result.lookups.unseen; kind != "" && enforcing {
				c.Trace.Assume("the cluster has no " + kind + " that would change a Kyverno policy's answer")
			}
		case enforcing:
			denials[r.Name] = result.message
			c.Denied(denial)
		default:
			c.WouldDeny(p.described, denial)
			if p.spec.EmitWarning {
				warning.AddWarning(ctx, "", fmt.Sprintf("policy %s.%s: %s", p.described.Name, r.Name, result.message))
			}
		}
		if result.undecided == nil {
			c.observeRule(p, r, result, enforcing)
		}
		if p.spec.ApplyRules == "One" && (result.undecided != nil || result.status == passed || result.status == failed) {
			break
		}
	}
	return denials
}

func (c *call) denialBy(p *rulePolicy, r *rule, result ruleResult) trace.PolicyDenial {
	basis := result.words.Basis(c.Subject(), r.namespaceSelectors()...)
	basis.Fields = append(basis.Fields, result.read...)
	basis.Namespace = basis.Namespace || result.lookups.readNamespace
	denial := trace.PolicyDenial{
		Engine: engineName, Policy: p.described.Name, Message: fmt.Sprintf("%s: %s: %s", p.described.Name, r.Name, result.message),
		Field: result.field, Basis: basis,
	}
	if result.status == failed && r.Validate.CEL != nil {
		r.validations().NoteIn(&denial)
	}
	return denial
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

func (c *call) observeRule(p *rulePolicy, r *rule, result ruleResult, enforcing bool) {
	var details []string
	if c.ShowsValues() && !result.lookups.readSecret && result.message != "" {
		details = append([]string{result.message}, result.details...)
	}
	message := "rule " + r.Name
	switch result.status {
	case skipped:
		switch {
		case result.exception != nil:
			message += " does not apply: " + result.exception.String() + " frees the object"
		case result.message == "":
			return
		default:
			message += " is skipped"
		}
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
