package kyverno

import (
	"context"
	"reflect"

	"github.com/go-logr/logr"
	"github.com/kyverno/kyverno/pkg/engine/mutate/patch"
	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/admit"
)

// lastRuleOutput is the key under which a request remembers the object as the rules left it.
const lastRuleOutput = "kyverno-rules"

// mutateByRules is the answer of the mutating webhook for ClusterPolicy and Policy.
// It is called a second time only if something else has changed the object since.
func (c *call) mutateByRules(ctx context.Context) error {
	reinvocation := c.GetReinvocationContext()
	if last, called := reinvocation.Value(lastRuleOutput).(server.Object); called && reflect.DeepEqual(last, c.Object) {
		return nil
	}
	current := *c
	for _, p := range c.rulePolicies {
		if p.mutates() && p.takes(ctx, current.Request) {
			current.mutateByPolicy(ctx, p)
		}
	}
	if current.Object != c.Object {
		if err := admit.Mutate(c.Attributes, c.Interfaces, current.Object); err != nil {
			return err
		}
	}
	output, err := admit.Unstructured(c.GetObject(), c.Attributes, c.Interfaces)
	reinvocation.SetValue(lastRuleOutput, output)
	return err
}

// mutateByPolicy replaces the call's request with one that has the mutated object.
func (c *call) mutateByPolicy(ctx context.Context, p *rulePolicy) {
	for _, r := range p.rules {
		if !r.mutates() || !c.isMatchedBy(p, r) {
			continue
		}
		mutated, err := c.mutateByRule(ctx, p, r)
		switch {
		case isUnavailable(err):
			c.Trace.MightMutate(p.described, err.Error())
		case err != nil && p.failurePolicy() == v1.Fail:
			c.Trace.CannotEvaluate(p.described, "its rule "+r.Name+" fails to patch the object")
		case err != nil || mutated == nil:
			continue
		default:
			c.ExplainChange(p.described, r.field, c.Object, mutated, false)
			c.Request = c.WithObject(mutated)
		}
		if p.spec.ApplyRules == "One" {
			return
		}
	}
}

// mutateByRule returns nil if the rule changes nothing.
func (c *call) mutateByRule(ctx context.Context, p *rulePolicy, r *rule) (server.Object, error) {
	excepted, doubt := c.isExcepted(p, r)
	if excepted {
		return nil, nil
	}
	if len(r.Mutate.ForEach) > 0 {
		return nil, r.uses("mutate.foreach")
	}
	if err := r.whyUnavailable(r.Mutate.StrategicMerge, r.Mutate.JSONPatch); err != nil {
		return nil, err
	}
	object := c.Object
	mutated, err := review.Within(ctx, &p.limiter, func(context.Context) (server.Object, error) { return r.Mutate.apply(object) })
	switch {
	case err != nil:
		return nil, err
	case reflect.DeepEqual(mutated, object):
		return nil, nil
	case c.doubt != "":
		return nil, review.Unavailable(c.doubt)
	}
	return mutated, doubt
}

func (m *mutateText) apply(object server.Object) (server.Object, error) {
	patcher := patch.NewPatchesJSON6902(m.JSONPatch)
	if m.StrategicMerge != nil {
		patcher = patch.NewPatchStrategicMerge(m.StrategicMerge)
	}
	text, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if text, err = patcher.Patch(logr.Discard(), text); err != nil {
		return nil, err
	}
	mutated := &unstructured.Unstructured{}
	return mutated, mutated.UnmarshalJSON(text)
}
