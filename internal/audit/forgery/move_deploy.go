package forgery

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/authz"
)

// This file holds the moves by which an actor has a GitOps controller send whatever it likes.

// installation is one account as which a deployer runs.
type installation struct {
	deployer
	account *actor
	// rights holds those by which its objects are written.
	rights []right
	// assumed holds the account's binding, if the input shows only that the deployer is in use.
	assumed []server.Target
	// projects holds Argo CD's, once they have been read.
	projects []project
}

func (in *installation) home() string { return in.account.subject.Namespace }

// order is an object that tells a deployer to act as an account.
type order struct {
	namespace string
	spec      fields
	as        *actor
	// lead holds the steps that write what the order names, and relayed those by which a controller passes it on.
	lead, relayed []step
	doubt         string
}

func (ms *moves) findInstallations() (found []*installation) {
	for _, d := range slices.Concat(deployers, proxies) {
		accounts := slices.DeleteFunc(ms.ownAccounts(d), func(a *actor) bool { return a.subject.Name == remoteArgoAccount })
		objects := ms.given[d.kind.GroupKind()]
		if len(accounts)+len(objects) == 0 {
			continue
		}
		if d.kind = ms.servedAs(d.kind); d.kind.Empty() {
			continue
		}
		for _, account := range accounts {
			found = append(found, &installation{deployer: d, account: account, rights: ms.rightsToWrite(d.kind)})
		}
		if len(accounts) == 0 && d.usual.Name != "" && !ms.cluster.HoldsAll(clusterBindingKind.GroupKind()) {
			found = append(found, ms.usualInstallation(d))
		}
	}
	return found
}

// usualInstallation is the one that a deployer's own manifests make, whose account may do anything.
func (ms *moves) usualInstallation(d deployer) *installation {
	account := ms.actorFor(d.usual)
	binding := asObject(clusterBindingKind, authz.Bind("assumed-"+d.usual.Name, "cluster-admin", d.usual))
	if !ms.cluster.Has(server.TargetOf(binding)) {
		ms.assume(binding)
	}
	return &installation{
		deployer: d, account: account.with(ms.bind(authz.Binding{Rules: everything})), rights: ms.rightsToWrite(d.kind), assumed: []server.Target{server.TargetOf(binding)},
	}
}

// writeSpec returns the step by which an actor creates an object of a deployer's, or else rewrites a stored one; false if it may do neither.
func (w *world) writeSpec(a *actor, kind schema.GroupVersionKind, namespace string, spec any) (step, bool) {
	if everywhere, namespaces := a.scope(w.rightsToWrite(kind)...); !everywhere && !slices.Contains(namespaces, namespace) {
		return step{}, false
	}
	wanted := asObject(kind, withSpec(spec))
	wanted.SetNamespace(namespace)
	wanted.SetName(last)
	p, e := w.permit(a, server.TargetOf(wanted), "", server.Create), edit{after: wanted}
	for stored := w.given[kind.GroupKind()]; p == nil; stored = stored[1:] {
		if len(stored) == 0 {
			return step{}, false
		}
		if orDefault(stored[0].GetNamespace()) != namespace {
			continue
		}
		if p = w.permit(a, server.Target{Kind: kind, Namespace: namespace, Name: stored[0].GetName()}, "", editVerbs...); p != nil {
			before := withoutHistory(stored[0], "managedFields")
			before.SetGroupVersionKind(kind)
			e = changed(before, func(object fields) { object["spec"] = wanted.Object["spec"] })
		}
	}
	return w.stepOf(p, w.someNode, e, fmt.Sprint(p.verb, " ", p.target), slices.Concat(w.standIns[kind], w.ifMissing(server.NamespaceTarget(namespace)))...), true
}

func (ms *moves) deployments(a *actor) (found []*move) {
	for _, in := range ms.installations {
		if !a.hasAny(in.rights...) {
			continue
		}
		for _, o := range in.orders(ms, in, a) {
			st, may := ms.writeSpec(a, in.kind, o.namespace, o.spec)
			if !may {
				continue
			}
			st.does, st.refers = fmt.Sprintf("%s, whose manifests are sent as %s", st.does, o.as), in.assumed
			st.isRepeatable = true
			m := &move{
				means: fmt.Sprintf("%s %s that deploys as %s", gerunds[st.request.Verb], withArticle(in.kind.Kind), o.as), to: o.as, requests: len(o.lead) + 1 + len(o.relayed),
				doubt: o.doubt, steps: func(string) []step { return slices.Concat(o.lead, []step{st}, o.relayed) },
			}
			if len(in.assumed) > 0 && o.as.holder == in.account.holder {
				m.doubt = cmp.Or(m.doubt, in.account.String()+", whose bindings are not in the input, has fewer rights than usual")
			}
			m.alike = fmt.Sprintln(in.kind, st.request.Verb, m.doubt, len(o.lead), ms.classOfOrder(o, st.request.Name))
			found = append(found, m)
		}
	}
	return found
}

// classOfOrder is the same for two that admission must treat alike.
func (ms *moves) classOfOrder(o order, name string) string {
	class := ms.classes.of(name) + "|" + ms.classOfNamespace(o.namespace)
	objpath.Walk(o.spec, func(path objpath.Path, value any) bool {
		if text, isText := value.(string); isText {
			class += fmt.Sprintln(path, ms.classes.of(text), tie(text, o.namespace))
		}
		return true
	})
	return class
}
