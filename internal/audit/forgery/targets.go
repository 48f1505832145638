package forgery

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kubeverdict/kubeverdict/internal/server"
)

// This file chooses the identities that are worth becoming.

// findUsefulRights returns every right that some step of a route uses.
func (s *Search) findUsefulRights() []right {
	rights := slices.Concat(
		impersonationRights, s.gainRights(), s.launchRights, s.intrusionRights, s.mutationRights, s.guards.rights,
		[]right{tokenRight, approveRight}, s.rightsOn(secretKind, "", readVerbs...),
	)
	for _, label := range s.labels {
		for _, r := range s.routes[label] {
			rights = append(rights, r.right)
		}
		for _, kind := range label.editable {
			rights = append(rights, s.rightsOn(kind, "", guardVerbs...)...)
		}
	}
	slices.SortFunc(rights, func(a, b right) int {
		return cmp.Or(cmp.Compare(a.resource, b.resource), cmp.Compare(a.group, b.group), cmp.Compare(a.verb, b.verb))
	})
	return slices.Compact(rights)
}

// isUseful reports whether a binding gives any of those.
func (s *Search) isUseful(b *binding) bool {
	if b.role.useful == nil {
		b.role.useful = new(b.givesAny(s.usefulRights()))
	}
	return *b.role.useful
}

// findPowerful returns the subjects whose own bindings give a useful right, with the administrators' groups first.
func (s *Search) findPowerful() (actors []*actor) {
	subjects := []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: user.SystemPrivilegedGroup}}
	for _, subject := range s.subjects {
		if holderOf(subject) != holderOf(subjects[0]) && slices.ContainsFunc(s.held[holderOf(subject)], s.isUseful) {
			subjects = append(subjects, subject)
		}
	}
	for _, subject := range subjects {
		actors = append(actors, s.actorFor(subject))
	}
	rank := func(a *actor) int {
		if a.isAdministrator() {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(actors, func(a, b *actor) int { return cmp.Compare(rank(a), rank(b)) })
	return actors
}

// accountIndex holds the accounts that are worth becoming.
type accountIndex struct {
	all         []*actor
	byNamespace map[string][]*actor
}

// findAccounts takes the powerful ones, those that a policy names, and one of each namespace whose accounts are powerful as a group.
func (s *Search) findAccounts() accountIndex {
	index := accountIndex{byNamespace: map[string][]*actor{}}
	powerful := map[holder]bool{}
	for _, a := range s.powerful() {
		powerful[a.holder] = true
	}
	add := func(a *actor) {
		if namespace := a.subject.Namespace; a.subject.Kind == rbacv1.ServiceAccountKind && !slices.Contains(index.byNamespace[namespace], a) {
			index.all, index.byNamespace[namespace] = append(index.all, a), append(index.byNamespace[namespace], a)
		}
	}
	for _, a := range s.powerful() {
		add(a)
	}
	for _, account := range server.All[*corev1.ServiceAccount](s.cluster.Server, accountKind) {
		a := s.actorFor(rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name})
		asGroup := slices.ContainsFunc(a.groups, func(group holder) bool { return powerful[group] && group.name != user.AllAuthenticated })
		if asGroup && len(index.byNamespace[account.Namespace]) == 0 || s.classes.names(a.name()) {
			add(a)
		}
	}
	return index
}

// accountsWithin returns the accounts of the namespaces where an actor has any of some rights.
func (s *Search) accountsWithin(a *actor, rights ...right) (accounts []*actor) {
	everywhere, namespaces := a.scope(rights...)
	if everywhere {
		return s.accounts().all
	}
	for _, namespace := range namespaces {
		accounts = append(accounts, s.accounts().byNamespace[namespace]...)
	}
	return accounts
}

// namespacesWithin is accountsWithin for namespaces. Of all the cluster's, it takes one of each class.
func (s *Search) namespacesWithin(a *actor, rights ...right) []string {
	everywhere, namespaces := a.scope(rights...)
	if !everywhere {
		return namespaces
	}
	byClass := map[string]string{}
	for _, v := range s.namespaces {
		if first, seen := byClass[v.class]; !seen || v.Name < first {
			byClass[v.class] = v.Name
		}
	}
	return slices.Sorted(maps.Values(byClass))
}

func accountTarget(account *actor) server.Target {
	return server.Target{Kind: accountKind, Namespace: account.subject.Namespace, Name: account.subject.Name}
}

// ifMissing returns stand-ins for the objects that the input lacks, and that may exist all the same.
func (s *Search) ifMissing(targets ...server.Target) (objects []server.Object) {
	for _, target := range targets {
		if !s.cluster.Has(target) && !s.cluster.HoldsAll(target.Kind.GroupKind()) {
			objects = append(objects, newObject(target))
		}
	}
	return objects
}

// homeOf returns an account and its Namespace, as far as they are missing.
func (s *Search) homeOf(account *actor) []server.Object {
	return s.ifMissing(namespaceTarget(account.subject.Namespace), accountTarget(account))
}
