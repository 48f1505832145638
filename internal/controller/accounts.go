package controller

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/controller/nodefeatures"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// The controllers write by requests, so that they come to own their fields and
// policies can refuse them. They are authorized whatever RBAC the state has.
func privileged(name string) server.Identity {
	return server.Identity{Name: name, Groups: []string{user.SystemPrivilegedGroup}}
}

var syncerUser = privileged(serviceaccount.MakeUsername("openshift-infra", "podsecurity-admission-label-syncer-controller"))

// boundAccounts returns the user names of the ServiceAccounts in bindings that pass a test.
func boundAccounts(cluster *server.Server, passes func(namespace, name string) bool) (accounts []string) {
	for _, binding := range cluster.Authorizer().Bindings("") {
		for _, subject := range binding.Subjects {
			if subject.Kind == rbacv1.ServiceAccountKind && passes(subject.Namespace, subject.Name) {
				accounts = append(accounts, serviceaccount.MakeUsername(subject.Namespace, subject.Name))
			}
		}
	}
	return accounts
}

var nfdHome = regexp.MustCompile(`^kube-system$|(^|-)(nfd|node-feature-discovery)(-|$)`)

// nfdAccounts goes by the namespace too, since anyone may give an account one of NFD's names.
func nfdAccounts(cluster *server.Server, settings nodefeatures.Settings, names ...string) []string {
	return boundAccounts(cluster, func(namespace, name string) bool {
		return slices.Contains(names, name) && (namespace == settings.Namespace || settings.Namespace == "" && nfdHome.MatchString(namespace))
	})
}

// NFDMaster is the identity by which NFD writes to Nodes.
func NFDMaster(cluster *server.Server, settings nodefeatures.Settings) server.Identity {
	usual := serviceaccount.MakeUsername(cmp.Or(settings.Namespace, "node-feature-discovery"), "nfd-master")
	return privileged(append(nfdAccounts(cluster, settings, "nfd-master"), usual)[0])
}

// Accounts returns the user names of each controller: its usual ones, and those of the workloads that run it.
func Accounts(cluster *server.Server, settings nodefeatures.Settings) map[string]sets.Set[string] {
	programs := []string{"nfd-master", "nfd-worker", "nfd-gc", "nfd-operator"}
	accounts := map[string]sets.Set[string]{
		nodefeatures.Name: sets.New(nfdAccounts(cluster, settings, programs...)...).Insert(NFDMaster(cluster, settings).Name),
		labelsync.Name: sets.New(boundAccounts(cluster, func(namespace, name string) bool {
			return namespace == "openshift-infra" && strings.Contains(name, "label-syncer")
		})...),
	}
	if len(cluster.CustomObjects(ConstraintKind)) > 0 {
		accounts[labelsync.Name].Insert(syncerUser.Name)
	}
	for namespace, workloads := range Workloads(cluster) {
		for _, w := range workloads {
			account := serviceaccount.MakeUsername(namespace, cmp.Or(w.Spec.ServiceAccountName, "default"))
			for _, container := range w.Spec.Containers {
				if len(container.Command) > 0 && slices.Contains(programs, path.Base(container.Command[0])) {
					accounts[nodefeatures.Name].Insert(account)
				}
				if slices.ContainsFunc(container.Args, func(arg string) bool { return strings.HasPrefix(arg, "--"+labelsync.Name) }) {
					accounts[labelsync.Name].Insert(account)
				}
			}
		}
	}
	return accounts
}
