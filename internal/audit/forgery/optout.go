package forgery

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// OptOut is a label that takes an object out of a guard's sight.
type OptOut struct {
	// Guard is the name of the policy, or of the webhook configuration.
	Guard      string
	Resources  []server.Resource
	Key, Value string
}

// WhoCanOptOut returns the untrusted users and groups who can create an object that has the label, and that the guard would otherwise see.
// tried is false if RBAC lets none of them create such an object at all.
func (s *Search) WhoCanOptOut(o OptOut) (names []string, tried bool) {
	ms := s.chains.moves
	found, outcomes := sets.New[string](), map[string]bool{}
	for _, resource := range o.Resources {
		rights := ms.rightsOn(resource.Kind, "", server.Create)
		for _, subject := range ms.subjects {
			a := ms.actorFor(subject)
			if s.owners.isTrusted(a) || a.subject == kubelets || !slices.ContainsFunc(ms.held[a.holder], func(b *binding) bool { return b.givesAny(rights) }) {
				continue
			}
			for _, namespace := range ms.namespacesWithin(a, rights...) {
				target := ms.cluster.Canonical(server.Target{Kind: resource.Kind, Namespace: namespace, Name: last})
				p, v := ms.permit(a, target, "", server.Create), ms.namespaces[namespace]
				if p == nil || v == nil {
					continue
				}
				class := fmt.Sprint(resource.Kind, ms.classes.ofActor(a, namespace, false), v.class)
				tried = true
				if remember(outcomes, class, func() bool { return ms.optsOut(p, o) }) {
					found.Insert(a.name())
				}
			}
		}
	}
	return sets.List(found), tried
}

// optsOut creates an object with and without the label, and compares what admission made of the two.
func (ms *moves) optsOut(p *permit, o OptOut) bool {
	object := newObject(p.target)
	if i := slices.IndexFunc(launchers, func(l launcher) bool { return l.kind == p.target.Kind }); i >= 0 {
		object = launchers[i].object(p.target.Namespace, harmlessSpec("default", ms.images()[0]))
	}
	create := func() *server.Response {
		request := ms.stepOf(p, ms.someNode, edit{after: object}, "").request
		request.Trace = trace.Coverage
		return ms.send(request, true)
	}
	sees := func(t trace.Trace) bool {
		return slices.ContainsFunc(t.Outcomes, func(outcome trace.Outcome) bool { return outcome.Policy.Name == o.Guard }) ||
			slices.ContainsFunc(t.Webhooks, func(hook trace.Webhook) bool { return hook.Configuration == o.Guard })
	}
	plain := create()
	if !plain.Allowed() && plain.Stage() != server.StageAdmission {
		return true // we cannot make a valid object of this kind, so RBAC is all there is to go by
	}
	object.SetLabels(map[string]string{o.Key: o.Value})
	labelled := create()
	refusedForLabel := slices.ContainsFunc(labelled.Trace.PolicyDenials, func(denial trace.PolicyDenial) bool {
		return !slices.ContainsFunc(plain.Trace.PolicyDenials, func(other trace.PolicyDenial) bool { return other.String() == denial.String() })
	})
	return sees(plain.Trace) && !refusedForLabel && (labelled.Allowed() || !plain.Allowed())
}
