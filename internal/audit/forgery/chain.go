package forgery

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// chains searches the routes of several steps. Its nodes are footholds, and its edges are moves.
type chains struct {
	*writes
	moves         *moves
	mutatorRights []right
	// These remember how attempts ended; nil is for one that failed.
	passages map[[3]string]*passage
	endings  map[ending]*proof
	hubs     map[state]*hub
	// cutShort names the identities whose search reached its bound.
	cutShort []string
}

func newChains(ws *writes, namespaces map[string]*victim) *chains {
	cs := &chains{writes: ws, mutatorRights: ws.findMutatorRights(), passages: map[[3]string]*passage{}, endings: map[ending]*proof{}}
	endings := slices.Concat(cs.mutatorRights, ws.rights)
	for label, routes := range ws.routes {
		for _, r := range routes {
			endings = append(endings, r.right)
		}
		for _, truster := range label.Trusters {
			if truster.editable {
				label.trusterRights = append(label.trusterRights, ws.rightsOn(truster.Object.Kind, "", guardVerbs...)...)
			}
		}
		label.trusterRights = distinct(label.trusterRights)
		endings = append(endings, label.trusterRights...)
	}
	cs.moves = newMoves(ws.world, namespaces, endings)
	return cs
}

// mostRequests bounds the requests before a route's last part.
const mostRequests = 8

// mostHelpers bounds the identities of one route that take guards away.
const mostHelpers = 2

// foothold is how far a route has come.
type foothold struct {
	actor *actor
	// from and move are nil at the start.
	from *foothold
	move *move
	// requests counts the steps up to here.
	requests int
	// helpers holds the actors up to here who may edit some guard.
	helpers []*actor
	// context is the same for two footholds from which a request has the same help. What an actor has gained is part of the actor.
	context string
	// passage is nil until the move has been made.
	passage *passage
}

// passage is what making a move showed.
type passage struct {
	disarmings []string
	doubt      string
}

func (f *foothold) advance(m *move) *foothold {
	return &foothold{actor: m.to, from: f, move: m, requests: f.requests + m.requests, helpers: f.helpers, context: f.context}
}

// enlist counts a foothold's actor among the helpers, and reports whether it can do what they could not.
func (cs *chains) enlist(f *foothold) bool {
	power := cs.powerOf(f.actor)
	if len(f.helpers) == mostHelpers || power == "" || slices.ContainsFunc(f.helpers, func(other *actor) bool { return cs.powerOf(other) == power }) {
		return false
	}
	f.helpers, f.context = append(slices.Clip(f.helpers), f.actor), f.context+"helped by "+power
	return true
}

// steps returns those that lead to a foothold, or only those whose writes matter later.
func (f *foothold) steps(node string, onlyLasting bool) []step {
	if f == nil || f.move == nil {
		return nil
	}
	node = cmp.Or(f.actor.node, node)
	steps := f.from.steps(node, onlyLasting)
	if f.move.lasting || !onlyLasting {
		steps = append(steps, f.move.steps(node)...)
	}
	return steps
}

// resume returns a rehearsal at a foothold, which is nil for a direct attempt. The caller holds a checkpoint.
func (gs *guards) resume(f *foothold) (*rehearsal, bool) {
	r := &rehearsal{guards: gs}
	if f == nil {
		return r, true
	}
	r.helpers = f.helpers
	ok := r.perform(f.steps(gs.someNode, true)...)
	r.done = nil
	return r, ok
}

// pass makes the move to a foothold, or recalls how one like it ended.
func (cs *chains) pass(f *foothold) *passage {
	from := f.from
	if f.move.requests == 0 {
		return &passage{}
	}
	key := [3]string{f.move.alike, cs.classes.ofActor(from.actor, anyNamespace, false), from.context}
	if f.move.lasting {
		key[1] = from.actor.key() // the server compares a role with all that its writer holds
	}
	return remember(cs.passages, key, func() *passage {
		defer cs.cluster.Checkpoint()()
		if r, ok := cs.resume(from); ok && r.perform(f.move.steps(cmp.Or(f.actor.node, cs.someNode))...) {
			return &passage{disarmings(r.done), cmp.Or(r.doubt, f.move.doubt)}
		}
		return nil
	})
}

// chain is a whole route to one label.
type chain struct {
	last  *foothold
	proof *proof
}

func (c chain) requests() int { return c.last.requests + len(c.proof.steps) }

// describe names the parts of the route, and the first doubt about any of them.
func (c chain) describe() (route, doubt string) {
	parts, doubt := append(disarmings(c.proof.steps), c.proof.means), c.proof.doubt
	for f := c.last; f.move != nil; f = f.from {
		parts, doubt = slices.Concat(f.passage.disarmings, []string{f.move.means}, parts), cmp.Or(f.passage.doubt, doubt)
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", then "), doubt
}

// finish returns the last part of a route: how a foothold's actor gets at a label. It is nil if there is no way.
func (cs *chains) finish(f *foothold, label *Label) *proof {
	key := ending{f.actor.key(), f.context, label}
	p, known := cs.endings[key]
	if known {
		return p
	}
	// The direct search has tried the writes of a start that has no help.
	if f.move != nil || len(f.helpers) > 0 {
		p = cs.byWriting(f, label)
	}
	for _, other := range []func(*foothold, *Label) *proof{cs.byEditingTruster, cs.byMutation} {
		if p == nil {
			p = other(f, label)
		}
	}
	if f.move != nil {
		cs.endings[key] = p
	}
	return p
}

type ending struct {
	actor, context string
	label          *Label
}

// prove makes every step of a chain in one go, and returns them as a proof; nil if the server refuses one.
func (cs *chains) prove(c chain) *proof {
	own := c.proof.forItself()
	if own == nil {
		return nil
	}
	whole := *own
	defer cs.cluster.Checkpoint()()
	r := &rehearsal{guards: cs.guards, helpers: c.last.helpers}
	if !r.perform(c.last.steps(cs.nodeFor(whole.victim), false)...) || !r.reach(&whole) {
		return nil
	}
	return &whole
}

// search finds a route for each subject and label that has no direct one.
// Only a guard that has refused something is worth taking away, so it searches again for as long as more do.
func (cs *chains) search(labels []*Label, direct reports) (found []*Forgery) {
	for len(labels) > 0 {
		cs.hubs, cs.cutShort = map[state]*hub{}, nil
		reported := reports{}
		for label, holders := range direct {
			reported[label] = holders.Clone()
		}
		cs.reckonPowers()
		if found = cs.searchOnce(labels, reported); !cs.reckonPowers() {
			break
		}
	}
	return found
}

// searchOnce adds to reported.
func (cs *chains) searchOnce(labels []*Label, reported reports) (found []*Forgery) {
	type sample struct {
		start  *actor
		chains map[*Label]chain
	}
	samples := map[string]sample{}
	byRoute := map[string]*Forgery{}
	for _, start := range cs.starts() {
		open := slices.DeleteFunc(slices.Clone(labels), func(label *Label) bool {
			return cs.owners.isExempt(start, label) || reported.covers(label, start, start.groups...)
		})
		if len(open) == 0 {
			continue
		}
		like := remember(samples, cs.classOfStart(start, open), func() sample { return sample{start, cs.shortestChains(start, open)} })
		for _, label := range open {
			c, reaches := like.chains[label]
			if !reaches || reported.covers(label, start) {
				continue
			}
			route, doubt := c.describe()
			key := fmt.Sprintln(label.Kind, label.Key, route, doubt, start.isAdministrator())
			if byRoute[key] == nil {
				p := cs.prove(c)
				if p == nil {
					continue
				}
				byRoute[key] = newForgery(p, route, doubt, start)
				byRoute[key].Kind = Indirect
				found = append(found, byRoute[key])
			}
			reported[label].Insert(start.holder)
			byRoute[key].add(start, cs.bindingsUsed(c, like.start, start)...)
		}
	}
	return found
}

// starts returns the subjects that have some power, with the groups that hold other subjects first.
func (cs *chains) starts() []*actor {
	starts := slices.Clone(cs.moves.powerful())
	slices.SortStableFunc(starts, func(a, b *actor) int { return cmp.Compare(len(a.groups), len(b.groups)) })
	return starts
}

// classOfStart is the same for two subjects whose searches must end alike.
func (cs *chains) classOfStart(a *actor, labels []*Label) string {
	var class strings.Builder
	class.WriteString(cs.classes.ofActor(a, "", false))
	for _, b := range a.bindings {
		fmt.Fprintln(&class, b.Namespace, b.Role.Kind, b.Role.Name)
	}
	for _, label := range labels {
		fmt.Fprintln(&class, label.Kind.Kind, label.Key)
		class.WriteString(cs.pools[label].tiesOf(a)) // a policy may let it write what names it
	}
	return class.String()
}

// bindingsUsed returns the bindings of a start that match those by which another of its class took a chain.
func (cs *chains) bindingsUsed(c chain, sample, start *actor) (used []*binding) {
	steps := c.proof.steps
	for f := c.last; f.move != nil; f = f.from {
		if f.from.actor.holder == sample.holder {
			steps = slices.Concat(f.move.steps(cs.someNode), steps)
		}
	}
	for _, st := range steps {
		if i := slices.Index(sample.bindings, st.through); i >= 0 && !slices.Contains(used, start.bindings[i]) {
			used = append(used, start.bindings[i])
		}
	}
	return used
}
