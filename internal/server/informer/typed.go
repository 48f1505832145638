package informer

import (
	"k8s.io/apimachinery/pkg/runtime"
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
)

// Typed returns a Factory as upstream's code takes it. It is a function, and its result is kept in no field, because
// every package that can reach these generic types through a Server compiles them again, which takes it ten times as long.
func Typed(factory *Factory) informers.SharedInformerFactory {
	return typed{factory: factory}
}

type typed struct {
	// It is left nil, so that a plugin which asks for another group fails as it is
	// built, and does not wait for an informer that never syncs.
	informers.SharedInformerFactory

	factory *Factory
}

// InformerFor is what every typed informer calls.
func (f typed) InformerFor(example runtime.Object, _ internalinterfaces.NewInformerFunc) cache.SharedIndexInformer {
	return f.factory.For(example)
}

func (f typed) Admissionregistration() admissionregistration.Interface {
	return admissionregistration.New(f, "", nil)
}
func (f typed) Certificates() certificates.Interface { return certificates.New(f, "", nil) }
func (f typed) Core() core.Interface                 { return core.New(f, "", nil) }
func (f typed) Networking() networking.Interface     { return networking.New(f, "", nil) }
func (f typed) Node() node.Interface                 { return node.New(f, "", nil) }
func (f typed) Rbac() rbac.Interface                 { return rbac.New(f, "", nil) }
func (f typed) Resource() resource.Interface         { return resource.New(f, "", nil) }
func (f typed) Scheduling() scheduling.Interface     { return scheduling.New(f, "", nil) }
func (f typed) Storage() storage.Interface           { return storage.New(f, "", nil) }
