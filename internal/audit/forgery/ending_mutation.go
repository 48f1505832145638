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

// findMutatorRights returns those by which any mutator can be written.
func (w *world) findMutatorRights() (rights []right) {
	for _, kind := range mutatingKinds {
		rights = append(rights, w.rightsToWrite(kind)...)
	}
	for _, m := range engineMutations {
		rights = append(rights, w.rightsToWrite(m.kind)...)
	}
	return rights
}

// mutator is a way to have admission change a label. It returns the steps that set it up, and what the bystander's write then carries.
type mutator struct {
	means string
	setUp func(g goal) (lead []step, carried edit)
}

// byMutation ends a route by having admission change the label.
func (cs *chains) byMutation(f *foothold, label *Label) *proof {
	if !f.actor.hasEverywhere(cs.mutatorRights...) {
		return nil
	}
	for _, m := range slices.Concat(cs.webhookMutators(f.actor), cs.policyMutators(f.actor), cs.engineMutators(f.actor)) {
		for _, v := range cs.pools[label].samples {
			for _, g := range cs.pools[label].aimAt(f.actor, v).goals {
				if p := cs.throughBystander(f, m, g); p != nil {
					return p
				}
			}
		}
	}
	return nil
}

// throughBystander tries those who write to such an object sooner or later: the node controller, and an administrator.
func (cs *chains) throughBystander(f *foothold, m mutator, g goal) *proof {
	bystanders := []server.Identity{{}}
	if g.victim.Kind == controller.NodeKind {
		bystanders = []server.Identity{server.ControllerIdentity("node-controller"), {}}
	}
	lead, carried := m.setUp(g)
	carried.after.SetAnnotations(map[string]string{"example.com/any": "change"})
	carried.before.SetAnnotations(nil)
	request, _ := carried.request(server.Patch, "")
	for _, request.User = range bystanders {
		p := &proof{goal: g, means: m.means, lead: lead, last: step{request: request, byBystander: true, does: fmt.Sprintf("make any write to %s, which comes to carry the label", g.victim.Target)}}
		if cs.attempt(f, p) {
			return p
		}
	}
	return nil
}

// writable returns the permits to create an object of a cluster-scoped kind, and to edit those that are stored.
func (w *world) writable(a *actor, kind schema.GroupVersionKind) (permits []*permit) {
	if p := w.permit(a, server.Target{Kind: kind, Name: last}, "", server.Create); p != nil {
		permits = append(permits, p)
	}
	for _, object := range w.given[kind.GroupKind()] {
		if isStatic(server.TargetOf(object)) {
			continue
		}
		if p := w.permit(a, server.Target{Kind: kind, Name: object.GetName()}, "", editVerbs...); p != nil {
			permits = append(permits, p)
		}
	}
	return permits
}

func (w *world) updatesOf(v *victim) v1.RuleWithOperations {
	return v1.RuleWithOperations{
		Operations: []v1.OperationType{v1.Update},
		Rule:       v1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{w.resourceOf(v.Kind).Resource}},
	}
}

// webhookMutators cannot call the hook, so the bystander's write carries the change that the hook would make.
func (w *world) webhookMutators(a *actor) []mutator {
	permits := w.writable(a, mutatingWebhookKind)
	if len(permits) == 0 {
		return nil
	}
	return []mutator{{gerunds[permits[0].verb] + " a mutating webhook", func(g goal) ([]step, edit) {
		hook := v1.MutatingWebhook{
			Name: forgedWebhook, Rules: []v1.RuleWithOperations{w.updatesOf(g.victim)}, AdmissionReviewVersions: []string{"v1"},
			ClientConfig: v1.WebhookClientConfig{Service: &v1.ServiceReference{Namespace: metav1.NamespaceDefault, Name: last}},
			SideEffects:  new(v1.SideEffectClassNone), FailurePolicy: new(v1.Ignore),
		}
		registering := w.overwrite(permits[0], "webhooks", &v1.MutatingWebhookConfiguration{Webhooks: []v1.MutatingWebhook{hook}})
		return []step{registering}, w.relabel(g.victim, g.label.Key, g.value)[0]
	}}}
}

// policyMutators needs a policy that the actor can write, and a binding of it: a stored one, or one that it can write too.
func (w *world) policyMutators(a *actor) []mutator {
	bindings := w.writable(a, mutatingBindingKind)
	for _, policy := range w.writable(a, mutatingPolicyKind) {
		isBound := slices.ContainsFunc(server.All[*v1.MutatingAdmissionPolicyBinding](w.cluster.Server, mutatingBindingKind),
			func(b *v1.MutatingAdmissionPolicyBinding) bool { return b.Spec.PolicyName == policy.target.Name })
		if !isBound && len(bindings) == 0 {
			continue
		}
		return []mutator{{gerunds[policy.verb] + " a mutating policy", func(g goal) ([]step, edit) {
			lead := []step{w.overwrite(policy, "spec", &v1.MutatingAdmissionPolicy{Spec: w.mutationTo(g)})}
			if len(bindings) > 0 {
				spec := v1.MutatingAdmissionPolicyBindingSpec{PolicyName: policy.target.Name}
				lead = append(lead, w.overwrite(bindings[0], "spec", &v1.MutatingAdmissionPolicyBinding{Spec: spec}))
			}
			return lead, edit{newObject(g.victim.Target), newObject(g.victim.Target)}
		}}}
	}
	return nil
}

func (w *world) mutationTo(g goal) v1.MutatingAdmissionPolicySpec {
	mutation := v1.Mutation{PatchType: v1.PatchTypeJSONPatch, JSONPatch: &v1.JSONPatch{
		Expression: fmt.Sprintf(`[JSONPatch{op: "remove", path: "/metadata/labels/" + jsonpatch.escapeKey(%q)}]`, g.label.Key),
	}}
	if g.value != nil {
		mutation = v1.Mutation{PatchType: v1.PatchTypeApplyConfiguration, ApplyConfiguration: &v1.ApplyConfiguration{
			Expression: fmt.Sprintf(`Object{metadata: Object.metadata{labels: {%q: %q}}}`, g.label.Key, *g.value),
		}}
	}
	rule := v1.NamedRuleWithOperations{ResourceNames: []string{g.victim.Name}, RuleWithOperations: w.updatesOf(g.victim)}
	return v1.MutatingAdmissionPolicySpec{
		MatchConstraints: &v1.MatchResources{ResourceRules: []v1.NamedRuleWithOperations{rule}},
		Mutations:        []v1.Mutation{mutation}, FailurePolicy: new(v1.Ignore), ReinvocationPolicy: v1.NeverReinvocationPolicy,
	}
}
