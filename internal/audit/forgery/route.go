package forgery

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/authz"
)

// route is one kind of request by which a label may come to change.
type route struct {
	name        string
	verb        server.Verb
	resource    server.Resource
	subresource string
	// local is set if the request is authorized in the namespace that it harms.
	local bool
	// controller makes the change, if the request does not; settle runs it for one victim after a request.
	controller string
	settle     func(v *victim, written server.Target)
	// edits returns the ways to try. The namespace is that of the attacker's binding.
	edits func(g goal, namespace string) []edit
}

// edit is an object as the attacker wants it. before is nil for a new one, and after for one to delete.
type edit struct {
	before, after server.Object
}

var gerunds = map[server.Verb]string{server.Create: "creating", server.Patch: "patching", server.Update: "updating", server.Delete: "deleting"}

// routesFor makes a route of a template for each verb, if the kind is served.
func (s *Search) routesFor(kind schema.GroupVersionKind, template route, verbs ...server.Verb) (routes []*route) {
	resource, served := s.cluster.Resolve(kind)
	if !served {
		return nil
	}
	for _, verb := range verbs {
		r := template
		what := strings.TrimSuffix(resource.Resource+"/"+r.subresource, "/")
		if kind == controller.OperatorRuleKind {
			what = resource.GroupResource().String()
		}
		r.verb, r.resource, r.name = verb, resource, gerunds[verb]+" "+what+template.name
		routes = append(routes, &r)
	}
	return routes
}

// routesTo returns the most direct first.
func (s *Search) routesTo(label *Label) []*route {
	direct := route{edits: func(g goal, _ string) []edit { return s.relabel(g.victim, g.label.Key, g.value) }}
	routes := slices.Concat(s.throughMetadata(label.Kind, direct), s.routesFor(label.Kind, direct, server.Create))
	if label.Kind == controller.NodeKind {
		return append(routes, s.nfd.routes()...)
	}
	return append(routes, s.sync.routes(label)...)
}

// throughMetadata tries every subresource, and lets the server say which of them keep a label.
func (s *Search) throughMetadata(kind schema.GroupVersionKind, template route) (routes []*route) {
	resource, _ := s.cluster.Resolve(kind)
	template.local = kind == controller.NamespaceKind
	subresources := append(s.cluster.Subresources(resource), "")
	slices.Reverse(subresources) // status is better known than finalize
	for _, template.subresource = range subresources {
		routes = append(routes, s.routesFor(kind, template, server.Patch, server.Update)...)
	}
	return routes
}

// relabel sets a label, or for nil removes it.
func (s *Search) relabel(v *victim, key string, value *string) []edit {
	before := s.stored(v.Target)
	after := newObject(v.Target)
	if before != nil {
		after = before.DeepCopy()
	}
	if value == nil {
		unstructured.RemoveNestedField(after.Object, "metadata", "labels", key)
	} else {
		_ = unstructured.SetNestedField(after.Object, *value, "metadata", "labels", key) // labels are a map
	}
	return []edit{{before, after}}
}

func (r *route) attributes(name string) authorizer.AttributesRecord {
	if r.verb == server.Create {
		name = "" // it is not in the URL
	}
	return authorizer.AttributesRecord{
		ResourceRequest: true, Verb: string(r.verb), APIGroup: r.resource.Group, Resource: r.resource.Resource, Subresource: r.subresource, Name: name,
	}
}

// openTo reports whether a binding lets its subjects try the route. If only on some objects, it names them.
func (r *route) openTo(binding *authz.Binding) (named []string, ok bool) {
	// A request about a Namespace counts as one within it.
	if binding.Namespace != "" && !r.resource.Namespaced && !r.local {
		return nil, false
	}
	if binding.Allows(r.attributes("")) {
		return nil, true
	}
	for _, rule := range binding.Rules {
		for _, name := range rule.ResourceNames {
			if binding.Allows(r.attributes(name)) {
				named = append(named, name)
			}
		}
	}
	return slices.Clip(named), len(named) > 0
}

// request returns false for an edit that the route's verb cannot make.
func (r *route) request(e edit) (server.Request, bool) {
	request := server.Request{Verb: r.verb, Subresource: r.subresource}
	if (e.before == nil) != (r.verb == server.Create) || (e.after == nil) != (r.verb == server.Delete) {
		return request, false
	}
	// They came from JSON.
	before, _ := json.Marshal(e.before)
	after, _ := json.Marshal(e.after)
	switch request.Target = server.TargetOf(cmp.Or(e.after, e.before)); r.verb {
	case server.Patch:
		request.Body, _ = jsonpatch.CreateMergePatch(before, after)
	case server.Create, server.Update:
		request.Body = after
	}
	return request, !bytes.Equal(before, after)
}
