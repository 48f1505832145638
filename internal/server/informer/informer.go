// Package informer gives upstream's plugins and authorizers the informers they
// expect, as views of the store: always in sync, and decoding only what is read.
package informer

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

// Informer is a cache.SharedIndexInformer that is never run.
type Informer struct {
	// The methods that control a running informer are left nil.
	cache.SharedIndexInformer

	resource schema.GroupResource
	table    func() *store.Table
	decode   func(*store.Row) (runtime.Object, error)
	indexers cache.Indexers
}

// New returns a view of a resource. Rows that decode refuses are left out.
func New(db *store.DB, resource schema.GroupResource, decode func(*store.Row) (runtime.Object, error)) *Informer {
	return &Informer{
		resource: resource,
		table:    sync.OnceValue(func() *store.Table { return db.Table(resource) }),
		decode:   decode,
		indexers: cache.Indexers{},
	}
}

// Table is the table that the informer reads.
func (i *Informer) Table() *store.Table { return i.table() }

// Informer and Lister make it an informers.GenericInformer.
func (i *Informer) Informer() cache.SharedIndexInformer { return i }

// Lister lists untyped objects.
func (i *Informer) Lister() cache.GenericLister {
	return cache.NewGenericLister(i.GetIndexer(), i.resource)
}

// HasSynced is always true.
func (*Informer) HasSynced() bool { return true }

// GetIndexer returns the read-only cache behind listers.
func (i *Informer) GetIndexer() cache.Indexer { return indexer{informer: i} }

// AddIndexers must be called before the informer is shared.
func (i *Informer) AddIndexers(indexers cache.Indexers) error {
	for name, index := range indexers {
		i.indexers[name] = index
	}
	return nil
}

// AddEventHandler calls the handler for present objects, and then inside each write.
func (i *Informer) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	i.watch(true, handler)
	return registration{}, nil
}

// ChangesOnly is the informer for a caller that adds a handler before it is ready for events.
func (i *Informer) ChangesOnly() cache.SharedIndexInformer { return changesOnly{i} }

type changesOnly struct{ *Informer }

func (c changesOnly) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	c.watch(false, handler)
	return registration{}, nil
}

func (i *Informer) watch(replay bool, handler cache.ResourceEventHandler) {
	i.table().Watch(replay, func(oldRow, row *store.Row) {
		switch old, current := i.object(oldRow), i.object(row); {
		case old != nil && current != nil:
			handler.OnUpdate(old, current)
		case current != nil:
			handler.OnAdd(current, false)
		case old != nil:
			handler.OnDelete(old)
		}
	})
}

// AddEventHandlerWithOptions ignores the options, which concern resyncs and logs.
func (i *Informer) AddEventHandlerWithOptions(handler cache.ResourceEventHandler, _ cache.HandlerOptions) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandler(handler)
}

type registration struct {
	cache.ResourceEventHandlerRegistration
}

func (registration) HasSynced() bool { return true }

// decoded is kept on a row. It names its informer, since two may read a table in different versions.
type decoded struct {
	by     *Informer
	object runtime.Object
}

func (i *Informer) object(row *store.Row) runtime.Object {
	if row == nil {
		return nil
	}
	if cached, ok := row.Decoded.Load().(decoded); ok && cached.by == i {
		return cached.object
	}
	object, err := i.decode(row)
	if err != nil {
		return nil
	}
	row.Decoded.Store(decoded{by: i, object: object})
	return object
}
