package deployer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/gitref"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// The limits on what one root may lead to.
const (
	maxDepth    = 20
	maxFollowed = 10_000
	// maxPasses bounds how often the walk starts again because an object needs what a later one deploys.
	maxPasses = 10
)

// Follower follows roots within one revision of a repository.
type Follower struct {
	Tools     *Tools
	Deployers []Deployer
	// Namespace is that of objects which name none.
	Namespace string
	// Repository returns the objects of every file, as they are written.
	Repository func() Index
	// State returns the objects that a cluster holds already.
	State func(cluster string) Index
}

// Root is where a walk starts.
type Root struct {
	// Cluster is the name of what it leads to.
	Cluster string
	// Folder holds its files.
	Folder string
	// MayBeNested is as in Tops.
	MayBeNested bool
	// Objects holds those to follow, and others that are applied with them.
	Objects []*input.Item
	// Namespaces holds that of each of the Objects whose client has one of its own.
	Namespaces map[*input.Item]string
	// Parent is as in Site.
	Parent sight.Holes
}

// Reach is all that a root leads to.
type Reach struct {
	Clusters deployment.Clusters
	// Uses holds the real paths of the files and folders that went into them.
	Uses    []string
	Skipped []input.Skipped
}

// For returns the deployer that follows an item, or nil.
func (f *Follower) For(item *input.Item) Deployer {
	if item.Object == nil {
		return nil
	}
	kind := kindOf(item)
	if at := slices.IndexFunc(f.Deployers, func(d Deployer) bool { return slices.Contains(d.Describe().Kinds, kind) }); at >= 0 {
		return f.Deployers[at]
	}
	return nil
}

// address is an object in one of a root's clusters. The root's own has no name here.
type address struct {
	cluster string
	Ref
}

// step is a followed object, and what it deploys.
type step struct {
	address
	item   *input.Item
	parent *step
	// site is nil, and target empty, if the walk ended before it.
	site   *Site
	target Target
	// limit is set if the walk gave up on it.
	limit *finding.Finding
	// findings is about its place in the walk, which its target does not know.
	findings []finding.Finding
}

// pass is one walk from the root. A later pass knows what the one before it found.
type pass struct {
	steps []*step
	at    map[address]*step
	// deployed holds the objects of the steps' targets, by cluster.
	deployed map[string]Index
}

type walk struct {
	*Follower
	root    Root
	tops    []string
	remotes func() []string
	// local holds the top of each source of the root that is this repository.
	local map[string]string
	// given holds the root's objects.
	given             Index
	current, previous pass
	// served is by cluster, and destinations holds the cluster that each step was last seen to deploy to.
	served       map[string]served
	destinations map[address]string
}

// Follow walks from a root until nothing that a deployer looked for changes any more.
// The controllers do likewise: they try again until what they need is there.
func (f *Follower) Follow(root Root) Reach {
	w := &walk{Follower: f, root: root, local: map[string]string{}, given: Index{}, served: map[string]served{}, destinations: map[address]string{}}
	w.tops = Tops(f.Tools.Files, root.Folder, root.MayBeNested)
	w.remotes = sync.OnceValue(func() []string {
		var remotes []string
		for _, url := range gitref.Remotes(f.Tools.Files, root.Folder) {
			remotes = append(remotes, repositoryOf(url))
		}
		return remotes
	})
	for _, item := range root.Objects {
		w.given.Add(item, cmp.Or(root.Namespaces[item], f.Namespace))
		w.noteServed("", item, address{})
	}
	for passes := 1; ; passes++ {
		w.walkOnce()
		unsettled := slices.IndexFunc(w.current.steps, func(s *step) bool { return !w.isSettled(s) })
		if unsettled < 0 {
			break
		}
		if passes == maxPasses {
			s := w.current.steps[unsettled]
			s.giveUp(fmt.Sprintf("what %s deploys still changes what it reads after %d rounds, which is the limit", s.Ref, maxPasses))
			break
		}
	}
	return w.reach()
}

func (w *walk) isSettled(s *step) bool {
	return s.site == nil || s.site.answersStand() && (s.parent != nil || sameObject(s.item, w.latest(s)))
}

// latest returns a root's object as its cluster ends up with it, since a root may deploy and patch itself.
func (w *walk) latest(s *step) *input.Item {
	return cmp.Or(w.current.deployed[""].find(s.Ref), w.previous.deployed[""].find(s.Ref), s.item)
}

func (w *walk) walkOnce() {
	w.previous, w.current = w.current, pass{at: map[address]*step{}, deployed: map[string]Index{}}
	var level []*step
	for _, item := range w.root.Objects {
		if s := w.enter(item, nil, "", cmp.Or(w.root.Namespaces[item], w.Namespace)); s != nil {
			s.item = w.latest(s)
			level = append(level, s)
		}
	}
	for depth := 1; len(level) > 0; depth++ {
		if depth > maxDepth || len(w.current.steps) > maxFollowed {
			w.stop(level, depth)
			break
		}
		parallel.Each(len(level), func(i int) { w.follow(level[i]) })
		var next []*step
		for _, s := range level {
			next = append(next, w.record(s)...)
		}
		level = next
	}
	w.previous.deployed = nil // What this pass did not deploy is gone.
}

// enter returns the step for an object that is to be followed, or nil.
func (w *walk) enter(item *input.Item, parent *step, cluster, namespace string) *step {
	if w.For(item) == nil {
		return nil
	}
	at := address{cluster, Ref{Kind: kindOf(item), Namespace: cmp.Or(item.Object.GetNamespace(), namespace), Name: item.Object.GetName()}}
	if earlier := w.current.at[at]; earlier != nil {
		parent.noteLoop(earlier, item)
		return nil
	}
	s := &step{address: at, item: item, parent: parent}
	w.current.at[at], w.current.steps = s, append(w.current.steps, s)
	return s
}

func (w *walk) follow(s *step) {
	if earlier := w.previous.at[s.address]; earlier != nil && earlier.site != nil && sameObject(earlier.item, s.item) && earlier.site.answersStand() {
		s.site, s.target = earlier.site, earlier.target
		return
	}
	s.site = &Site{Tools: new(*w.Tools), Namespace: s.Namespace, walk: w, step: s, local: map[string]string{}}
	s.site.Parent = slices.Concat(w.root.Parent, s.site.mutators())
	s.site.Helm = w.Tools.Helm.Within(s.site.surroundings())
	s.target = w.For(s.item).Follow(s.site, s.item)
}

// record takes in what a step deploys, and returns the steps that follow from it.
func (w *walk) record(s *step) (next []*step) {
	if s.parent == nil {
		maps.Copy(w.local, s.site.local)
	}
	cluster, namespace := cmp.Or(s.target.Destination, s.cluster), cmp.Or(s.target.Client.Namespace, w.Namespace)
	if w.current.deployed[cluster] == nil {
		w.current.deployed[cluster] = Index{}
	}
	w.destinations[s.address] = cluster
	for _, object := range s.target.Objects {
		w.current.deployed[cluster].Add(object.Item, namespace)
		w.noteServed(cluster, object.Item, s.address)
		if child := w.enter(object.Item, s, cluster, namespace); child != nil {
			next = append(next, child)
		}
	}
	return next
}

// stop says once, at the first of a level's objects, that none of them is followed.
func (w *walk) stop(level []*step, depth int) {
	message := fmt.Sprintf("its root leads to more than %d objects to follow, which is the limit", maxFollowed)
	if depth > maxDepth {
		message = fmt.Sprintf("it lies more than %d references from its root, which is the limit; the references may form a loop", maxDepth)
	}
	level[0].giveUp(level[0].String() + " is not followed: " + message)
}

func (s *step) giveUp(message string) {
	s.limit = finding.NotChecked.At(s.item.Locate(nil), message)
}

// indexes returns where to look for an object of a cluster, with the most recent knowledge first.
func (w *walk) indexes(cluster string) []Index {
	indexes := []Index{w.current.deployed[cluster], w.previous.deployed[cluster]}
	if cluster == "" {
		indexes = append(indexes, w.given)
	}
	return append(indexes, w.State(w.nameOf(cluster)))
}

func (w *walk) find(cluster string, ref Ref) *input.Item {
	for _, index := range w.indexes(cluster) {
		if item := index.find(ref); item != nil {
			return item
		}
	}
	return nil
}

func (w *walk) list(cluster string, kind schema.GroupKind) []*input.Item {
	found := map[string]*input.Item{}
	for _, index := range slices.Backward(w.indexes(cluster)) {
		for name, entries := range index[kind] {
			for _, entry := range entries {
				found[entry.namespace+" "+name] = entry.item
			}
		}
	}
	var items []*input.Item
	for _, key := range slices.Sorted(maps.Keys(found)) {
		items = append(items, found[key])
	}
	return items
}

// nameOf names a destination after its root too, since the clusters of two roots never meet.
func (w *walk) nameOf(cluster string) string {
	if cluster == "" {
		return w.root.Cluster
	}
	return w.root.Cluster + "/" + cluster
}

func (w *walk) reach() (reach Reach) {
	for _, s := range w.order() {
		if s.site != nil {
			w.add(&reach, s, s.target)
		}
		if s.limit != nil {
			stopped := Failed(s.limit)
			stopped.Key = s.String() + " (limit)"
			w.add(&reach, s, stopped)
		}
	}
	return reach
}

// add gives the step's own findings to the first of its deployments.
func (w *walk) add(reach *Reach, s *step, target Target) {
	d := target.Deployment
	d.Source, d.Key = cmp.Or(d.Source, s.String()), cmp.Or(d.Key, s.String())
	d.Declared, d.Declarer = s.item, s.subject()
	for _, dependency := range target.After {
		d.WaitsFor = append(d.WaitsFor, dependency.String())
	}
	d.Findings, s.findings = slices.Concat(d.Findings, s.findings), nil
	to := reach.Clusters.Named(w.nameOf(cmp.Or(target.Destination, s.cluster)))
	to.Deployments = append(to.Deployments, &d)
	reach.Skipped = append(reach.Skipped, target.Skipped...)
	for _, path := range target.Uses {
		reach.Uses = append(reach.Uses, w.Tools.Files.Real(path))
	}
}
