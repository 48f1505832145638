package forgery

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/server"
)

// writes tries the routes of one write: alone, or as the end of a longer route.
type writes struct {
	*guards
	routes map[*Label][]*route
	pools  map[*Label]*pool
	// trials remembers how attempts ended; nil is for one that failed.
	trials map[trial]*proof
}

// attacker is an actor, with a binding that lets it try a route.
type attacker struct {
	*actor
	binding *binding
}

// reports holds who has been named for each label.
type reports map[*Label]sets.Set[holder]

// covers reports whether an actor, or one of some groups, has been named for a label or for one that it refines.
func (r reports) covers(label *Label, a *actor, groups ...holder) bool {
	named := func(h holder) bool { return r[label].Has(h) || r[label.Refines].Has(h) }
	return named(a.holder) || slices.ContainsFunc(groups, named)
}

// searchRoute returns a Forgery for each sort of identity that can take a direct route. It adds to reported.
func (ws *writes) searchRoute(label *Label, r *route, reported reports) (found []*Forgery) {
	for _, b := range ws.bindings {
		if !r.isOpenTo(b) {
			continue
		}
		for _, subject := range b.Subjects {
			a := ws.actorFor(subject)
			if reported.covers(label, a) || ws.owners.excuse(a, label) {
				continue
			}
			p := ws.firstProof(nil, attacker{a, b}, r, label)
			if p == nil {
				continue
			}
			fresh := newForgery(p, p.means, p.doubt, a)
			if b == ws.bindings[0] {
				fresh.Route += " as a kubelet"
			}
			if p.leavesLabelOut() {
				fresh.Kind = Unlabelled
			}
			i := slices.IndexFunc(found, func(f *Forgery) bool {
				return f.Route == fresh.Route && f.Doubt == fresh.Doubt && f.Kind == fresh.Kind && f.Administrators == fresh.Administrators
			})
			if i < 0 {
				if own := p.forItself(); own != nil {
					fresh.proof, fresh.Deed, fresh.Object = own, own.deed(), own.victim.Target
				}
				i, found = len(found), append(found, fresh)
			}
			found[i].add(a, b)
			reported[label].Insert(a.holder)
		}
	}
	return found
}

// trial is the same for two attempts that must end alike.
type trial struct {
	route                         *route
	actor, victim, reach, context string
	// ties says how the names of the actor, the victim and the values stand to each other.
	ties string
}

// byWriting tries the direct routes from a foothold.
func (ws *writes) byWriting(f *foothold, label *Label) (shortest *proof) {
	for _, r := range ws.routes[label] {
		for _, b := range f.actor.bindings {
			if !r.isOpenTo(b) {
				continue
			}
			p := ws.firstProof(f, attacker{f.actor, b}, r, label)
			if p != nil && len(p.steps) == 1 {
				return p
			}
			if p != nil && (shortest == nil || len(p.steps) < len(shortest.steps)) {
				shortest = p
			}
		}
	}
	return shortest
}

// firstProof returns that of the first victim that yields to the attacker. It may be that of another of its class. The foothold is nil for a direct attempt.
func (ws *writes) firstProof(f *foothold, a attacker, r *route, label *Label) *proof {
	victims, named := ws.pools[label], a.binding.reach(r.right).named
	class := ws.classes.ofActor(a.actor, a.binding.Namespace, r.writesRBAC())
	for _, v := range victims.within(a, r) {
		if r.verb != server.Create && (r.relay == nil || r.local) && named != nil && !slices.Contains(named, v.Name) {
			continue
		}
		aim := victims.aimAt(a.actor, v)
		t := trial{route: r, actor: class, victim: victims.classOf(v), ties: aim.ties}
		if a.binding.Namespace != "" {
			t.reach = "in " + ws.classes.of(a.binding.Namespace)
		}
		if f != nil {
			t.context = f.context
		}
		if r.relay != nil && !r.local && r.verb != server.Create { // it depends on which objects are within reach
			t.reach += fmt.Sprint(named, ws.nfd.homes[a.binding.Namespace])
		}
		p, known := ws.trials[t]
		switch {
		case !known:
			p = ws.attack(f, a, r, aim.goals)
			ws.trials[t] = p
		case p != nil:
			p = p.lend(a.binding, func() *proof { return ws.attack(f, a, r, aim.goals) })
		}
		if p != nil {
			return p
		}
	}
	return nil
}

func (ws *writes) attack(f *foothold, a attacker, r *route, goals []goal) *proof {
	for _, g := range goals {
		for _, e := range r.edits(g, a.binding.Namespace) {
			request, possible := e.request(r.verb, r.subresource)
			inReach := !r.resource.Namespaced || a.binding.Namespace == "" || request.Namespace == a.binding.Namespace
			if !possible || !inReach || !a.binding.reach(r.right).includes(request.Name) {
				continue
			}
			request.User = ws.identity(a.actor, ws.nodeFor(g.victim))
			p := &proof{goal: g, means: r.name, relay: r.relay, last: step{request: request, does: r.does(request.Target), through: a.binding}}
			if ws.attempt(f, p) {
				return p
			}
		}
	}
	return nil
}
