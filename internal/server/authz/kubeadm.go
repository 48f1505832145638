package authz

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
)

// Kubeadm returns the roles and bindings that `kubeadm init` creates with its default add-ons.
func Kubeadm() Installation {
	group := func(name string) rbacv1.Subject {
		return rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: name}
	}
	person := func(name string) rbacv1.Subject {
		return rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: name}
	}
	account := func(name string) rbacv1.Subject {
		return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: metav1.NamespaceSystem, Name: name}
	}
	joining, nodes := group("system:bootstrappers:kubeadm:default-node-token"), group(user.NodesGroup)
	const approvers = "system:certificates.k8s.io:certificatesigningrequests:"

	installation := Installation{
		ClusterRoles: []rbacv1.ClusterRole{
			{
				ObjectMeta: metav1.ObjectMeta{Name: "kubeadm:get-nodes"},
				Rules:      []rbacv1.PolicyRule{{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"nodes"}}},
			},
			{
				ObjectMeta: metav1.ObjectMeta{Name: "system:coredns"},
				Rules: []rbacv1.PolicyRule{
					{Verbs: []string{"list", "watch"}, APIGroups: []string{""}, Resources: []string{"endpoints", "services", "pods", "namespaces"}},
					{Verbs: []string{"list", "watch"}, APIGroups: []string{"discovery.k8s.io"}, Resources: []string{"endpointslices"}},
				},
			},
		},
		ClusterRoleBindings: []rbacv1.ClusterRoleBinding{
			Bind("kubeadm:cluster-admins", "cluster-admin", group("kubeadm:cluster-admins")),
			Bind("kubeadm:apiserver-kubelet-client", "system:kubelet-api-admin", person("kube-apiserver-kubelet-client")),
			Bind("kubeadm:get-nodes", "kubeadm:get-nodes", joining),
			Bind("kubeadm:kubelet-bootstrap", "system:node-bootstrapper", joining),
			Bind("kubeadm:node-autoapprove-bootstrap", approvers+"nodeclient", joining),
			Bind("kubeadm:node-autoapprove-certificate-rotation", approvers+"selfnodeclient", nodes),
			Bind("kubeadm:node-proxier", "system:node-proxier", account("kube-proxy")),
			Bind("system:coredns", "system:coredns", account("coredns")),
		},
	}
	installation.share(metav1.NamespacePublic, "cluster-info", "kubeadm:bootstrap-signer-clusterinfo", person(user.Anonymous))
	installation.share(metav1.NamespaceSystem, "kubelet-config", "kubeadm:kubelet-config", nodes, joining)
	installation.share(metav1.NamespaceSystem, "kubeadm-config", "kubeadm:nodes-kubeadm-config", joining, nodes)
	installation.share(metav1.NamespaceSystem, "kube-proxy", "kube-proxy", joining)
	return installation
}

// Bind returns a binding of a cluster role.
func Bind(name, role string, subjects ...rbacv1.Subject) rbacv1.ClusterRoleBinding {
	return rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
		Subjects:   subjects,
	}
}

// share lets subjects get one ConfigMap, by a role and a binding of the same name.
func (i *Installation) share(namespace, configMap, name string, subjects ...rbacv1.Subject) {
	metadata := metav1.ObjectMeta{Namespace: namespace, Name: name}
	i.Roles = append(i.Roles, rbacv1.Role{
		ObjectMeta: metadata,
		Rules:      []rbacv1.PolicyRule{{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{configMap}}},
	})
	i.RoleBindings = append(i.RoleBindings, rbacv1.RoleBinding{
		ObjectMeta: metadata,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name},
		Subjects:   subjects,
	})
}
