// Package forgery finds who can set, change or remove a label that something trusts.
// RBAC only proposes who might; every step of a finding is a request that the server took.
//
// It first tries the direct routes, of one write each (route.go, attempt.go). For whoever has none, it searches
// who can become whom (chain.go, move_*.go). A guard on the way may be satisfied (comply.go) or taken away (disarm.go).
// It tries one of each class of identities, objects and values that admission cannot tell apart (classes.go, kin.go).
package forgery

import (
	"fmt"
	"slices"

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
			Subject: r.Subject(),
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

	*world
	settings Settings
	// reserved holds the labels that kubelets are not meant to set.
	labels, reserved []*Label
	chains           *chains
}

// NotTried names the routes that the search left out.
func (s *Search) NotTried() []string {
	routes := []string{
		"what other operators would do for a request", "escapes from a container, other than by a hostPath",
		"credentials kept in ordinary Secrets", "bootstrap tokens", "constrained impersonation",
		"mounting a token's Secret", "attaching to a Pod", "escalating the role of another identity", "relabelling a Namespace to admit a Pod",
		"meeting a policy's demands, other than for labels, annotations, a registry or a hardened Pod",
		fmt.Sprintf("routes with more than %d requests before the last", mostRequests),
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(s.chains.cutShort))) {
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
	return find(newWorld(cluster, newClasses(cluster)), settings)
}

func find(w *world, settings Settings) *Search {
	s := &Search{world: w, settings: settings, labels: w.trustedLabels(settings.Labels)}
	s.reserved = slices.DeleteFunc(slices.Clone(s.labels), func(label *Label) bool { return label.Stake == Information })
	w.owners = w.findOwners(settings.Trust)
	w.assumeWhatIsMissing(s.labels)
	w.nfd, w.sync = w.newNodeFeatures(s.labels), w.newLabelSync()

	nodes, namespaces := w.newPopulation(controller.NodeKind, nil), w.newPopulation(controller.NamespaceKind, w.sync.classes)
	if len(nodes.all) > 0 {
		w.someNode = nodes.all[0].Name
	}
	ws := &writes{guards: w.findGuards(s.labels), routes: map[*Label][]*route{}, pools: map[*Label]*pool{}, trials: map[trial]*proof{}}
	for _, label := range s.labels {
		victims := nodes
		if label.Kind == controller.NamespaceKind {
			victims = namespaces
		}
		ws.routes[label], ws.pools[label] = w.routesTo(label), newPool(label, victims)
	}
	s.chains = newChains(ws, namespaces.byName)

	reported := reports{}
	for _, label := range s.labels {
		reported[label] = sets.New[holder]()
		for _, r := range ws.routes[label] {
			s.Forgeries = append(s.Forgeries, ws.searchRoute(label, r, reported)...)
		}
	}
	s.Forgeries = slices.Concat(s.Forgeries, s.nfd.searchWorkers(ws, s.reserved), s.chains.search(s.reserved, reported))
	for _, f := range s.Forgeries {
		slices.Sort(f.By)
		f.By = slices.Compact(f.By)
	}
	return s
}
