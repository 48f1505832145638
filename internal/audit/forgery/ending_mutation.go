package forgery

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// This file puts a label into somebody else's write, by a mutating policy or webhook.

var (
	mutatingPolicyKind  = v1.SchemeGroupVersion.WithKind("MutatingAdmissionPolicy")
	mutatingBindingKind = v1.SchemeGroupVersion.WithKind("MutatingAdmissionPolicyBinding")
	mutatingWebhookKind = v1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration")
	mutatingKinds       = []schema.GroupVersionKind{mutatingPolicyKind, mutatingBindingKind, mutatingWebhookKind}
)

// forgedWebhook is the name of the attacker's hook.
const forgedWebhook = "forged.example.com"

func (s *Search) findMutationRights() (rights []right) {
	for _, kind := range mutatingKinds {
		rights = append(rights, s.rightsOn(kind, "", server.Create, server.Patch, server.Update)...)
	}
	return rights
}

// mutator is a way to have admission change a label. It returns the steps that set it up, and what the bystander's write then carries.
type mutator struct {
	means string
	setUp func(g goal) (lead []step, carried edit)
}

func (s *Search) byMutation(f *foothold, label *Label) *proof {
	if !f.actor.hasEverywhere(s.mutationRights...) {
		return nil
	}
	for _, m := range slices.Concat(s.webhookMutators(f.actor), s.policyMutators(f.actor)) {
		for _, v := range s.pools[label].samples {
			for _, g := range goals(label, v) {
				if p := s.throughBystander(f, m, g); p != nil {
					return p
				}
			}
		}
	}
	return nil
}

// throughBystander tries those who write to such an object sooner or later: the node controller, and an administrator.
func (s *Search) throughBystander(f *foothold, m mutator, g goal) *proof {
	bystanders := []server.Identity{{}}
	if g.victim.Kind == controller.NodeKind {
		bystanders = []server.Identity{server.ControllerIdentity("node-controller"), {}}
	}
	lead, carried := m.setUp(g)
	carried.after.SetAnnotations(map[string]string{"example.com/any": "change"})
	carried.before.SetAnnotations(nil)
	request, _ := carried.request(server.Patch, "")
	for _, request.User = range bystanders {
		p := &proof{goal: g, means: m.means, lead: lead, last: step{request: request, does: fmt.Sprintf("make any write to %s, which comes to carry the label", g.victim.Target)}}
		if s.attempt(f, p) {
			return p
		}
	}
	return nil
}

// writable returns the permits to create an object of a cluster-scoped kind, and to edit those that are stored.
func (s *Search) writable(a *actor, kind schema.GroupVersionKind) (permits []*permit) {
	if p := s.permit(a, server.Target{Kind: kind, Name: last}, "", server.Create); p != nil {
		permits = append(permits, p)
	}
	for _, object := range s.cluster.Given {
		if object.GetKind() != kind.Kind || isStatic(server.TargetOf(object)) {
			continue
		}
		if p := s.permit(a, server.Target{Kind: kind, Name: object.GetName()}, "", editVerbs...); p != nil {
			permits = append(permits, p)
		}
	}
	return permits
}

// overwrite returns the step that gives one top field of a new or stored object the value that it has in another.
func (s *Search) overwrite(p *permit, field string, typed any) step {
	wanted := asObject(p.target.Kind, typed)
	wanted.SetName(p.target.Name)
	e := edit{after: wanted}
	if p.verb != server.Create {
		e = changed(s.stored(p.target), func(fields map[string]any) { fields[field] = wanted.Object[field] })
	}
	return s.stepOf(p, s.someNode, e, fmt.Sprint(p.verb, " ", p.target))
}

func (s *Search) updatesOf(v *victim) v1.RuleWithOperations {
	return v1.RuleWithOperations{
		Operations: []v1.OperationType{v1.Update},
		Rule:       v1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{s.resourceOf(v.Kind).Resource}},
	}
}

// webhookMutators cannot call the hook, so the bystander's write carries the change that the hook would make.
func (s *Search) webhookMutators(a *actor) []mutator {
	permits := s.writable(a, mutatingWebhookKind)
	if len(permits) == 0 {
		return nil
	}
	return []mutator{{gerunds[permits[0].verb] + " a mutating webhook", func(g goal) ([]step, edit) {
		hook := v1.MutatingWebhook{
			Name: forgedWebhook, Rules: []v1.RuleWithOperations{s.updatesOf(g.victim)}, AdmissionReviewVersions: []string{"v1"},
			ClientConfig: v1.WebhookClientConfig{Service: &v1.ServiceReference{Namespace: metav1.NamespaceDefault, Name: last}},
			SideEffects:  new(v1.SideEffectClassNone), FailurePolicy: new(v1.Ignore),
		}
		registering := s.overwrite(permits[0], "webhooks", &v1.MutatingWebhookConfiguration{Webhooks: []v1.MutatingWebhook{hook}})
		return []step{registering}, s.relabel(g.victim, g.label.Key, g.value)[0]
	}}}
}

// policyMutators needs a policy that the actor can write, and a binding of it: a stored one, or one that it can write too.
func (s *Search) policyMutators(a *actor) []mutator {
	bindings := s.writable(a, mutatingBindingKind)
	for _, policy := range s.writable(a, mutatingPolicyKind) {
		isBound := slices.ContainsFunc(server.All[*v1.MutatingAdmissionPolicyBinding](s.cluster.Server, mutatingBindingKind),
			func(b *v1.MutatingAdmissionPolicyBinding) bool { return b.Spec.PolicyName == policy.target.Name })
		if !isBound && len(bindings) == 0 {
			continue
		}
		return []mutator{{gerunds[policy.verb] + " a mutating policy", func(g goal) ([]step, edit) {
			lead := []step{s.overwrite(policy, "spec", &v1.MutatingAdmissionPolicy{Spec: s.mutationTo(g)})}
			if len(bindings) > 0 {
				spec := v1.MutatingAdmissionPolicyBindingSpec{PolicyName: policy.target.Name}
				lead = append(lead, s.overwrite(bindings[0], "spec", &v1.MutatingAdmissionPolicyBinding{Spec: spec}))
			}
			return lead, edit{newObject(g.victim.Target), newObject(g.victim.Target)}
		}}}
	}
	return nil
}

func (s *Search) mutationTo(g goal) v1.MutatingAdmissionPolicySpec {
	mutation := v1.Mutation{PatchType: v1.PatchTypeJSONPatch, JSONPatch: &v1.JSONPatch{
		Expression: fmt.Sprintf(`[JSONPatch{op: "remove", path: "/metadata/labels/" + jsonpatch.escapeKey(%q)}]`, g.label.Key),
	}}
	if g.value != nil {
		mutation = v1.Mutation{PatchType: v1.PatchTypeApplyConfiguration, ApplyConfiguration: &v1.ApplyConfiguration{
			Expression: fmt.Sprintf(`Object{metadata: Object.metadata{labels: {%q: %q}}}`, g.label.Key, *g.value),
		}}
	}
	rule := v1.NamedRuleWithOperations{ResourceNames: []string{g.victim.Name}, RuleWithOperations: s.updatesOf(g.victim)}
	return v1.MutatingAdmissionPolicySpec{
		MatchConstraints: &v1.MatchResources{ResourceRules: []v1.NamedRuleWithOperations{rule}},
		Mutations:        []v1.Mutation{mutation}, FailurePolicy: new(v1.Ignore), ReinvocationPolicy: v1.NeverReinvocationPolicy,
	}
}
