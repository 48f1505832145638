package authz

import (
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy"
)

// ClusterRoles returns the cluster roles of a new cluster, aggregated.
func ClusterRoles() []runtime.Object {
	all := append(bootstrappolicy.ClusterRoles(), bootstrappolicy.ControllerRoles()...)
	roles := make([]*rbacv1.ClusterRole, len(all))
	for i := range all {
		roles[i] = &all[i]
	}
	aggregated := Aggregate(roles)
	for _, role := range roles {
		if rules, ok := aggregated[role.Name]; ok {
			role.Rules = rules
		}
	}
	return objects(all)
}

// ClusterRoleBindings returns the cluster role bindings of a new cluster.
func ClusterRoleBindings() []runtime.Object {
	return objects(append(bootstrappolicy.ClusterRoleBindings(), bootstrappolicy.ControllerRoleBindings()...))
}

// Roles returns the namespaced roles of a new cluster.
func Roles() []runtime.Object {
	return objects(slices.Concat(slices.Collect(maps.Values(bootstrappolicy.NamespaceRoles()))...))
}

// RoleBindings returns the namespaced role bindings of a new cluster.
func RoleBindings() []runtime.Object {
	return objects(slices.Concat(slices.Collect(maps.Values(bootstrappolicy.NamespaceRoleBindings()))...))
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
