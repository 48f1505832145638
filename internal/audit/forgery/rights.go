package forgery

import (
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/kubeverdict/kubeverdict/internal/grant"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/authz"
)

// This file reads RBAC, which only proposes the requests that are worth making.

// right is a verb on a resource, or on a subresource such as pods/exec.
type right struct {
	verb, group, resource string
}

func (r right) attributes(name string) authorizer.AttributesRecord {
	resource, subresource, _ := strings.Cut(r.resource, "/")
	if r.verb == string(server.Create) && subresource == "" {
		name = "" // it is not in the URL
	}
	return authorizer.AttributesRecord{ResourceRequest: true, Verb: r.verb, APIGroup: r.group, Resource: resource, Subresource: subresource, Name: name}
}

// reach holds the objects on which a role gives a right.
type reach struct {
	all   bool
	named []string
}

func (r reach) includes(name string) bool { return r.all || slices.Contains(r.named, name) }

func (r reach) isEmpty() bool { return !r.all && len(r.named) == 0 }

// role is a list of rules, which many bindings may share.
type role struct {
	id      int
	reaches map[right]reach
	// useful is nil until it has been asked whether some step could use the role.
	useful *bool
}

// binding gives a role to its subjects.
type binding struct {
	*authz.Binding
	role *role
}

func (b *binding) reach(r right) reach {
	found, known := b.role.reaches[r]
	if known {
		return found
	}
	found.all = b.Allows(r.attributes(""))
	for _, rule := range b.Rules {
		for _, name := range rule.ResourceNames {
			if !found.all && b.Allows(r.attributes(name)) {
				found.named = append(found.named, name)
			}
		}
	}
	found.named = slices.Clip(found.named)
	b.role.reaches[r] = found
	return found
}

func (b *binding) givesAny(rights []right) bool {
	return slices.ContainsFunc(rights, func(r right) bool { return !b.reach(r).isEmpty() })
}

// holder is a name that bindings give rights to. A user and a group may have the same name.
type holder struct {
	name    string
	isGroup bool
}

func holderOf(subject rbacv1.Subject) holder {
	return holder{grant.NameOf(subject), subject.Kind == rbacv1.GroupKind}
}

var everything = []rbacv1.PolicyRule{{Verbs: []string{"*"}, APIGroups: []string{"*"}, Resources: []string{"*"}}}

// rbac is an index of a cluster's bindings.
type rbac struct {
	// bindings begins with one that stands for the Node authorizer.
	bindings []*binding
	held     map[holder][]*binding
	// subjects holds each holder once, in the order of the bindings.
	subjects []rbacv1.Subject
	roles    map[string]*role
}

func newRBAC(cluster *server.Server) rbac {
	index := rbac{held: map[holder][]*binding{}, roles: map[string]*role{}}
	ofClusterRole := map[string]*role{}
	for _, stored := range append([]*authz.Binding{authz.Kubelets()}, cluster.Authorizer().Bindings("")...) {
		b := &binding{Binding: stored}
		if b.Role.Kind != "ClusterRole" {
			b.role = index.roleWith(b.Rules)
		} else {
			b.role = remember(ofClusterRole, b.Role.Name, func() *role { return index.roleWith(b.Rules) })
		}
		index.bindings = append(index.bindings, b)
		for _, subject := range b.Subjects {
			h := holderOf(subject)
			if len(index.held[h]) == 0 {
				index.subjects = append(index.subjects, subject)
			}
			index.held[h] = append(index.held[h], b)
		}
	}
	// The server lets this group do anything, even where its binding is gone.
	masters := holder{user.SystemPrivilegedGroup, true}
	index.held[masters] = append(index.held[masters], index.bind(authz.Binding{Rules: everything}))
	return index
}

func (index rbac) roleWith(rules []rbacv1.PolicyRule) *role {
	var text strings.Builder
	for _, rule := range rules {
		fmt.Fprintln(&text, rule.Verbs, rule.APIGroups, rule.Resources, rule.ResourceNames)
	}
	return remember(index.roles, text.String(), func() *role { return &role{id: len(index.roles), reaches: map[right]reach{}} })
}

// bind returns a binding that is not stored.
func (index rbac) bind(b authz.Binding) *binding {
	return &binding{&b, index.roleWith(b.Rules)}
}

// resourceOf is Resolve, remembered. The zero Resource is for a kind that is not served.
func (w *world) resourceOf(kind schema.GroupVersionKind) server.Resource {
	return remember(w.resources, kind, func() server.Resource {
		resource, _ := w.cluster.Resolve(kind)
		return resource
	})
}

// inServedVersion returns a kind in another version, if the cluster's CRD lacks this one.
func (w *world) inServedVersion(kind schema.GroupVersionKind) schema.GroupVersionKind {
	if w.resourceOf(kind).Empty() {
		for _, resource := range w.cluster.Resources() {
			if resource.Kind.GroupKind() == kind.GroupKind() {
				return resource.Kind
			}
		}
	}
	return kind
}

// pluralOf is empty for a kind that is not served. It spares an engine the reading of a CRD that no request may need.
func (w *world) pluralOf(kind schema.GroupVersionKind) string {
	if w.resources[kind].Empty() {
		if _, served := w.cluster.Engines().Find(kind.GroupKind()); served.Resource != "" {
			return served.Resource
		}
	}
	return w.resourceOf(kind).Resource
}

// rightsOn returns the right that each verb needs on a kind; none if the kind is not served.
func (w *world) rightsOn(kind schema.GroupVersionKind, subresource string, verbs ...server.Verb) []right {
	name := w.pluralOf(kind)
	if name == "" {
		return nil
	}
	if subresource != "" {
		name += "/" + subresource
	}
	rights := make([]right, len(verbs))
	for i, verb := range verbs {
		if verb == server.Connect {
			verb = server.Create
		}
		rights[i] = right{string(verb), kind.Group, name}
	}
	return rights
}

// rightsToWrite returns those that create or edit an object of a kind.
func (w *world) rightsToWrite(kind schema.GroupVersionKind) []right {
	return w.rightsOn(kind, "", server.Create, server.Patch, server.Update)
}

// permit is a request that RBAC lets an actor make.
type permit struct {
	actor       *actor
	verb        server.Verb
	target      server.Target
	subresource string
	through     *binding
}

// permit returns the first of some verbs that an actor may use on an object; nil if there is none.
func (w *world) permit(a *actor, target server.Target, subresource string, verbs ...server.Verb) *permit {
	for i, r := range w.rightsOn(target.Kind, subresource, verbs...) {
		name := target.Name
		if verbs[i].TakesSelectors() && a.may(r, target.Namespace, "") != nil {
			name = ""
		}
		if through := a.may(r, target.Namespace, name); through != nil {
			return &permit{a, verbs[i], target, subresource, through}
		}
	}
	return nil
}

// The verbs that do the same to an object. Admission cannot tell them apart, so the first that RBAC allows is enough.
var (
	editVerbs   = []server.Verb{server.Patch, server.Update}
	deleteVerbs = []server.Verb{server.Delete, server.DeleteCollection}
	readVerbs   = []server.Verb{server.Get, server.List, server.Watch}
)
