package syncer

import (
	"context"
	"sync/atomic"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// caches follows what label sync reads.
type caches struct {
	namespaces, accounts, roles, clusterRoles, bindings, clusterBindings, constraints cache.SharedIndexInformer

	mode labelsync.Mode
	// stale is set when the state has changed since syncer was made of it.
	stale  atomic.Bool
	syncer *labelsync.Syncer
}

// newCaches calls changed with each Namespace whose level may be another now.
func newCaches(client kubernetes.Interface, custom dynamic.Interface, mode labelsync.Mode, changed func(namespace string)) (*caches, error) {
	factory := informers.NewSharedInformerFactory(client, 0)
	core, rbac := factory.Core().V1(), factory.Rbac().V1()
	c := &caches{
		namespaces: core.Namespaces().Informer(), accounts: core.ServiceAccounts().Informer(),
		roles: rbac.Roles().Informer(), clusterRoles: rbac.ClusterRoles().Informer(), bindings: rbac.RoleBindings().Informer(), clusterBindings: rbac.ClusterRoleBindings().Informer(),
		constraints: dynamicinformer.NewFilteredDynamicInformer(custom, constraints, metav1.NamespaceAll, 0, nil, nil).Informer(),
		mode:        mode,
	}
	for _, informer := range c.all() {
		touched := func(object any, initial bool) {
			name, _ := cache.DeletionHandlingObjectToName(object) // every object has one
			if informer == c.namespaces {
				changed(name.Name)
				return
			}
			switch c.stale.Store(true); {
			case initial: // every Namespace is queued by its own first event
			case name.Namespace != "":
				changed(name.Namespace)
			default:
				for _, namespace := range c.namespaces.GetStore().ListKeys() {
					changed(namespace)
				}
			}
		}
		if _, err := informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
			AddFunc: touched, UpdateFunc: func(_, object any) { touched(object, false) }, DeleteFunc: func(object any) { touched(object, false) },
		}); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *caches) all() []cache.SharedIndexInformer {
	return []cache.SharedIndexInformer{c.namespaces, c.accounts, c.roles, c.clusterRoles, c.bindings, c.clusterBindings, c.constraints}
}

// fill reports false if the context ends before every cache is whole. A level from part of the state would be too tight.
func (c *caches) fill(ctx context.Context) bool {
	var filled []cache.InformerSynced
	for _, informer := range c.all() {
		go informer.RunWithContext(ctx)
		filled = append(filled, informer.HasSynced)
	}
	return cache.WaitForCacheSync(ctx.Done(), filled...)
}

// namespace returns nil for one that is gone.
func (c *caches) namespace(name string) *corev1.Namespace {
	object, _, _ := c.namespaces.GetStore().GetByKey(name) // a store in memory has no errors
	namespace, _ := object.(*corev1.Namespace)
	return namespace
}

// current returns label sync over the present state. Only one goroutine may call it.
func (c *caches) current() (*labelsync.Syncer, error) {
	if !c.stale.Swap(false) && c.syncer != nil {
		return c.syncer, nil
	}
	c.syncer = nil
	state := labelsync.State{
		Accounts: list[*corev1.ServiceAccount](c.accounts), Roles: list[*rbacv1.Role](c.roles), ClusterRoles: list[*rbacv1.ClusterRole](c.clusterRoles),
		RoleBindings: list[*rbacv1.RoleBinding](c.bindings), ClusterRoleBindings: list[*rbacv1.ClusterRoleBinding](c.clusterBindings),
	}
	for _, object := range list[server.Object](c.constraints) {
		scc, err := controller.Decode[securityv1.SecurityContextConstraints](object)
		if err != nil {
			return nil, err
		}
		state.Constraints = append(state.Constraints, scc)
	}
	c.syncer = labelsync.New(c.mode, state)
	return c.syncer, nil
}

func list[T any](informer cache.SharedIndexInformer) (objects []T) {
	for _, object := range informer.GetStore().List() {
		objects = append(objects, object.(T))
	}
	return objects
}
