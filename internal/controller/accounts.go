package controller

import (
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/controller/nodefeatures"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// A controller is known by the name of its account, in a namespace that is its own.
// Its image and its arguments say nothing, since any tenant can write those.

// The controllers write by requests, so that they come to own their fields and
// policies can refuse them. They are authorized whatever RBAC the state has.
func privileged(name string) server.Identity {
	return server.Identity{Name: name, Groups: []string{user.SystemPrivilegedGroup}}
}

// boundAccounts returns the user names of the ServiceAccounts in some namespaces that have a binding, and a name that matches.
func boundAccounts(cluster *server.Server, namespaces []string, names *regexp.Regexp) sets.Set[string] {
	accounts := sets.New[string]()
	for _, namespace := range namespaces {
		for _, binding := range cluster.Authorizer().Bindings(namespace) {
			for _, subject := range binding.Subjects {
				if subject.Kind == rbacv1.ServiceAccountKind && subject.Namespace == namespace && names.MatchString(subject.Name) {
					accounts.Insert(serviceaccount.MakeUsername(namespace, subject.Name))
				}
			}
		}
	}
	return accounts
}

const syncerNamespace = "openshift-infra"

var (
	syncerUser  = privileged(serviceaccount.MakeUsername(syncerNamespace, "podsecurity-admission-label-syncer-controller"))
	syncerNames = regexp.MustCompile(`label-syncer`)
)

func (labelSync) Accounts(cluster *server.Server) sets.Set[string] {
	accounts := boundAccounts(cluster, []string{syncerNamespace}, syncerNames)
	if hasConstraints(cluster) {
		accounts.Insert(syncerUser.Name)
	}
	return accounts
}

func (labelSync) RunsIn(container corev1.Container) bool {
	return slices.ContainsFunc(container.Args, func(arg string) bool { return strings.HasPrefix(arg, "--"+labelsync.Name) })
}

var (
	// nfdNamespaces are those of NFD's own manifests, its chart's guide, and the operators that install it.
	nfdNamespaces = []string{"node-feature-discovery", "nfd", "openshift-nfd", "gpu-operator", "kube-system"}
	nfdPrograms   = []string{"nfd-master", "nfd-worker", "nfd-gc", "nfd-operator"}
	// The chart puts the name of its release before its own.
	nfdNames       = regexp.MustCompile(`^(` + strings.Join(nfdPrograms, "|") + `|(.+-)?node-feature-discovery(-master|-worker|-gc)?)$`)
	nfdMasterNames = regexp.MustCompile(`^(nfd-master|(.+-)?node-feature-discovery(-master)?)$`)
)

func namespacesOfNFD(settings nodefeatures.Settings) []string {
	if settings.Namespace != "" {
		return []string{settings.Namespace}
	}
	return nfdNamespaces
}

// NFDMaster is the identity by which NFD writes to Nodes.
func NFDMaster(cluster *server.Server, settings nodefeatures.Settings) server.Identity {
	namespaces := namespacesOfNFD(settings)
	if bound := sets.List(boundAccounts(cluster, namespaces, nfdMasterNames)); len(bound) > 0 {
		return privileged(bound[0])
	}
	return privileged(serviceaccount.MakeUsername(namespaces[0], "nfd-master"))
}

func (c nodeFeatures) Accounts(cluster *server.Server) sets.Set[string] {
	settings := c.settings.NodeFeatures
	return boundAccounts(cluster, namespacesOfNFD(settings), nfdNames).Insert(NFDMaster(cluster, settings).Name)
}

func (nodeFeatures) RunsIn(container corev1.Container) bool {
	return len(container.Command) > 0 && slices.Contains(nfdPrograms, path.Base(container.Command[0]))
}
