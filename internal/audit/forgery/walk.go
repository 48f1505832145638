package forgery

import (
	"maps"
	"slices"
)

// mostFootholds bounds the search from one identity. Whoever reaches it is named among what was not tried.
const mostFootholds = 5000

// state is all that the routes onward from a foothold depend on, unless one goes back to an earlier identity.
type state struct {
	actor, context string
}

func (f *foothold) state() state { return state{f.actor.key(), f.context} }

// walk is one search, which takes the shortest routes first.
type walk struct {
	*chains
	labels  []*Label
	best    map[*Label]chain
	queue   [mostRequests + 1][]*foothold
	visited map[state]bool
	// forHub is set if the outcome is to serve every walk that comes by, and wentBack if it cannot.
	forHub, wentBack bool
}

func (cs *chains) newWalk(labels []*Label) *walk {
	return &walk{chains: cs, labels: labels, best: map[*Label]chain{}, visited: map[state]bool{}}
}

// shortestChains returns the shortest route from an actor to each label that it can reach.
func (cs *chains) shortestChains(start *actor, labels []*Label) map[*Label]chain {
	w := cs.newWalk(labels)
	w.push(&foothold{actor: start, passage: &passage{}})
	w.run(start)
	return w.best
}

func (w *walk) push(f *foothold) {
	if f.requests <= mostRequests {
		w.queue[f.requests] = append(w.queue[f.requests], f)
	}
}

// wanted returns the labels for which a route of some length would be the best so far.
func (w *walk) wanted(requests int) []*Label {
	return slices.DeleteFunc(slices.Clone(w.labels), func(label *Label) bool { return w.best[label].last != nil && w.best[label].requests() <= requests })
}

func (w *walk) offer(label *Label, c chain) {
	if c.proof != nil && c.last.requests <= mostRequests && (w.best[label].last == nil || c.requests() < w.best[label].requests()) {
		w.best[label] = c
	}
}

func (w *walk) run(start *actor) {
	for requests := range w.queue {
		for i := 0; i < len(w.queue[requests]); i++ {
			f, open := w.queue[requests][i], w.wanted(requests+1)
			if len(open) == 0 || w.forHub && w.wentBack {
				return
			}
			if len(w.visited) > mostFootholds {
				w.cutShort = append(w.cutShort, start.name())
				return
			}
			if w.visited[f.state()] || !w.arrive(f) {
				continue
			}
			w.visited[f.state()] = true
			enlisted := w.enlist(f)
			w.visited[f.state()] = true
			for _, label := range open {
				w.offer(label, chain{f, w.finish(f, label)})
			}
			if open = w.wanted(requests + 2); len(open) > 0 {
				w.expand(f, enlisted, open)
			}
		}
	}
}

// arrive reports whether a foothold is reached at its present length. One that is further, because guards stood in the way, is queued again.
func (w *walk) arrive(f *foothold) bool {
	if f.passage != nil {
		return true
	}
	f.passage = w.pass(f)
	if f.passage != nil && len(f.passage.disarmings) > 0 {
		f.requests += len(f.passage.disarmings)
		w.push(f)
		return false
	}
	return f.passage != nil
}

func (w *walk) expand(f *foothold, enlisted bool, open []*Label) {
	// With a new helper, the identities that the attacker already holds are worth another try.
	for earlier := f.from; enlisted && earlier != nil; earlier = earlier.from {
		w.wentBack = true
		w.push(f.advance(&move{to: earlier.actor, steps: func(string) []step { return nil }}))
	}
	if h := w.hubAt(f, open); h != nil {
		for _, label := range open {
			if c, reaches := h.chains[label]; reaches {
				w.offer(label, chain{h.graft(c.last, f), c.proof})
			}
		}
		return
	}
	w.pushMoves(f)
}

func (w *walk) pushMoves(f *foothold) {
	for _, m := range w.moves.of(f.actor) {
		w.push(f.advance(m))
	}
}

// hub holds the routes onward from a state that has many moves and that many walks come by, such as a kubelet,
// which every tenant may become and which may become every tenant. Without it each tenant would walk through all the others.
type hub struct {
	visits int
	root   *foothold
	// searched holds the labels that it knows about, and chains the routes to those that can be reached.
	searched []*Label
	chains   map[*Label]chain
	// wentBack is set if the routes depend on the way by which a walk came.
	wentBack bool
}

// A state becomes a hub if it has more than fewMoves, once fewVisits walks have come by.
const fewMoves, fewVisits = 8, 2

// hubAt returns nil if the walk must go on by itself.
func (w *walk) hubAt(f *foothold, labels []*Label) *hub {
	if f.move == nil || w.classes.plain || len(w.moves.of(f.actor)) <= fewMoves {
		return nil
	}
	h := remember(w.hubs, f.state(), func() *hub {
		root := *f
		root.requests = 0
		return &hub{root: &root, chains: map[*Label]chain{}}
	})
	if missing := slices.DeleteFunc(slices.Clone(labels), func(label *Label) bool { return slices.Contains(h.searched, label) }); len(missing) > 0 && !h.wentBack {
		// The walk for one hub starts none for another, which could lead back to the first.
		if h.visits++; h.visits <= fewVisits || w.forHub {
			return nil
		}
		onward := w.newWalk(missing)
		onward.forHub, onward.visited[f.state()] = true, true
		onward.pushMoves(h.root)
		onward.run(f.actor)
		h.searched, h.wentBack = append(h.searched, missing...), onward.wentBack
		maps.Copy(h.chains, onward.best)
	}
	if h.wentBack {
		return nil
	}
	return h
}

// graft returns a foothold of one of the hub's routes, as it is for a walk that came to the hub by another way.
func (h *hub) graft(f, onto *foothold) *foothold {
	if f == h.root {
		return onto
	}
	grafted := *f
	grafted.from, grafted.requests = h.graft(f.from, onto), f.requests+onto.requests
	grafted.helpers = slices.Concat(onto.helpers, f.helpers[len(onto.helpers):])
	return &grafted
}
