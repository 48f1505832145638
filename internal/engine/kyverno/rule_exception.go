package kyverno

import (
	"github.com/kyverno/kyverno/ext/wildcard"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// ruleException is a PolicyException of kyverno.io.
type ruleException struct {
	described *trace.Policy
	spec      exceptionSpec
}

type exceptionSpec struct {
	Match      selection `json:"match"`
	Conditions any       `json:"conditions"`
	// PodSecurity is set if it frees only some of the controls of a podSecurity rule.
	PodSecurity []any `json:"podSecurity"`
	Exceptions  []struct {
		PolicyName string   `json:"policyName"`
		RuleNames  []string `json:"ruleNames"`
	} `json:"exceptions"`
}

func newRuleException(object server.Object) *ruleException {
	e := &ruleException{described: review.Describe(object)}
	var typed struct {
		Spec exceptionSpec `json:"spec"`
	}
	if review.Decode(object, &typed) == nil { // one that does not fit its schema frees nothing
		e.spec = typed.Spec
	}
	return e
}

// isExcepted reports whether an exception frees the request from a rule. The error says that one may.
func (c *call) isExcepted(p *rulePolicy, r *rule) (bool, error) {
	name := p.described.Name
	if p.described.Namespace != "" {
		name = p.described.Namespace + "/" + name
	}
	var doubt error
	for _, e := range c.ruleExceptions {
		names := false
		for _, entry := range e.spec.Exceptions {
			names = names || entry.PolicyName == name && wildcard.CheckPatterns(entry.RuleNames, r.Name)
		}
		switch {
		case !names || !e.spec.Match.selects(candidate{call: c, object: c.Subject()}):
		case e.spec.Conditions != nil:
			doubt = review.Unavailable("its " + e.described.String() + " uses conditions")
		case len(e.spec.PodSecurity) == 0 || r.Validate == nil || r.Validate.PodSecurity == nil:
			c.Explain(p.described, r.field, "rule "+r.Name+" does not apply: "+e.described.String()+" frees the object")
			return true, nil
		}
	}
	return false, doubt
}
