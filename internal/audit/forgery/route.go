package forgery

import (
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// route is one kind of request by which a label may come to change.
type route struct {
	name string
	// purpose ends the name: ", which NFD acts on".
	purpose     string
	verb        server.Verb
	resource    server.Resource
	subresource string
	right       right
	// local is set if the request is authorized in the namespace that it harms.
	local bool
	// relay makes the change, if the request does not.
	relay relay
	// edits returns the ways to try. The namespace is that of the attacker's binding.
	edits func(g goal, namespace string) []edit
}

// relay is a controller that turns a write to something else into a change of labels.
type relay interface {
	// settle runs the controller for one victim, after a write.
	settle(v *victim, written server.Target)
	// needs says what a witness must hold for the controller to do the same there.
	needs(v *victim) relayNeeds
}

var gerunds = map[server.Verb]string{
	server.Create: "creating", server.Patch: "patching", server.Update: "updating", server.Delete: "deleting", server.DeleteCollection: "deleting",
}

// routesFor makes a route of a template for each verb, if the kind is served.
func (w *world) routesFor(kind schema.GroupVersionKind, template route, verbs ...server.Verb) (routes []*route) {
	for i, needed := range w.rightsOn(kind, template.subresource, verbs...) {
		r, what := template, needed.resource
		r.verb, r.resource, r.right = verbs[i], w.resourceOf(kind), needed
		if kind == controller.OperatorRuleKind { // another group has the same plural
			what = r.resource.GroupResource().String()
		}
		r.name = gerunds[r.verb] + " " + what + r.purpose
		routes = append(routes, &r)
	}
	return routes
}

// routesTo returns the most direct first.
func (w *world) routesTo(label *Label) []*route {
	direct := route{edits: func(g goal, _ string) []edit { return w.relabel(g.victim, g.label.Key, g.value) }}
	return slices.Concat(w.throughMetadata(label.Kind, direct), w.routesFor(label.Kind, direct, server.Create), w.nfd.routes(label), w.sync.routes(label))
}

// throughMetadata tries every subresource, and lets the server say which of them keep a label.
func (w *world) throughMetadata(kind schema.GroupVersionKind, template route) (routes []*route) {
	template.local = kind == controller.NamespaceKind
	subresources := append(w.cluster.Subresources(w.resourceOf(kind)), "")
	slices.Reverse(subresources) // status is better known than finalize
	for _, template.subresource = range subresources {
		routes = append(routes, w.routesFor(kind, template, editVerbs...)...)
	}
	return routes
}

// relabel sets a label, or for nil removes it.
func (w *world) relabel(v *victim, key string, value *string) []edit {
	before := w.stored(v.Target)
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

// isOpenTo reports whether a binding lets its subjects try the route, on some object at least.
func (r *route) isOpenTo(b *binding) bool {
	// A request about a Namespace counts as one within it.
	return (b.Namespace == "" || r.resource.Namespaced || r.local) && !b.reach(r.right).isEmpty()
}

// writesRBAC reports whether the server will compare the request with all that its user holds.
func (r *route) writesRBAC() bool { return r.resource.Group == rbacv1.GroupName }

// does puts the route's request in words.
func (r *route) does(target server.Target) string {
	text := fmt.Sprint(r.verb, " ", target)
	if r.subresource != "" {
		text += " through " + r.right.resource
	}
	return strings.TrimSpace(text + r.purpose)
}
