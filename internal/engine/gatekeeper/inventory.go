package gatekeeper

import (
	"context"
	"fmt"
	"slices"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/target"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/topdown"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// inventory is data.inventory as one template sees it.
type inventory struct {
	plugin *plugin
	// words is the template's vocabulary, which names the kinds that it looks for.
	words review.Vocabulary
	// latest is kept for each version of the settings, since stamps can be compared only for the same kinds.
	latest review.Memo[*settings, *review.Latest[filled]]
}

// filled is an inventory of some kinds.
type filled struct {
	store storage.Store
	// unseen holds the kinds of which the state has no object, though the cluster may.
	unseen []string
}

// judge evaluates a template against what Gatekeeper syncs. It returns an Unavailable if the
// answer rests on a setting, or on the absence of objects, that the state does not vouch for.
func (i *inventory) judge(run func(storage.Store, ...topdown.QueryTracer) ([]string, error), refusesAnyway func() bool) ([]string, error) {
	empty := &watchedStore{Store: emptyStore()}
	alone, err := run(empty)
	if err != nil || !empty.read {
		return alone, err
	}
	current := i.plugin.settings()
	kinds := current.synced
	if !current.knowsSync {
		kinds = i.namedKinds()
	}
	latest := i.latest.Get(current, func(*settings) *review.Latest[filled] { return &review.Latest[filled]{} })
	contents := latest.Get(i.plugin.cluster.Stamp(groupKinds(kinds)...), func() filled { return i.fill(kinds, current) })
	violations, err := run(contents.store)
	switch {
	case err != nil:
		return nil, err
	case !current.knowsSync && (len(alone) == 0) != (len(violations) == 0):
		return nil, review.Unavailable("it reads other objects, and no Config or SyncSet in the input says which kinds Gatekeeper syncs")
	case len(contents.unseen) == 0 || len(violations) == 0 || len(alone) == 0 || refusesAnyway():
		return violations, nil
	}
	asked := &lookups{words: i.words, kinds: sets.New[string]()}
	if _, err := run(contents.store, asked); err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(contents.unseen, asked.covers); at >= 0 {
		return nil, review.Unavailable(fmt.Sprintf("it looks for objects of kind %s, and the input has none", contents.unseen[at]))
	}
	return violations, nil
}

// namedKinds returns the served kinds that the template names, each in its preferred version.
func (i *inventory) namedKinds() []schema.GroupVersionKind {
	var kinds []schema.GroupVersionKind
	for _, resource := range i.plugin.cluster.Resources() {
		isSame := func(kind schema.GroupVersionKind) bool { return kind.GroupKind() == resource.Kind.GroupKind() }
		if i.words[resource.Kind.Kind] && !slices.ContainsFunc(kinds, isSame) {
			kinds = append(kinds, resource.Kind)
		}
	}
	return kinds
}

func (i *inventory) fill(kinds []schema.GroupVersionKind, settings *settings) filled {
	cluster, root := i.plugin.cluster, map[string]any{}
	var contents filled
	for _, kind := range kinds {
		objects := cluster.Objects(kind.GroupKind(), "")
		if len(objects) == 0 && !cluster.HoldsAll(kind.GroupKind()) {
			contents.unseen = append(contents.unseen, kind.Kind)
		}
		for _, stored := range objects {
			object := review.InVersion(cluster, stored, kind)
			if object != nil && !settings.excludes(syncProcess, object, object.GetNamespace()) {
				insert(root, object)
			}
		}
	}
	contents.store = newStore(root)
	return contents
}

// insert puts an object where Gatekeeper does: under its namespace or `cluster`, its apiVersion, its kind and its name.
func insert(root map[string]any, object server.Object) {
	_, path, value, _ := new(target.K8sValidationTarget).ProcessData(object) // It fails only for an object with no kind, which is never stored.
	parent := root
	for _, key := range path[:len(path)-1] {
		if parent[key] == nil {
			parent[key] = map[string]any{}
		}
		parent = parent[key].(map[string]any)
	}
	parent[path[len(path)-1]] = value
}

func emptyStore() storage.Store {
	return newStore(map[string]any{})
}

// newStore shares the objects with the cluster, which is safe since Rego changes nothing.
func newStore(inventory map[string]any) storage.Store {
	return inmem.NewFromObjectWithOpts(map[string]any{inventoryRoot: inventory}, inmem.OptRoundTripOnWrite(false))
}

// watchedStore notes whether one evaluation reads the inventory at all.
type watchedStore struct {
	storage.Store
	read bool
}

func (s *watchedStore) Read(ctx context.Context, transaction storage.Transaction, path storage.Path) (any, error) {
	s.read = s.read || len(path) == 0 || path[0] == inventoryRoot
	return s.Store.Read(ctx, transaction, path)
}
