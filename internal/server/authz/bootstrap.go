package authz

import (
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy"
)

// Installation holds the roles and bindings that an installer adds to the API server's own.
type Installation struct {
	ClusterRoles        []rbacv1.ClusterRole
	ClusterRoleBindings []rbacv1.ClusterRoleBinding
	Roles               []rbacv1.Role
	RoleBindings        []rbacv1.RoleBinding
}

// AllClusterRoles returns the cluster roles of a new cluster, aggregated.
func (i Installation) AllClusterRoles() []runtime.Object {
	all := slices.Concat(bootstrappolicy.ClusterRoles(), bootstrappolicy.ControllerRoles(), i.ClusterRoles)
	roles := make([]*rbacv1.ClusterRole, len(all))
	for n := range all {
		roles[n] = &all[n]
	}
	aggregated := Aggregate(roles)
	for _, role := range roles {
		if rules, ok := aggregated[role.Name]; ok {
			role.Rules = rules
		}
	}
	return objects(all)
}

// AllClusterRoleBindings returns the cluster role bindings of a new cluster.
func (i Installation) AllClusterRoleBindings() []runtime.Object {
	return objects(slices.Concat(bootstrappolicy.ClusterRoleBindings(), bootstrappolicy.ControllerRoleBindings(), i.ClusterRoleBindings))
}

// AllRoles returns the namespaced roles of a new cluster.
func (i Installation) AllRoles() []runtime.Object {
	return objects(slices.Concat(slices.AppendSeq([][]rbacv1.Role{i.Roles}, maps.Values(bootstrappolicy.NamespaceRoles()))...))
}

// AllRoleBindings returns the namespaced role bindings of a new cluster.
func (i Installation) AllRoleBindings() []runtime.Object {
	return objects(slices.Concat(slices.AppendSeq([][]rbacv1.RoleBinding{i.RoleBindings}, maps.Values(bootstrappolicy.NamespaceRoleBindings()))...))
}

// objects copies, because bootstrappolicy returns slices and maps that it keeps.
func objects[T any, P interface {
	*T
	runtime.Object
}](items []T) []runtime.Object {
	copies := make([]runtime.Object, len(items))
	for i := range items {
		copies[i] = P(&items[i]).DeepCopyObject()
	}
	return copies
}
