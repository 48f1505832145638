package forgery

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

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
var movers = []func(*moves, *actor) []*move{
	(*moves).impersonations, (*moves).gains, (*moves).tokenRequests, (*moves).launches,
	(*moves).intrusions, (*moves).tokenSecrets, (*moves).certificates, (*moves).deployments,
}

// moves lists what an actor can do to become another. Each kind of move has a file.
type moves struct {
	*world
	namespaces map[string]*victim
	// useful holds every right that some step of a route uses.
	useful, launchRights, intrusionRights []right
	installations                         []*installation
	// These are worked out when a route of several steps first needs them.
	powerful         func() []*actor
	accounts         func() accountIndex
	sampleNamespaces func() []string
	pods             func() map[*actor][]runningPod
	storedTokens     func() map[string][]string
	images           func() []string
	// known holds them by an actor's key.
	known map[string][]*move
}

// newMoves takes the rights by which a route may end.
func newMoves(w *world, namespaces map[string]*victim, endings []right) *moves {
	ms := &moves{world: w, namespaces: namespaces, known: map[string][]*move{}}
	ms.launchRights, ms.intrusionRights, ms.installations = ms.findLaunchRights(), ms.findIntrusionRights(), ms.findInstallations()
	ms.powerful, ms.accounts, ms.sampleNamespaces = sync.OnceValue(ms.findPowerful), sync.OnceValue(ms.findAccounts), sync.OnceValue(ms.findSampleNamespaces)
	ms.pods, ms.storedTokens, ms.images = sync.OnceValue(ms.findPods), sync.OnceValue(ms.findStoredTokens), sync.OnceValue(ms.findImages)
	rights := slices.Concat(
		endings, impersonationRights, bindRights, escalateRights, ms.launchRights, ms.intrusionRights,
		[]right{tokenRight, approveRight}, ms.rightsOn(secretKind, "", readVerbs...),
	)
	for _, in := range ms.installations {
		rights = append(rights, in.rights...)
	}
	ms.useful = sets.New(rights...).UnsortedList()
	return ms
}

func (ms *moves) of(a *actor) []*move {
	return remember(ms.known, a.key(), func() (found []*move) {
		for _, mover := range movers {
			found = append(found, mover(ms, a)...)
		}
		return found
	})
}
