package check

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/workspace"
)

// library holds the CRDs of a whole repository, by the kind that they define.
type library map[schema.GroupKind][]server.Object

func newLibrary(repositories ...*workspace.Repository) library {
	l := library{}
	for _, repository := range repositories {
		if repository == nil {
			continue
		}
		for _, item := range repository.Definitions {
			kind := definedKind(item.Object)
			l[kind] = append(l[kind], item.Object)
		}
	}
	return l
}

func (u unit) all() []*entry {
	return slices.Concat(u.earlier, u.objects)
}

func (u unit) definedKinds() sets.Set[schema.GroupKind] {
	kinds := sets.New[schema.GroupKind]()
	for _, e := range u.all() {
		if e.target.Kind.GroupKind() == definitionKind {
			kinds.Insert(definedKind(e.item.Object))
		}
	}
	return kinds
}

// lend installs the CRDs that the units use and do not define. Of several for
// one kind it takes the first that is valid and serves every version in use.
func (l library) lend(cluster *server.Server, units []unit) {
	if len(l) == 0 {
		return
	}
	var kinds []schema.GroupKind
	versions := map[schema.GroupKind][]string{}
	for _, u := range units {
		own := u.definedKinds()
		for _, e := range u.all() {
			for _, used := range []schema.GroupVersionKind{e.target.Kind, paramKindOf(e.item.Object)} {
				kind := used.GroupKind()
				if kind.Kind == "" || l[kind] == nil || own.Has(kind) || slices.Contains(versions[kind], used.Version) {
					continue
				}
				if versions[kind] == nil {
					kinds = append(kinds, kind)
				}
				versions[kind] = append(versions[kind], used.Version)
			}
		}
	}
	for _, kind := range kinds {
		for _, definition := range l[kind] {
			body, _ := json.Marshal(definition.Object) // it came from JSON
			cluster.Do(server.Request{Verb: server.Apply, Target: server.TargetOf(definition), Body: body, Force: true})
			if !slices.ContainsFunc(versions[kind], func(version string) bool {
				_, served := cluster.Resolve(kind.WithVersion(version))
				return !served
			}) {
				break
			}
		}
	}
}
