package scc

import (
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kubeverdict/kubeverdict/internal/server/authz"
)

// rolePrefix comes before the name of a standard SCC in that of the role which lets one use it.
const rolePrefix = "system:openshift:scc:"

// standardRBAC returns the roles of the standard SCCs, the bindings of the administrators,
// and what admin, edit and view may do with the kinds that we serve.
func standardRBAC() authz.Installation {
	subject := func(kind, name string) rbacv1.Subject {
		return rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}
	}
	everyone := subject(rbacv1.GroupKind, user.AllAuthenticated)
	const read, write = "get list watch", "create delete deletecollection patch update"
	rbac := authz.Installation{
		ClusterRoles: []rbacv1.ClusterRole{
			aggregatedTo("view", append(projectContent(read), rule("get", "project", "projects"))),
			aggregatedTo("edit", projectContent(read+" "+write)),
			aggregatedTo("admin", []rbacv1.PolicyRule{
				rule("delete get patch update", "project", "projects"),
				rule(read+" "+write, "authorization", "rolebindings roles"),
				rule(read, "authorization", "rolebindingrestrictions"),
			}),
			{ObjectMeta: metav1.ObjectMeta{Name: "self-provisioner"}, Rules: []rbacv1.PolicyRule{rule("create", "project", "projectrequests")}},
		},
		ClusterRoleBindings: []rbacv1.ClusterRoleBinding{
			authz.Bind("cluster-admins", "cluster-admin", subject(rbacv1.GroupKind, clusterAdmins), subject(rbacv1.UserKind, "system:admin")),
			authz.Bind("self-provisioners", "self-provisioner", subject(rbacv1.GroupKind, "system:authenticated:oauth")),
			authz.Bind(rolePrefix+"restricted-v2", rolePrefix+"restricted-v2", everyone),
			authz.Bind(rolePrefix+"restricted-v3", rolePrefix+"restricted-v3", everyone),
		},
	}
	for _, standard := range standards() {
		rbac.ClusterRoles = append(rbac.ClusterRoles, rbacv1.ClusterRole{
			ObjectMeta: metav1.ObjectMeta{Name: rolePrefix + standard.Name},
			Rules: []rbacv1.PolicyRule{{
				Verbs: []string{"use"}, APIGroups: []string{securityv1.GroupName}, Resources: []string{constraintResource}, ResourceNames: []string{standard.Name},
			}},
		})
	}
	return rbac
}

func projectContent(verbs string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		rule(verbs, "apps", "deploymentconfigs deploymentconfigs/scale"),
		rule(verbs, "build", "buildconfigs builds"),
		rule(verbs, "image", "imagestreams imagestreamtags imagetags"),
		rule(verbs, "route", "routes"),
		rule(verbs, "template", "templateinstances templates"),
	}
}

func rule(verbs, group, resources string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: strings.Fields(verbs), APIGroups: []string{group + ".openshift.io"}, Resources: strings.Fields(resources)}
}

func aggregatedTo(role string, rules []rbacv1.PolicyRule) rbacv1.ClusterRole {
	return rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: "system:openshift:aggregate-to-" + role, Labels: map[string]string{rbacv1.GroupName + "/aggregate-to-" + role: "true"}},
		Rules:      rules,
	}
}
