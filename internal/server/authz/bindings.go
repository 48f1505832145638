package authz

import (
	"context"
	"slices"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy"

	"github.com/kubeverdict/kubeverdict/internal/grant"
	"github.com/kubeverdict/kubeverdict/internal/server/informer"
)

// Binding has no rules if its role is missing. Its Subjects that are ServiceAccounts all have a namespace.
type Binding grant.Binding

func (b *Binding) String() string {
	if b.Kind == "" {
		return "the Node authorizer"
	}
	name := b.Name
	if b.Namespace != "" {
		name = b.Namespace + "/" + name
	}
	return b.Kind + " " + name + ", of " + b.Role.Kind + " " + b.Role.Name
}

// AppliesTo reports whether a user is among its subjects.
func (b *Binding) AppliesTo(who user.Info) bool {
	return slices.ContainsFunc(b.Subjects, func(subject rbacv1.Subject) bool { return Includes(subject, who) })
}

// Allows reports whether the rules cover a request, whoever makes it and wherever.
func (b *Binding) Allows(a authorizer.Attributes) bool {
	return rbac.RulesAllow(a, b.Rules...)
}

// Kubelets stands for the Node authorizer, as a binding of the rules that hold for every node.
func Kubelets() *Binding {
	return &Binding{Subjects: []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: user.NodesGroup}}, Rules: bootstrappolicy.NodeRules()}
}

// Bindings returns the ClusterRoleBindings, and then the RoleBindings of a namespace, or for "" of all.
func (c *Chain) Bindings(namespace string) []*Binding {
	var all []*Binding
	add := func(b Binding) {
		b.Rules, _ = c.resolver.GetRoleReferenceRules(context.Background(), b.Role, b.Namespace)
		b.Subjects = slices.Clone(b.Subjects)
		for i, subject := range b.Subjects {
			if subject.Kind == rbacv1.ServiceAccountKind && subject.Namespace == "" {
				b.Subjects[i].Namespace = b.Namespace
			}
		}
		all = append(all, &b)
	}
	// Listers over the store have no errors.
	clusterBindings, _ := informer.Typed(c.informers).Rbac().V1().ClusterRoleBindings().Lister().List(labels.Everything())
	for _, b := range clusterBindings {
		add(Binding{Kind: "ClusterRoleBinding", Name: b.Name, Role: b.RoleRef, Subjects: b.Subjects})
	}
	bindings, _ := informer.Typed(c.informers).Rbac().V1().RoleBindings().Lister().RoleBindings(namespace).List(labels.Everything())
	for _, b := range bindings {
		add(Binding{Kind: "RoleBinding", Namespace: b.Namespace, Name: b.Name, Role: b.RoleRef, Subjects: b.Subjects})
	}
	return all
}

// Components returns the user names of Kubernetes' own components and controllers.
var Components = sync.OnceValue(func() sets.Set[string] {
	// The cloud controller manager has no bootstrap role.
	names := sets.New(serviceaccount.MakeUsername("kube-system", "cloud-controller-manager"), serviceaccount.MakeUsername("kube-system", "cloud-node-controller"))
	for _, binding := range slices.Concat(bootstrappolicy.ClusterRoleBindings(), bootstrappolicy.ControllerRoleBindings(), Kubeadm().ClusterRoleBindings) {
		for _, subject := range binding.Subjects {
			if subject.Kind != rbacv1.GroupKind {
				names.Insert(grant.NameOf(subject))
			}
		}
	}
	return names
})

// ForGrants returns all the bindings, as package grant takes them.
func (c *Chain) ForGrants() (all []grant.Binding) {
	for _, b := range c.Bindings("") {
		all = append(all, grant.Binding(*b))
	}
	return all
}
