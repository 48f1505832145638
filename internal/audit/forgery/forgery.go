// Package forgery finds who can set, change or remove a label that something trusts.
// RBAC only proposes who might; every step of a finding is a request that the server took.
//
// It first tries the direct routes, of one write each (route.go, attempt.go). For whoever has none, it searches
// who can become whom (chain.go, move_*.go), and which guards can be taken away on the way (disarm.go).
package forgery

import (
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/authz"
)

// Cluster is the one to search.
type Cluster struct {
	*server.Server
	Options     server.Options
	Controllers controller.Settings
	// Platform is the name by which a test asks for the same distribution; empty for plain Kubernetes.
	Platform string
	// Given holds the objects that were loaded into it.
	Given []server.Object
}

// Settings is what the user knows and the objects do not say.
type Settings struct {
	// Labels holds more keys that something trusts.
	Labels []string `json:"labels"`
	// Trust holds the users and groups who may write any label.
	Trust []string `json:"trust"`
}

// Kind is the sort of route that a Forgery takes.
type Kind int

const (
	// Direct is one write, to the object or to what a controller reads.
	Direct Kind = iota
	// Indirect is any other route: several steps, or an edit of what trusts the label.
	Indirect
	// Unlabelled is a new Namespace that leaves the label out, and so enforces nothing.
	Unlabelled
	// AcrossNodes is a write by a node's own agent that speaks for another Node.
	AcrossNodes
)

// Forgery is one route to one label, and all who can take it and no shorter one.
type Forgery struct {
	Label *Label
	Kind  Kind
	// Route is the means: "patching nodes/status".
	Route string
	// Deed is what one of By did to Object: "set a=b on Node n1".
	Deed   string
	Object server.Target
	// Doubt names what could not be evaluated, and might refuse a step.
	Doubt string
	// By holds user and group names, sorted.
	By []string
	// Through holds the bindings that let them.
	Through []*authz.Binding
	// Administrators is set if RBAC lets all of By do anything.
	Administrators bool

	proof *proof
}

// Steps returns the requests by which one of By took the route.
func (f *Forgery) Steps() []finding.Step {
	steps := make([]finding.Step, len(f.proof.steps))
	for i, st := range f.proof.steps {
		r := st.request
		steps[i] = finding.Step{
			As: r.User.Info().GetName(), Groups: r.User.Groups, Verb: string(r.Verb), Subresource: r.Subresource, Does: st.does,
			Subject: finding.Subject{Kind: r.Kind.Kind, Namespace: r.Namespace, Name: r.Name},
		}
	}
	return steps
}

func newForgery(p *proof, route, doubt string, by *actor) *Forgery {
	return &Forgery{Label: p.label, Route: route, Deed: p.deed(), Object: p.victim.Target, Doubt: doubt, Administrators: by.isAdministrator(), proof: p}
}

func (f *Forgery) add(by *actor, through ...*binding) {
	f.By = append(f.By, by.name())
	for _, b := range through {
		if !slices.Contains(f.Through, b.Binding) {
			f.Through = append(f.Through, b.Binding)
		}
	}
}

// Search holds what was found in a cluster.
type Search struct {
	Forgeries []*Forgery

	cluster  Cluster
	settings Settings
	rbac
	actors    map[holder]*actor
	resources map[schema.GroupVersionKind]server.Resource
	workloads map[string][]controller.Workload
	classes   *classes
	guards    guardIndex
	owners    owners
	// assumed holds the objects that we added to the cluster.
	assumed []server.Object

	labels     []*Label
	routes     map[*Label][]*route
	pools      map[*Label]*pool
	namespaces map[string]*victim
	// someNode stands for the Node of a route that has no reason to choose one.
	someNode string
	nfd      *nodeFeatures
	sync     *labelSync

	launchRights, intrusionRights, mutationRights []right
	// These are worked out when a route of several steps first needs them.
	usefulRights func() []right
	powerful     func() []*actor
	accounts     func() accountIndex
	pods         func() map[*actor][]runningPod
	storedTokens func() map[string][]string
	images       func() []string

	// These remember how attempts ended; nil is for one that failed.
	trials   map[trial]*proof
	passages map[[3]string]*passage
	endings  map[ending]*proof
	// cutShort names the identities whose search reached its bound.
	cutShort []string
}

// NotTried names the routes that the search left out.
func (s *Search) NotTried() []string {
	routes := []string{
		"what other operators would do for a request", "escapes from a container, other than by a hostPath",
		"credentials kept in ordinary Secrets", "bootstrap tokens", "constrained impersonation",
		"mounting a token's Secret", "attaching to a Pod", "escalating the role of another identity", "relabelling a Namespace to admit a Pod",
		fmt.Sprintf("routes with more than %d requests before the last", mostRequests),
	}
	for _, name := range s.cutShort {
		routes = append(routes, "some routes of "+name+" and those with the same roles, who have too many")
	}
	return routes
}

// TrustedLabels returns the keys that were tried.
func (s *Search) TrustedLabels() (keys []string) {
	for _, label := range s.labels {
		keys = append(keys, label.Key)
	}
	return slices.Compact(keys)
}

// Find tries every route to every trusted label. It adds to the cluster what the objects only refer to, and changes nothing else.
func Find(cluster Cluster, settings Settings) *Search {
	s := newSearch(cluster, settings)
	reported := reports{}
	for _, label := range s.labels {
		reported[label] = sets.New[holder]()
		for _, r := range s.routes[label] {
			s.Forgeries = append(s.Forgeries, s.searchRoute(label, r, reported)...)
		}
	}
	s.Forgeries = append(s.Forgeries, s.nfd.searchWorkers()...)
	if len(s.reserved()) > 0 {
		s.Forgeries = append(s.Forgeries, s.searchChains(reported)...)
	}
	for _, f := range s.Forgeries {
		slices.Sort(f.By)
		f.By = slices.Compact(f.By)
	}
	return s
}

func newSearch(cluster Cluster, settings Settings) *Search {
	s := &Search{
		cluster: cluster, settings: settings, rbac: newRBAC(cluster.Server), workloads: controller.Workloads(cluster.Server), classes: newClasses(cluster),
		actors: map[holder]*actor{}, resources: map[schema.GroupVersionKind]server.Resource{},
		routes: map[*Label][]*route{}, pools: map[*Label]*pool{}, someNode: "any-node",
		trials: map[trial]*proof{}, passages: map[[3]string]*passage{}, endings: map[ending]*proof{},
	}
	s.labels, s.owners = s.trustedLabels(), s.findOwners()
	s.assumeWhatIsMissing()
	s.nfd, s.sync = s.newNodeFeatures(), s.newLabelSync()
	s.guards = s.findGuards()
	s.launchRights, s.intrusionRights, s.mutationRights = s.findLaunchRights(), s.findIntrusionRights(), s.findMutationRights()
	s.powerful, s.accounts, s.pods = sync.OnceValue(s.findPowerful), sync.OnceValue(s.findAccounts), sync.OnceValue(s.findPods)
	s.usefulRights, s.storedTokens, s.images = sync.OnceValue(s.findUsefulRights), sync.OnceValue(s.findStoredTokens), sync.OnceValue(s.findImages)

	nodes, namespaces := s.newPopulation(controller.NodeKind), s.newPopulation(controller.NamespaceKind)
	s.namespaces = namespaces.byName
	if len(nodes.all) > 0 {
		s.someNode = nodes.all[0].Name
	}
	for _, label := range s.labels {
		victims := nodes
		if label.Kind == controller.NamespaceKind {
			victims = namespaces
		}
		s.routes[label], s.pools[label] = s.routesTo(label), newPool(label, victims)
	}
	return s
}

// reports holds who has been named for each label.
type reports map[*Label]sets.Set[holder]

// covers reports whether an actor, or one of some groups, has been named for a label or for one that it refines.
func (r reports) covers(label *Label, a *actor, groups ...holder) bool {
	named := func(h holder) bool { return r[label].Has(h) || r[label.Refines].Has(h) }
	return named(a.holder) || slices.ContainsFunc(groups, named)
}

// searchRoute returns a Forgery for each sort of identity that can take a direct route. It adds to reported.
func (s *Search) searchRoute(label *Label, r *route, reported reports) (found []*Forgery) {
	for _, b := range s.bindings {
		if !r.isOpenTo(b) {
			continue
		}
		for _, subject := range b.Subjects {
			a := s.actorFor(subject)
			if reported.covers(label, a) || s.excuse(a, label) {
				continue
			}
			p := s.firstProof(nil, attacker{a, b}, r, label)
			if p == nil {
				continue
			}
			fresh := newForgery(p, p.means, p.doubt, a)
			if b == s.bindings[0] {
				fresh.Route += " as a kubelet"
			}
			if p.leavesLabelOut() {
				fresh.Kind = Unlabelled
			}
			i := slices.IndexFunc(found, func(f *Forgery) bool {
				return f.Route == fresh.Route && f.Doubt == fresh.Doubt && f.Kind == fresh.Kind && f.Administrators == fresh.Administrators
			})
			if i < 0 {
				s.proveAgain(fresh, attacker{a, b}, r)
				i, found = len(found), append(found, fresh)
			}
			found[i].add(a, b)
			reported[label].Insert(a.holder)
		}
	}
	return found
}

// proveAgain gives a Forgery a proof by its own first identity, if it has that of another of the same class.
func (s *Search) proveAgain(f *Forgery, a attacker, r *route) {
	if f.proof.last.request.User.Name == s.identity(a.actor, s.nodeFor(f.proof.victim)).Name {
		return
	}
	if own := s.firstProof(&foothold{actor: a.actor}, a, r, f.Label); own != nil {
		f.proof, f.Deed, f.Object = own, own.deed(), own.victim.Target
	}
}
