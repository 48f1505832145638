package forgery

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kubeverdict/kubeverdict/internal/server"
)

// This file chooses the identities that are worth becoming.

// isUseful reports whether a binding gives any right that some step uses.
func (ms *moves) isUseful(b *binding) bool {
	if b.role.useful == nil {
		b.role.useful = new(b.givesAny(ms.useful))
	}
	return *b.role.useful
}

// findPowerful returns the subjects whose own bindings give a useful right, with the administrators' groups first.
func (ms *moves) findPowerful() []*actor {
	masters := ms.actorFor(rbacv1.Subject{Kind: rbacv1.GroupKind, Name: user.SystemPrivilegedGroup})
	actors := []*actor{masters}
	for _, subject := range ms.subjects {
		if h := holderOf(subject); h != masters.holder && slices.ContainsFunc(ms.held[h], ms.isUseful) {
			actors = append(actors, ms.actorFor(subject))
		}
	}
	return preferring(actors, (*actor).isAdministrator)
}

// accountIndex holds the accounts that are worth becoming.
type accountIndex struct {
	all         []*actor
	byNamespace map[string][]*actor
}

// findAccounts takes the powerful ones, those that a policy names, and one of each namespace whose accounts are powerful as a group.
func (ms *moves) findAccounts() accountIndex {
	index := accountIndex{byNamespace: map[string][]*actor{}}
	powerful := map[holder]bool{}
	add := func(a *actor) {
		if namespace := a.subject.Namespace; a.subject.Kind == rbacv1.ServiceAccountKind && !slices.Contains(index.byNamespace[namespace], a) {
			index.all, index.byNamespace[namespace] = append(index.all, a), append(index.byNamespace[namespace], a)
		}
	}
	for _, a := range ms.powerful() {
		powerful[a.holder] = true
		add(a)
	}
	for _, account := range server.All[*corev1.ServiceAccount](ms.cluster.Server, accountKind) {
		a := ms.actorFor(accountSubject(account.Namespace, account.Name))
		asGroup := slices.ContainsFunc(a.groups, func(group holder) bool { return powerful[group] && group.name != user.AllAuthenticated })
		if asGroup && len(index.byNamespace[account.Namespace]) == 0 || ms.classes.names(a.name()) {
			add(a)
		}
	}
	return index
}

// accountsWithin returns the accounts of the namespaces where an actor has any of some rights.
func (ms *moves) accountsWithin(a *actor, rights ...right) (accounts []*actor) {
	everywhere, namespaces := a.scope(rights...)
	if everywhere {
		return ms.accounts().all
	}
	for _, namespace := range namespaces {
		accounts = append(accounts, ms.accounts().byNamespace[namespace]...)
	}
	return accounts
}

// namespacesWithin is accountsWithin for namespaces. Of all the cluster's, it takes one of each class.
func (ms *moves) namespacesWithin(a *actor, rights ...right) []string {
	everywhere, namespaces := a.scope(rights...)
	if everywhere {
		return slices.Clone(ms.sampleNamespaces())
	}
	return namespaces
}

func (ms *moves) findSampleNamespaces() []string {
	return oneOfEach(slices.Sorted(maps.Keys(ms.namespaces)), ms.classOfNamespace)
}

// classOfAccount is the same for two that a request about them must find alike.
func (ms *moves) classOfAccount(account *actor) string {
	target := accountTarget(account)
	return fmt.Sprint(ms.classes.of(account.name()), "|", ms.classes.of(target.Name), "|", ms.classOfNamespace(target.Namespace), ms.cluster.Has(target))
}

func (ms *moves) classOfNamespace(name string) string {
	if v := ms.namespaces[name]; v != nil {
		return v.class
	}
	return "missing " + ms.classes.of(name)
}

func accountTarget(account *actor) server.Target {
	return server.Target{Kind: accountKind, Namespace: account.subject.Namespace, Name: account.subject.Name}
}

// ifMissing returns stand-ins for the objects that the input lacks, and that may exist all the same.
func (w *world) ifMissing(targets ...server.Target) (objects []server.Object) {
	for _, target := range targets {
		if !w.cluster.Has(target) && !w.cluster.HoldsAll(target.Kind.GroupKind()) {
			objects = append(objects, newObject(target))
		}
	}
	return objects
}

// homeOf returns an account and its Namespace, as far as they are missing.
func (w *world) homeOf(account *actor) []server.Object {
	return w.ifMissing(server.NamespaceTarget(account.subject.Namespace), accountTarget(account))
}
