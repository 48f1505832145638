package informer

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/cache"

	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

// indexer reads straight from the table. Unlike client-go's, it lists in key
// order, so the binding that RBAC cites is the same on every run.
type indexer struct {
	// The methods that write are left nil.
	cache.Indexer

	informer *Informer
}

func (x indexer) GetByKey(key string) (any, bool, error) {
	namespace, name, err := cache.SplitMetaNamespaceKey(key)
	if err != nil {
		return nil, false, nil //nolint:nilerr // no object has such a name
	}
	object := x.informer.object(x.informer.table().Get(store.Key{Namespace: namespace, Name: name}))
	return object, object != nil, nil
}

func (x indexer) List() []any {
	return x.list("")
}

func (x indexer) Index(name string, obj any) ([]any, error) {
	if name != cache.NamespaceIndex {
		return nil, fmt.Errorf("index %q can only be read by value", name)
	}
	accessor, err := meta.Accessor(obj)
	if err != nil {
		return nil, err
	}
	return x.list(accessor.GetNamespace()), nil
}

func (x indexer) ByIndex(name, value string) ([]any, error) {
	if name == cache.NamespaceIndex {
		return x.list(value), nil
	}
	index, ok := x.informer.indexers[name]
	if !ok {
		return nil, fmt.Errorf("index %q does not exist", name)
	}
	return slices.DeleteFunc(x.List(), func(object any) bool {
		values, err := index(object)
		return err != nil || !slices.Contains(values, value)
	}), nil
}

func (x indexer) GetIndexers() cache.Indexers {
	return x.informer.indexers
}

func (x indexer) AddIndexers(indexers cache.Indexers) error {
	return x.informer.AddIndexers(indexers)
}

func (x indexer) list(namespace string) []any {
	rows := x.informer.table().List(namespace)
	objects := make([]any, 0, len(rows))
	for _, row := range rows {
		if object := x.informer.object(row); object != nil {
			objects = append(objects, object)
		}
	}
	return objects
}
