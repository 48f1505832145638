package policy

import (
	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/kubeverdict/kubeverdict/internal/server/informer"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

// noParams stands for a kind whose definition we have not seen.
func noParams() informers.GenericInformer {
	return informer.New(store.New(nil), schema.GroupResource{}, nil)
}

// NameParams puts a binding's reference in words. Snapshots store them, so they must not change.
func NameParams(kind schema.GroupKind, ref *v1.ParamRef) string {
	name := kind.String() + " " + ref.Name
	if ref.Selector != nil {
		name += "with labels " + metav1.FormatLabelSelector(ref.Selector)
	}
	if ref.Namespace != "" {
		name += " in " + ref.Namespace
	}
	return name
}

// watchedParams calls missed when a binding that matched finds no parameters.
type watchedParams struct {
	informers.GenericInformer
	missed func()
}

func (p watchedParams) Lister() cache.GenericLister {
	all := p.GenericInformer.Lister()
	return watchedLister{GenericNamespaceLister: all, all: all, missed: p.missed}
}

type watchedLister struct {
	cache.GenericNamespaceLister
	all    cache.GenericLister
	missed func()
}

func (l watchedLister) ByNamespace(namespace string) cache.GenericNamespaceLister {
	l.GenericNamespaceLister = l.all.ByNamespace(namespace)
	return l
}

func (l watchedLister) Get(name string) (runtime.Object, error) {
	object, err := l.GenericNamespaceLister.Get(name)
	if err != nil {
		l.missed()
	}
	return object, err
}

func (l watchedLister) List(selector labels.Selector) ([]runtime.Object, error) {
	objects, err := l.GenericNamespaceLister.List(selector)
	if len(objects) == 0 {
		l.missed()
	}
	return objects, err
}
