package forgery

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kubeverdict/kubeverdict/internal/server"
)

const kubeletPrefix = "system:node:"

var kubelets = rbacv1.Subject{Kind: rbacv1.GroupKind, Name: user.NodesGroup}

// actor is an identity that makes requests, and the bindings that apply to it.
type actor struct {
	subject  rbacv1.Subject
	holder   holder
	bindings []*binding
	// groups holds the other groups that every user of the actor is in.
	groups []holder
	// member is the user name under which a group acts, if it cannot be any.
	member string
	// node is the Node that a kubelet is, or that an account's token names. If it is empty, the actor may choose.
	node string
	// tokenHasNoNode is set for an account whose token is not that of a Pod.
	tokenHasNoNode bool
	// gains holds the bindings that it has given itself.
	gains []*binding
	// client is set for a deployer that sends only some of what that actor asks for, and limit names what restricts it.
	client *actor
	limit  string
	// unsure is the limit too, if the deployer's own rights may be narrower.
	unsure string
}

// actorFor returns a subject as it is before any step.
func (w *world) actorFor(subject rbacv1.Subject) *actor {
	holder := holderOf(subject)
	if a, known := w.actors[holder]; known {
		return a
	}
	a := &actor{subject: rbacv1.Subject{Kind: subject.Kind, Name: subject.Name}, holder: holder, bindings: slices.Clone(w.held[holder])}
	if namespace, name, err := serviceaccount.SplitUsername(holder.name); err == nil && !holder.isGroup {
		a.subject = accountSubject(namespace, name)
	}
	if node, isKubelet := strings.CutPrefix(subject.Name, kubeletPrefix); isKubelet && subject.Kind == rbacv1.UserKind {
		a.node = node
	}
	a.groups = w.groupsOf(a)
	for _, group := range a.groups {
		a.bindings = append(a.bindings, w.held[group]...)
	}
	w.actors[holder] = a
	return a
}

func (w *world) groupsOf(a *actor) (groups []holder) {
	who := w.identity(a, w.someNode).Info()
	for _, name := range who.GetGroups() {
		// To act for all accounts we take one of the namespace default, whose own group the others are not in.
		borrowed := a.subject.Name == serviceaccount.AllServiceAccountsGroup && strings.HasPrefix(name, serviceaccount.ServiceAccountGroupPrefix)
		if group := (holder{name: name, isGroup: true}); group != a.holder && !borrowed {
			groups = append(groups, group)
		}
	}
	return groups
}

func (a *actor) name() string { return a.holder.name }

// key tells actors apart.
func (a *actor) key() string {
	key := strings.Join([]string{a.subject.Kind, a.name(), a.member, a.node, strconv.FormatBool(a.tokenHasNoNode), ""}, "\n")
	for _, gained := range a.gains {
		key += fmt.Sprintln(gained.Namespace, gained.role.id)
	}
	if a.client != nil {
		key += a.limit + " for " + a.client.key()
	}
	return key
}

// beneficiary returns the actor to whom this one would give rights.
func (a *actor) beneficiary() *actor { return cmp.Or(a.client, a) }

func (a *actor) nameOfBeneficiary() string {
	if a.client == nil {
		return "itself"
	}
	return a.client.String()
}

// identity returns the actor, or a member of it, as it comes to deal with a Node.
func (w *world) identity(a *actor, node string) server.Identity {
	name, node := a.name(), cmp.Or(a.node, node)
	namespace, ofAccounts := strings.CutPrefix(name, serviceaccount.AllServiceAccountsGroup)
	switch kind := a.subject.Kind; {
	case kind == rbacv1.ServiceAccountKind && w.classes.readsNodeOfToken && !a.tokenHasNoNode:
		return server.Identity{Name: name, Extra: map[string][]string{serviceaccount.NodeNameKey: {node}}}
	case kind != rbacv1.GroupKind && strings.HasPrefix(name, kubeletPrefix):
		return server.Identity{Name: name, Groups: []string{user.NodesGroup}}
	case kind != rbacv1.GroupKind:
		return server.Identity{Name: name}
	case a.member != "":
		return server.Identity{Name: a.member, Groups: []string{name}}
	case name == user.NodesGroup:
		return server.Identity{Name: kubeletPrefix + node, Groups: []string{name}}
	case name == user.AllUnauthenticated:
		return server.Identity{Name: user.Anonymous}
	case ofAccounts && (namespace == "" || namespace[0] == ':'):
		return server.Identity{Name: serviceaccount.MakeUsername(orDefault(strings.TrimPrefix(namespace, ":")), "default")}
	}
	return server.Identity{Name: "any-member", Groups: []string{name}}
}

// may returns the first binding that gives the actor a right on an object; nil if none does.
func (a *actor) may(r right, namespace, name string) *binding {
	for _, b := range a.bindings {
		if (b.Namespace == "" || b.Namespace == namespace) && b.reach(r).includes(name) {
			return b
		}
	}
	return nil
}

// scope says where the actor has any of some rights on anything.
func (a *actor) scope(rights ...right) (everywhere bool, namespaces []string) {
	for _, b := range a.bindings {
		switch {
		case !b.givesAny(rights):
		case b.Namespace == "":
			return true, nil
		case !slices.Contains(namespaces, b.Namespace):
			namespaces = append(namespaces, b.Namespace)
		}
	}
	return false, namespaces
}

// hasAny reports whether the actor has any of some rights, anywhere.
func (a *actor) hasAny(rights ...right) bool {
	return slices.ContainsFunc(a.bindings, func(b *binding) bool { return b.givesAny(rights) })
}

// hasEverywhere is hasAny for rights that mean nothing within a namespace.
func (a *actor) hasEverywhere(rights ...right) bool {
	everywhere, _ := a.scope(rights...)
	return everywhere
}

// namesFor returns the objects that the actor's rules name for a right in a namespace.
func (a *actor) namesFor(r right, namespace string) (names []string) {
	for _, b := range a.bindings {
		if b.Namespace == "" || b.Namespace == namespace {
			names = append(names, b.reach(r).named...)
		}
	}
	return names
}

func (a *actor) isAdministrator() bool { return a.mayDoAnythingIn("") }

func (a *actor) mayDoAnythingIn(namespace string) bool {
	return a.may(right{rbacv1.VerbAll, rbacv1.APIGroupAll, rbacv1.ResourceAll}, namespace, "") != nil
}

// with returns the actor once it also has a binding.
func (a *actor) with(gained *binding) *actor {
	richer := *a
	richer.bindings = append(slices.Clip(a.bindings), gained)
	richer.gains = append(slices.Clip(a.gains), gained)
	return &richer
}

// String names the actor within a sentence.
func (a *actor) String() string {
	switch {
	case a.subject == kubelets:
		return "a kubelet"
	case a.subject.Kind == rbacv1.ServiceAccountKind:
		return "account " + a.subject.Namespace + "/" + a.subject.Name
	}
	return strings.ToLower(a.subject.Kind) + " " + a.subject.Name
}
