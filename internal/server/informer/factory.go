package informer

import (
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

// Factory hands out one Informer for each built-in kind.
type Factory struct {
	db        *store.DB
	informers sync.Map // schema.GroupVersionKind to *Informer
}

// NewFactory returns a Factory over a DB.
func NewFactory(db *store.DB) *Factory {
	return &Factory{db: db}
}

// ForKind returns the informer of a built-in kind.
func (f *Factory) ForKind(kind schema.GroupVersionKind) *Informer {
	informer, ok := f.informers.Load(kind)
	if !ok {
		plural, _ := meta.UnsafeGuessKindToResource(kind) // right for every built-in kind
		informer, _ = f.informers.LoadOrStore(kind, New(f.db, plural.GroupResource(), func(row *store.Row) (runtime.Object, error) {
			return codec.Decode(row, kind.GroupVersion())
		}))
	}
	return informer.(*Informer)
}

// For returns the informer of an object's type.
func (f *Factory) For(example runtime.Object) *Informer {
	return f.ForKind(codec.KindOf(example))
}
