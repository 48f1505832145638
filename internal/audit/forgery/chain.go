package forgery

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// This file searches the routes of several steps. Its nodes are footholds, its edges are moves, and it takes the shortest first.

// mostRequests bounds the requests before a route's last part.
const mostRequests = 8

// mostFootholds bounds the search from one identity. Whoever reaches it is named among what was not tried.
const mostFootholds = 5000

// mostHelpers bounds the identities of one route that take guards away.
const mostHelpers = 2

// move is a way for an actor to become another, or to gain rights.
type move struct {
	// means names it as a part of a route: "impersonating group system:masters".
	means string
	to    *actor
	// requests counts the steps, which are built only when they are needed.
	requests int
	// steps takes the Node that the route is to end on, for an actor who may choose one.
	steps func(node string) []step
	// doubt names what the input cannot show, and would close the move.
	doubt string
	// lasting is set if later steps depend on what the move stores.
	lasting bool
	// alike is the same for two moves that admission must treat alike, given actors of one class.
	alike string
}

// movers lists the kinds of move. Of two routes of one length, the earlier kind wins.
var movers = []func(*Search, *actor) []*move{
	(*Search).impersonations, (*Search).gains, (*Search).tokenRequests, (*Search).launches,
	(*Search).intrusions, (*Search).tokenSecrets, (*Search).certificates,
}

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
	// context is the same for two footholds from which a request meets the same cluster and the same helpers.
	context string
	// passage is nil until the move has been made.
	passage *passage
}

// passage is what making a move showed.
type passage struct {
	disarmings []string
	doubt      string
}

func (s *Search) advance(from *foothold, m *move) *foothold {
	next := &foothold{actor: m.to, from: from, move: m, requests: from.requests + m.requests, helpers: from.helpers, context: from.context}
	if m.lasting {
		next.context += m.to.key()
	}
	return next
}

// enlist counts a foothold's actor among the helpers, and reports whether it is a new one.
func (s *Search) enlist(f *foothold) bool {
	if len(f.helpers) == mostHelpers || slices.Contains(f.helpers, f.actor) || !s.mayDisarm(f.actor) {
		return false
	}
	f.helpers, f.context = append(slices.Clip(f.helpers), f.actor), f.context+"helped by "+f.actor.key()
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
func (s *Search) resume(f *foothold) (*rehearsal, bool) {
	r := &rehearsal{Search: s}
	if f == nil {
		return r, true
	}
	r.helpers = f.helpers
	ok := r.perform(f.steps(s.someNode, true)...)
	r.done = nil
	return r, ok
}

// pass makes the move to a foothold, or recalls how one like it ended.
func (s *Search) pass(f *foothold) *passage {
	from := f.from
	if f.move.requests == 0 {
		return &passage{}
	}
	key := [3]string{f.move.alike, s.classes.ofActor(from.actor, anyNamespace, false), from.context}
	if f.move.lasting {
		key[1] = from.actor.key() // the server compares a role with all that its writer holds
	}
	found, known := s.passages[key]
	if known {
		return found
	}
	defer s.cluster.Checkpoint()()
	if r, ok := s.resume(from); ok && r.perform(f.move.steps(cmp.Or(f.actor.node, s.someNode))...) {
		found = &passage{disarmings(r.done), cmp.Or(r.doubt, f.move.doubt)}
	}
	s.passages[key] = found
	return found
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

// shortestChains returns the shortest route from an actor to each label that it can reach.
func (s *Search) shortestChains(start *actor, labels []*Label) map[*Label]chain {
	best := map[*Label]chain{}
	// wanted returns the labels for which a route of some length would be the best so far.
	wanted := func(requests int) []*Label {
		return slices.DeleteFunc(slices.Clone(labels), func(label *Label) bool { return best[label].last != nil && best[label].requests() <= requests })
	}
	var queue [mostRequests + 1][]*foothold
	push := func(f *foothold) {
		if f.requests <= mostRequests {
			queue[f.requests] = append(queue[f.requests], f)
		}
	}
	push(&foothold{actor: start, passage: &passage{}})
	visited := map[[2]string]bool{}
	for requests := range queue {
		for i := 0; i < len(queue[requests]); i++ {
			f, open := queue[requests][i], wanted(requests+1)
			if len(open) == 0 {
				return best
			}
			if len(visited) > mostFootholds {
				s.cutShort = append(s.cutShort, start.name())
				return best
			}
			state := [2]string{f.actor.key(), f.context}
			if visited[state] || !s.arrive(f, push) {
				continue
			}
			visited[state] = true
			enlisted := s.enlist(f)
			visited[[2]string{state[0], f.context}] = true
			for _, label := range open {
				if c := (chain{f, s.finish(f, label)}); c.proof != nil && (best[label].last == nil || c.requests() < best[label].requests()) {
					best[label] = c
				}
			}
			if len(wanted(requests+2)) > 0 {
				s.expand(f, enlisted, push)
			}
		}
	}
	return best
}

// arrive reports whether a foothold is reached at its present length. One that is further, because guards stood in the way, is queued again.
func (s *Search) arrive(f *foothold, push func(*foothold)) bool {
	if f.passage != nil {
		return true
	}
	f.passage = s.pass(f)
	if f.passage != nil && len(f.passage.disarmings) > 0 {
		f.requests += len(f.passage.disarmings)
		push(f)
		return false
	}
	return f.passage != nil
}

func (s *Search) expand(f *foothold, enlisted bool, push func(*foothold)) {
	// With a new helper, the identities that the attacker already holds are worth another try.
	for earlier := f.from; enlisted && earlier != nil; earlier = earlier.from {
		push(s.advance(f, &move{to: earlier.actor, steps: func(string) []step { return nil }}))
	}
	for _, mover := range movers {
		for _, m := range mover(s, f.actor) {
			push(s.advance(f, m))
		}
	}
}

// finish returns the last part of a route: how a foothold's actor gets at a label. It is nil if there is no way.
func (s *Search) finish(f *foothold, label *Label) *proof {
	key := ending{f.actor.key(), f.context, label}
	p, known := s.endings[key]
	if known {
		return p
	}
	// The direct search has tried the writes of a start that has no help.
	if f.move != nil || len(f.helpers) > 0 {
		p = s.byWriting(f, label)
	}
	for _, other := range []func(*foothold, *Label) *proof{s.byEditingTruster, s.byMutation} {
		if p == nil {
			p = other(f, label)
		}
	}
	if f.move != nil {
		s.endings[key] = p
	}
	return p
}

type ending struct {
	actor, context string
	label          *Label
}

// prove makes every step of a chain in one go, and returns them as a proof; nil if the server refuses one.
func (s *Search) prove(c chain) *proof {
	whole := *c.proof
	defer s.cluster.Checkpoint()()
	r := &rehearsal{Search: s, helpers: c.last.helpers}
	if !r.perform(c.last.steps(s.nodeFor(whole.victim), false)...) || !r.reach(&whole) {
		return nil
	}
	return &whole
}

// searchChains finds a route for each subject and label that has no direct one. It adds to reported.
func (s *Search) searchChains(reported reports) (found []*Forgery) {
	type sample struct {
		start  *actor
		chains map[*Label]chain
	}
	samples := map[string]sample{}
	byRoute := map[string]*Forgery{}
	for _, start := range s.starts() {
		open := slices.DeleteFunc(slices.Clone(s.labels), func(label *Label) bool {
			return label.Stake == Information || s.isExempt(start, label) || reported.covers(label, start, start.groups...)
		})
		if len(open) == 0 {
			continue
		}
		class := s.classOfStart(start, open)
		if samples[class].start == nil {
			samples[class] = sample{start, s.shortestChains(start, open)}
		}
		like := samples[class]
		for _, label := range open {
			c, reaches := like.chains[label]
			if !reaches || reported.covers(label, start) {
				continue
			}
			route, doubt := c.describe()
			key := fmt.Sprintln(label.Kind, label.Key, route, doubt, start.isAdministrator())
			if byRoute[key] == nil {
				p := s.prove(c)
				if p == nil {
					continue
				}
				byRoute[key] = newForgery(p, route, doubt, start)
				byRoute[key].Kind = Indirect
				found = append(found, byRoute[key])
			}
			reported[label].Insert(start.holder)
			byRoute[key].add(start, s.bindingsUsed(c, like.start, start)...)
		}
	}
	return found
}

// starts returns the subjects that have some power, with the groups that hold other subjects first.
func (s *Search) starts() []*actor {
	starts := slices.Clone(s.powerful())
	slices.SortStableFunc(starts, func(a, b *actor) int { return cmp.Compare(len(a.groups), len(b.groups)) })
	return starts
}

// classOfStart is the same for two subjects whose searches must end alike.
func (s *Search) classOfStart(a *actor, labels []*Label) string {
	var class strings.Builder
	class.WriteString(s.classes.ofActor(a, "", false))
	for _, b := range a.bindings {
		fmt.Fprintln(&class, b.Namespace, b.Role.Kind, b.Role.Name)
	}
	for _, label := range labels {
		fmt.Fprintln(&class, label.Kind.Kind, label.Key)
		if named := s.pools[label].byValue; named[a.name()] != nil || named[a.subject.Namespace] != nil {
			class.WriteString(a.name()) // a policy may let it write what names it
		}
	}
	return class.String()
}

// bindingsUsed returns the bindings of a start that match those by which another of its class took a chain.
func (s *Search) bindingsUsed(c chain, sample, start *actor) (used []*binding) {
	for _, st := range slices.Concat(c.last.steps(s.someNode, false), c.proof.steps) {
		if i := slices.Index(sample.bindings, st.through); i >= 0 && !slices.Contains(used, start.bindings[i]) {
			used = append(used, start.bindings[i])
		}
	}
	return used
}
