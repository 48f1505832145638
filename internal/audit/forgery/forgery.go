// Package forgery finds who can set, change or remove a label that something trusts.
// RBAC only proposes who might; every finding is a write that the server took.
package forgery

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/controller"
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
	// Labels holds more keys that something trusts, and Trust the users and groups who may write any label.
	Labels []string `json:"labels"`
	Trust  []string `json:"trust"`
}

// Forgery is one route to one label, and all who can take it and no more direct one.
type Forgery struct {
	Label *Label
	// Route is the means: "patching nodes/status". Deed is what the first of By did to Object: "set a=b on Node n1".
	Route, Deed string
	Object      server.Target
	// Doubt names what could not be evaluated, and might refuse the write.
	Doubt string
	// By holds user and group names, sorted, and Through the bindings that let them.
	By      []string
	Through []*authz.Binding

	proof *proof
}

// Search holds what was found in a cluster.
type Search struct {
	Forgeries []*Forgery

	cluster  Cluster
	settings Settings
	labels   []*Label
	bindings []*authz.Binding
	// accounts holds each controller's user names, and excused those that could write its labels.
	accounts map[string]sets.Set[string]
	excused  sets.Set[string]
	// assumed holds the objects that we added to the cluster.
	assumed []server.Object

	classes *classes
	victims map[schema.GroupVersionKind][]*victim
	nfd     *nodeFeatures
	sync    *labelSync
}

// Find tries every route to every trusted label. It adds to the cluster what the objects only refer to, and changes nothing else.
func Find(cluster Cluster, settings Settings) *Search {
	s := &Search{cluster: cluster, settings: settings, excused: sets.New[string]()}
	s.labels = s.trustedLabels()
	s.bindings = append([]*authz.Binding{authz.Kubelets()}, cluster.Authorizer().Bindings("")...)
	s.accounts = controller.Accounts(cluster.Server, cluster.Controllers.NodeFeatures)
	s.assumeWhatIsMissing()
	s.nfd, s.sync = s.newNodeFeatures(), s.newLabelSync()
	s.Forgeries = s.search()
	return s
}

// Owners returns the controllers that were left out, though they may write a label.
func (s *Search) Owners() []string {
	return sets.List(s.excused)
}

func (s *Search) search() (found []*Forgery) {
	s.classes = newClasses(s.cluster, s.bindings)
	s.victims = map[schema.GroupVersionKind][]*victim{controller.NodeKind: s.readVictims(controller.NodeKind), controller.NamespaceKind: s.readVictims(controller.NamespaceKind)}
	reported := map[*Label]sets.Set[string]{}
	for _, label := range s.labels {
		reported[label] = reported[label.Refines].Clone()
		victims := s.newPool(label)
		for _, r := range s.routesTo(label) {
			found = append(found, s.searchRoute(label, r, victims, reported[label])...)
		}
	}
	return found
}

// searchRoute returns a Forgery for the kubelets, one for the rest, and more where a doubt tells them apart. It adds to reported.
func (s *Search) searchRoute(label *Label, r *route, victims *pool, reported sets.Set[string]) (found []*Forgery) {
	tried := map[trial]*proof{}
	for _, binding := range s.bindings {
		named, ok := r.openTo(binding)
		if !ok {
			continue
		}
		for _, subject := range binding.Subjects {
			name := authz.NameOf(subject)
			if reported.Has(name) || s.isTrusted(subject, label) {
				continue
			}
			p := s.firstProof(attacker{subject, binding, named}, r, victims, tried)
			if p == nil {
				continue
			}
			how := r.name
			if binding.Kind == "" {
				how += " as a kubelet"
			}
			i := slices.IndexFunc(found, func(f *Forgery) bool { return f.Route == how && f.Doubt == p.doubt })
			if i < 0 {
				i, found = len(found), append(found, &Forgery{Label: label, Route: how, Deed: p.deed(), Object: p.victim.Target, Doubt: p.doubt, proof: p})
			}
			f := found[i]
			reported.Insert(name)
			if f.By = append(f.By, name); len(f.Through) == 0 || f.Through[len(f.Through)-1] != binding {
				f.Through = append(f.Through, binding)
			}
		}
	}
	for _, f := range found {
		slices.Sort(f.By)
	}
	return found
}

// administrators may do anything by design. kubeadm binds the second in place of the first.
var administrators = []string{"system:masters", "kubeadm:cluster-admins"}

func (s *Search) isTrusted(subject rbacv1.Subject, label *Label) bool {
	name := authz.NameOf(subject)
	switch {
	case slices.Contains(s.settings.Trust, name):
		return true
	case subject.Kind == rbacv1.GroupKind:
		return slices.Contains(administrators, name)
	case s.accounts[label.Owner].Has(name):
		s.excused.Insert(name)
		return true
	}
	return authz.Components().Has(name)
}
