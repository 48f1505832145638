package forgery

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/authz"
	"github.com/kubeverdict/kubeverdict/internal/workspace/argo"
)

// Whoever writes an Application chooses its project, so Argo CD is confined only as far as the loosest project that they can name.

const ownServer = "https://kubernetes.default.svc"

var projectKind = schema.GroupVersionKind{Group: "argoproj.io", Version: "v1alpha1", Kind: "AppProject"}

type project struct {
	argo.Project
	name string
	// sourceNamespaces holds patterns for the namespaces beside Argo CD's own whose Applications may name it.
	sourceNamespaces []string
	// isAssumed is set for the project default, if the input lacks it.
	isAssumed bool
}

// readProject returns one that allows nothing for a spec that Argo CD could not read.
func readProject(name string, spec any) project {
	rules, err := argo.ReadProject(spec)
	if err != nil {
		return project{name: name}
	}
	written, _ := spec.(fields)
	namespaces, _, _ := unstructured.NestedStringSlice(written, "sourceNamespaces")
	return project{Project: rules, name: name, sourceNamespaces: namespaces}
}

// openSpec is that of the project default, as Argo CD makes it, for the Applications of one more namespace.
func openSpec(namespace string) fields {
	return fields{
		"sourceRepos": []any{"*"}, "sourceNamespaces": []any{namespace},
		"destinations": []any{fields{"server": "*", "namespace": "*"}}, "clusterResourceWhitelist": []any{fields{"group": "*", "kind": "*"}},
	}
}

// isAmong takes globs, and regular expressions between slashes. A bad pattern matches nothing.
func isAmong(patterns []string, namespace string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern = strings.TrimSpace(pattern)
		matched, _ := path.Match(pattern, namespace)
		if len(pattern) > 2 && pattern[0] == '/' && pattern[len(pattern)-1] == '/' {
			matched, _ = regexp.MatchString(pattern[1:len(pattern)-1], namespace)
		}
		return matched
	})
}

// destinationsOf returns the namespaces of this cluster that a project deploys to.
func (ms *moves) destinationsOf(p project) (namespaces []string) {
	for _, d := range p.Destinations {
		if namespaces = append(namespaces, d.Namespace); strings.ContainsAny(d.Namespace, "*?[{!") {
			namespaces = slices.Concat(namespaces[:len(namespaces)-1], slices.Collect(maps.Keys(ms.namespaces)))
		}
	}
	slices.Sort(namespaces)
	return slices.DeleteFunc(slices.Compact(namespaces), func(namespace string) bool { return !p.DeploysTo(namespace) })
}

// confined returns an account with only the rights to write what a project permits, for a client.
func (ms *moves) confined(account, client *actor, p project, namespaces []string) *actor {
	everywhere := len(namespaces) >= len(ms.namespaces) && p.DeploysTo(last)
	if everywhere && p.Permits(schema.GroupVersionKind{Group: "*", Version: "*", Kind: "*"}, "*", false) &&
		len(p.ClusterResourceBlacklist)+len(p.NamespaceResourceWhitelist)+len(p.NamespaceResourceBlacklist) == 0 {
		return ms.withoutNode(account)
	}
	var clusterWide, namespaced []rbacv1.PolicyRule
	resources := ms.cluster.Resources()
	for _, in := range ms.installations {
		resources = append(resources, ms.resourceOf(in.kind))
	}
	for _, resource := range resources {
		rule, kind := rbacv1.PolicyRule{Verbs: []string{"create", "patch", "delete"}, APIGroups: []string{resource.Group}, Resources: []string{resource.Resource}}, resource.Kind
		permits := func(name string) bool { return p.Permits(kind, name, resource.Namespaced) }
		switch {
		case permits("*") && resource.Namespaced:
			namespaced = append(namespaced, rule)
		case permits("*"):
			clusterWide = append(clusterWide, rule)
		case kind == controller.NamespaceKind && len(p.ClusterResourceWhitelist) > 0:
			if rule.ResourceNames = slices.DeleteFunc(slices.Sorted(maps.Keys(ms.namespaces)), func(name string) bool { return !permits(name) }); len(rule.ResourceNames) > 0 {
				clusterWide = append(clusterWide, rule)
			}
		}
	}
	// The server still asks whether the account itself may bind a role.
	clusterWide = append(clusterWide, rbacv1.PolicyRule{Verbs: []string{"bind"}, APIGroups: []string{rbacv1.GroupName}, Resources: []string{"clusterroles"}})
	limited := ms.withoutNode(account)
	limited.client, limited.limit, limited.bindings = client, p.name, []*binding{ms.bind(authz.Binding{Rules: clusterWide})}
	if !account.isAdministrator() {
		limited.unsure = p.name
	}
	if everywhere {
		namespaces = []string{""}
	}
	role := ms.roleWith(namespaced)
	for _, namespace := range namespaces {
		limited.bindings = append(limited.bindings, &binding{&authz.Binding{Namespace: namespace, Rules: namespaced}, role})
	}
	return limited
}

// argoSetting returns a key of one of Argo CD's ConfigMaps, and whether the input tells.
func (ms *moves) argoSetting(in *installation, configMap, key string) (value string, seen bool) {
	kind := corev1.SchemeGroupVersion.WithKind("ConfigMap")
	if stored, has := ms.cluster.Stored(server.Target{Kind: kind, Namespace: in.home(), Name: configMap}).(*corev1.ConfigMap); has {
		return stored.Data[key], true
	}
	return "", ms.cluster.HoldsAll(kind.GroupKind())
}

func (ms *moves) projectsOf(in *installation) []project {
	if in.projects != nil {
		return in.projects
	}
	for _, object := range ms.given[projectKind.GroupKind()] {
		if cmp.Or(object.GetNamespace(), in.home()) == in.home() {
			in.projects = append(in.projects, readProject(object.GetName(), object.Object["spec"]))
		}
	}
	if !slices.ContainsFunc(in.projects, func(p project) bool { return p.name == "default" }) {
		usual := readProject("default", openSpec(in.home()))
		usual.isAssumed = true
		in.projects = append(in.projects, usual)
	}
	return in.projects
}

// argoOrders names each project that is open to the actor's Applications, or one that the actor writes itself.
func (ms *moves) argoOrders(in *installation, a *actor) (orders []order) {
	watched, seen := ms.argoSetting(in, "argocd-cmd-params-cm", "application.namespaces")
	for _, w := range ms.workloads[in.home()] {
		if value, has := flagOf(w.Spec, "application-namespaces"); has {
			watched, seen = value, true
		}
	}
	for _, namespace := range ms.namespacesToOrderIn(in, a) {
		template := order{namespace: namespace}
		switch {
		case namespace == in.home():
		case !seen:
			template.doubt = "Argo CD, whose argocd-cmd-params-cm is not in the input, does not watch that namespace"
		case !isAmong(strings.Split(watched, ","), namespace):
			continue
		}
		for _, p := range ms.projectsOf(in) {
			orders = append(orders, ms.ordersUnder(in, a, p, template)...)
		}
		if kind := ms.servedAs(projectKind); !kind.Empty() {
			if st, may := ms.writeSpec(a, kind, in.home(), openSpec(namespace)); may {
				template.lead = []step{st}
				orders = append(orders, ms.ordersUnder(in, a, readProject(st.request.Name, openSpec(namespace)), template)...)
			}
		}
	}
	return orders
}

// applicationSetOrders wraps the Applications of Argo CD's own namespace, which is where it reads ApplicationSets by default.
func (ms *moves) applicationSetOrders(in *installation, a *actor) (orders []order) {
	kind := ms.servedAs(applicationKind)
	for _, o := range ms.argoOrders(in, a) {
		if o.namespace != in.home() || kind.Empty() {
			continue
		}
		application := newObject(server.Target{Kind: kind, Namespace: o.namespace, Name: last})
		application.Object["spec"] = o.spec
		request := creation(server.Identity{Name: accountName(in.home(), "argocd-applicationset-controller"), Groups: []string{user.SystemPrivilegedGroup}}, application)
		o.relayed = []step{{request: request, does: "create its Application", given: ms.standIns[kind], isRepeatable: true}}
		o.spec = fields{
			"generators": []any{fields{"list": fields{"elements": []any{fields{"name": last}}}}},
			"template":   fields{"metadata": fields{"name": last}, "spec": o.spec},
		}
		orders = append(orders, o)
	}
	return orders
}

// ordersUnder returns an Application of a project for each account as which Argo CD would sync one.
func (ms *moves) ordersUnder(in *installation, a *actor, p project, o order) (orders []order) {
	if len(p.SourceRepos) == 0 || o.namespace != in.home() && !isAmong(p.sourceNamespaces, o.namespace) {
		return nil
	}
	if p.isAssumed {
		o.doubt = "the AppProject default, which is not in the input, confines it"
	}
	namespaces := ms.destinationsOf(p)
	add := func(account *actor, namespace string) {
		o.as = ms.confined(account, a.beneficiary(), p, namespaces)
		o.spec = fields{
			"project": p.name, "destination": fields{"server": ownServer, "namespace": namespace}, "syncPolicy": fields{"automated": fields{}},
			"source": fields{"repoURL": "https://example.com/" + last, "path": "."},
		}
		orders = append(orders, o)
	}
	if enabled, _ := ms.argoSetting(in, "argocd-cm", "application.sync.impersonation.enabled"); enabled != "true" {
		if len(namespaces) > 0 {
			add(in.account, namespaces[0])
		}
		return orders
	}
	for _, namespace := range namespaces {
		if written := p.AccountFor(namespace); written != "" {
			home, account, isQualified := strings.Cut(written, ":")
			if !isQualified {
				home, account = namespace, home
			}
			add(ms.actorFor(accountSubject(home, account)), namespace)
		}
	}
	return orders
}
