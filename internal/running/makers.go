package running

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// This file says what may make an object that nobody sends.

// secretOrders holds the kinds that have one Secret made, each with the field of its name. By default it has their own.
var secretOrders = map[string][]string{
	"ExternalSecret":     {"spec", "target", "name"},
	"SealedSecret":       {"metadata", "name"},
	"Certificate":        {"spec", "secretName"},
	"OnePasswordItem":    {"metadata", "name"},
	"VaultStaticSecret":  {"spec", "destination", "name"},
	"VaultDynamicSecret": {"spec", "destination", "name"},
	"VaultPKISecret":     {"spec", "destination", "name"},
}

// makers holds what else answers a doubt that an object exists.
var makers = []func(*world, finding.Subject) bool{
	(*world).comesWithCluster,
	(*world).hasUnseenNamesake,
	(*world).comesFromOperator,
	(*world).isAskedFor,
	(*world).comesFromClaimTemplate,
	func(w *world, wanted finding.Subject) bool { return w.mayCreate(wanted.Namespace, wanted.Kind) },
}

func (w *world) mayBeMade(wanted finding.Subject) bool {
	return w.promised[wanted] != nil || w.once("made "+wanted.Kind+" "+wanted.Name, wanted.Namespace, func() bool {
		return slices.ContainsFunc(makers, func(makes func(*world, finding.Subject) bool) bool { return makes(w, wanted) })
	})
}

// promise returns the Secret that a thing has made. It reports false for any other kind, and if the name is not known.
func (t *thing) promise() (finding.Subject, bool) {
	field, isOrder := secretOrders[t.Kind]
	if !isOrder {
		return finding.Subject{}, false
	}
	name := cmp.Or(t.text(field...), t.Name)
	return finding.Subject{Kind: "Secret", Namespace: t.Namespace, Name: name}, !sight.HasPlaceholder(name, t.Namespace)
}

// sourceKinds holds Flux's, which a chart hardly ever makes.
var sourceKinds = sets.New("GitRepository", "OCIRepository", "HelmRepository", "Bucket", "HelmChart")

// commonKinds holds those that any chart or operator may make, under any name.
var commonKinds = sets.New("Secret", "ConfigMap", "Service", "ServiceAccount", "PersistentVolumeClaim", "Deployment", "StatefulSet", "DaemonSet", "Role")

// givenNames holds, by kind, what Kubernetes, OpenShift, Flux and Argo CD make wherever they run.
var givenNames = map[string][]string{
	"ConfigMap":      {"kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert"},
	"ServiceAccount": {"default", "builder", "deployer"},
	"Service":        {"kubernetes"},
	"PriorityClass":  {"system-cluster-critical", "system-node-critical", "openshift-user-critical"},
	"ClusterRole":    {"cluster-reader", "cluster-status", "cluster-monitoring-view", "basic-user", "self-provisioner", "sudoer", "storage-admin"},
	"AppProject":     {"default"},
	"GitRepository":  {"flux-system"},
	"OCIRepository":  {"flux-system"},
}

func (w *world) comesWithCluster(wanted finding.Subject) bool {
	if wanted.Kind == "Role" || wanted.Kind == "ClusterRole" {
		target := server.Target{Kind: rbacv1.SchemeGroupVersion.WithKind(wanted.Kind), Namespace: wanted.Namespace, Name: wanted.Name}
		if strings.HasPrefix(wanted.Name, "system:") || w.Cluster.Has(target) && !w.earlier().objects.Has(wanted) {
			return true
		}
	}
	if !slices.Contains(givenNames[wanted.Kind], wanted.Name) {
		return false
	}
	if !sourceKinds.Has(wanted.Kind) || wanted.Namespace == wanted.Name {
		return true
	}
	// Flux makes its source only where it runs, which is elsewhere if there is a sign of that.
	names, usual := w.names(), finding.Subject{Kind: wanted.Kind, Namespace: wanted.Name, Name: wanted.Name}
	return names.uses[usual] == 0 && !slices.ContainsFunc(names.called[wanted.Name], func(s finding.Subject) bool { return s.Kind == wanted.Kind })
}

// isSystemNamespace reports whether whoever installed the cluster has put objects there.
func isSystemNamespace(namespace string) bool {
	return strings.HasPrefix(namespace, "kube-") || strings.HasPrefix(namespace, "openshift")
}

// mayBeInstalled reports whether something that we cannot see installs objects where one is wanted.
// That is too little to excuse what looks like a slip.
func (w *world) mayBeInstalled(wanted finding.Subject) bool {
	if sourceKinds.Has(wanted.Kind) {
		return false
	}
	hasSubscription := w.in(wanted.Namespace, "Subscription") != nil || wanted.Namespace == "" && w.ofKind["Subscription"] != nil
	return wanted.Kind == "Node" || isSystemNamespace(wanted.Namespace) || hasSubscription || w.isPartlyUnseen(wanted.Namespace)
}

// hasUnseenNamesake reports whether an object whose name or namespace we do not know may be the one.
func (w *world) hasUnseenNamesake(wanted finding.Subject) bool {
	return slices.ContainsFunc(w.vague, func(t *thing) bool {
		made, _ := t.promise()
		mayBeIt := func(s finding.Subject) bool {
			isThere := s.Namespace == wanted.Namespace || wanted.Namespace == "" || sight.HasPlaceholder(s.Namespace)
			return s.Kind == wanted.Kind && isThere && (s.Name == wanted.Name || sight.HasPlaceholder(s.Name))
		}
		return mayBeIt(t.Subject) || mayBeIt(made) || made.Kind == "" && t.isOperators() && t.Namespace == wanted.Namespace && commonKinds.Has(wanted.Kind)
	})
}

// comesFromOperator reports whether an object is named after an operator's resource in its namespace.
func (w *world) comesFromOperator(wanted finding.Subject) bool {
	return commonKinds.Has(wanted.Kind) && slices.ContainsFunc(w.operators[wanted.Namespace], func(t *thing) bool {
		if made, _ := t.promise(); made.Kind != "" { // It has a placeholder for the name.
			return wanted.Kind == made.Kind
		}
		return strings.Contains(wanted.Name, t.Name) || strings.Contains(wanted.Name, strings.ToLower(t.Kind)) || strings.HasPrefix(t.Name, wanted.Name)
	})
}

// isAskedFor reports whether an operator's resource gives the name of an object, or an annotation orders a certificate or a copy.
func (w *world) isAskedFor(wanted finding.Subject) bool {
	names := w.names()
	for _, m := range firstFew(names.mentions[wanted.Name]) {
		isNear := m.by.Namespace == wanted.Namespace || m.by.Namespace == ""
		_, isOrder := secretOrders[m.by.Kind]
		// The chart that installs Flux is told what to call its source.
		isMaker := !isOrder && m.by.isOperators() || sourceKinds.Has(wanted.Kind) && strings.Contains(m.by.Name, "flux") && w.unseen.declared.Has(m.by.Item) && m.by.Kind == "HelmRelease"
		if isNear && (m.inAnnotation || !m.isReference && isMaker || wanted.Kind == "Secret" && m.by.hasAnnotation("issuer", "tls-acme")) {
			return true
		}
	}
	return slices.ContainsFunc(firstFew(names.called[wanted.Name]), func(s finding.Subject) bool {
		t := cmp.Or(w.named[s], w.promised[s])
		isSpread := t.isOperators() && (t.Namespace == "" || t.Kind == "Bundle") && !isConfusable(t.Kind, wanted.Kind)
		return isSpread || s.Kind == wanted.Kind && t.isCopied()
	})
}

// isCopied reports whether a thing, or the Secret that it orders, is marked to be copied to other namespaces.
func (t *thing) isCopied() (isMarked bool) {
	t.eachText(func(objpath.Path) bool { return true }, func(at objpath.Path, _ map[string]any, _ string) {
		isMarked = isMarked || len(at) > 1 && at[len(at)-2].Key == "annotations" && containsAny(at[len(at)-1].Key, "reflect", "replicat", "kubed")
	})
	return isMarked
}

// passiveGroups holds those whose resources make no object that another could name.
var passiveGroups = sets.New(gatewayGroup, "route.openshift.io", "kustomize.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io", "source.toolkit.fluxcd.io",
	"notification.toolkit.fluxcd.io", "image.toolkit.fluxcd.io", "networking.istio.io", "security.istio.io", "cilium.io", "traefik.io", "traefik.containo.us",
	"autoscaling.k8s.io", "externaldns.k8s.io", "metallb.io", "k8s.cni.cncf.io")

var passiveKinds = sets.New("ServiceMonitor", "PodMonitor", "PrometheusRule", "Probe", "ScrapeConfig", "AlertmanagerConfig", "GrafanaDashboard",
	"Application", "AppProject", "ScaledObject", "SecretStore", "ClusterSecretStore", "PushSecret", "ReplicationSource",
	"SecurityPolicy", "BackendTrafficPolicy", "ClientTrafficPolicy", "OperatorGroup")

// isOperators reports whether a thing is a custom resource of which some operator may make other objects.
func (t *thing) isOperators() bool {
	return !server.IsBuiltinGroup(t.kind.Group) && !passiveGroups.Has(t.kind.Group) && !passiveKinds.Has(t.Kind)
}

func containsAny(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

func (t *thing) hasAnnotation(words ...string) bool {
	for key := range t.metadata("annotations") {
		if containsAny(key, words...) {
			return true
		}
	}
	return false
}

// comesFromClaimTemplate reports whether a claim is called TEMPLATE-SET-N.
func (w *world) comesFromClaimTemplate(wanted finding.Subject) bool {
	stem := strings.TrimSuffix(strings.TrimRight(wanted.Name, "0123456789"), "-")
	for i, r := range stem {
		if r != '-' || wanted.Kind != "PersistentVolumeClaim" || stem == wanted.Name {
			continue
		}
		if set := w.named[finding.Subject{Kind: "StatefulSet", Namespace: wanted.Namespace, Name: stem[i+1:]}]; set != nil {
			listed := objpath.Of("spec", "volumeClaimTemplates").List(set.Object.Object)
			if slices.ContainsFunc(listed, func(template any) bool { return objpath.Of("metadata", "name").Text(template) == stem[:i] }) {
				return true
			}
		}
	}
	return false
}

// mayCreate reports whether a workload of a namespace, such as a Job that makes a certificate, may create a kind of the core group there.
func (w *world) mayCreate(namespace, kind string) bool {
	resource, served := w.Cluster.Resolve(corev1.SchemeGroupVersion.WithKind(kind))
	return served && w.someWorkloadMay("create", resource.Resource, namespace)
}

func (w *world) someWorkloadMay(verb, resource, namespace string) bool {
	return w.once(verb+" "+resource, namespace, func() bool {
		accounts := sets.New[string]()
		for _, t := range w.workloadsIn(namespace).all {
			accounts.Insert(t.pods.account)
		}
		if len(accounts) > mostCompared { // Each would go through all the bindings of the namespace, so one account of each role speaks for the rest.
			accounts = w.oneForEachRole(accounts, namespace)
		}
		return len(accounts) > 0 && w.hookRoleAllows(verb, resource, namespace) || slices.ContainsFunc(accounts.UnsortedList(), func(account string) bool {
			decision, _, _ := w.Cluster.Authorizer().Authorize(context.Background(), authorizer.AttributesRecord{
				User: serviceaccount.UserInfo(namespace, account, ""), Verb: verb, Namespace: namespace, Resource: resource, ResourceRequest: true,
			})
			return decision == authorizer.DecisionAllow
		})
	})
}

func (w *world) oneForEachRole(accounts sets.Set[string], namespace string) sets.Set[string] {
	chosen, roles := sets.New[string](), sets.New[string]()
	for _, binding := range slices.Concat(w.in(namespace, "RoleBinding"), w.ofKind["ClusterRoleBinding"]) {
		role := binding.text("roleRef", "kind") + " " + binding.text("roleRef", "name")
		for _, ref := range referencesOf(binding, false) {
			if ref.Kind == "ServiceAccount" && ref.Namespace == namespace && accounts.Has(ref.Name) && !roles.Has(role) {
				roles.Insert(role)
				chosen.Insert(ref.Name)
			}
		}
	}
	return chosen.Insert(sets.List(accounts)[0])
}

// hookRoleAllows reports whether a hook's role, which is gone from the store once the hook has run, allowed something.
func (w *world) hookRoleAllows(verb, resource, namespace string) bool {
	allows := func(t *thing) bool {
		var role rbacv1.Role
		if t.sent == nil || t.sent.Manifest.DeletedAfter == 0 || runtime.DefaultUnstructuredConverter.FromUnstructured(t.Object.Object, &role) != nil {
			return false
		}
		return slices.ContainsFunc(role.Rules, func(granted rbacv1.PolicyRule) bool {
			return sets.New(granted.Verbs...).HasAny(verb, rbacv1.VerbAll) && sets.New(granted.Resources...).HasAny(resource, rbacv1.ResourceAll)
		})
	}
	return slices.ContainsFunc(w.in(namespace, "Role"), allows) ||
		w.once("hooks "+verb+" "+resource, "", func() bool { return slices.ContainsFunc(w.ofKind["ClusterRole"], allows) })
}
