package informer

import (
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/informers/admissionregistration"
	"k8s.io/client-go/informers/certificates"
	"k8s.io/client-go/informers/core"
	"k8s.io/client-go/informers/internalinterfaces"
	"k8s.io/client-go/informers/networking"
	"k8s.io/client-go/informers/node"
	"k8s.io/client-go/informers/rbac"
	"k8s.io/client-go/informers/resource"
	"k8s.io/client-go/informers/scheduling"
	"k8s.io/client-go/informers/storage"
	"k8s.io/client-go/tools/cache"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

// Factory hands out one Informer for each built-in kind.
type Factory struct {
	// Left nil, so that a plugin which asks for another group fails as it is
	// built, and does not wait for an informer that never syncs.
	informers.SharedInformerFactory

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

// InformerFor is what every typed informer calls.
func (f *Factory) InformerFor(example runtime.Object, _ internalinterfaces.NewInformerFunc) cache.SharedIndexInformer {
	return f.For(example)
}

//revive:disable:exported The accessors of informers.SharedInformerFactory.

func (f *Factory) Admissionregistration() admissionregistration.Interface {
	return admissionregistration.New(f, "", nil)
}
func (f *Factory) Certificates() certificates.Interface { return certificates.New(f, "", nil) }
func (f *Factory) Core() core.Interface                 { return core.New(f, "", nil) }
func (f *Factory) Networking() networking.Interface     { return networking.New(f, "", nil) }
func (f *Factory) Node() node.Interface                 { return node.New(f, "", nil) }
func (f *Factory) Rbac() rbac.Interface                 { return rbac.New(f, "", nil) }
func (f *Factory) Resource() resource.Interface         { return resource.New(f, "", nil) }
func (f *Factory) Scheduling() scheduling.Interface     { return scheduling.New(f, "", nil) }
func (f *Factory) Storage() storage.Interface           { return storage.New(f, "", nil) }
