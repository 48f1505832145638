// Package accessdiff says who gains and loses what between two states of a cluster.
// It compares what subjects may do, so that moving rules between roles shows nothing.
package accessdiff

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/grant"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/authz"
)

var clusterRoleKind = rbacv1.SchemeGroupVersion.WithKind("ClusterRole")

// Access is a cluster's RBAC at one moment. Later writes to the cluster do not change it.
type Access struct {
	held         map[finding.Subject][]*authz.Binding
	clusterRoles []*rbacv1.ClusterRole
	// unseen holds the bindings whose role is not stored, and may exist all the same.
	unseen map[*authz.Binding]bool
}

// Capture reads a cluster's bindings, with the rules of their roles after aggregation.
func Capture(cluster *server.Server) Access {
	access := Access{
		held: map[finding.Subject][]*authz.Binding{}, unseen: map[*authz.Binding]bool{},
		clusterRoles: server.All[*rbacv1.ClusterRole](cluster, clusterRoleKind),
	}
	for _, binding := range cluster.Authorizer().Bindings("") {
		if role := server.RoleTarget(binding); len(binding.Rules) == 0 && !cluster.Has(role) && !cluster.HoldsAll(role.Kind.GroupKind()) {
			access.unseen[binding] = true
		}
		for _, subject := range binding.Subjects {
			access.held[subjectOf(subject)] = append(access.held[subjectOf(subject)], binding)
		}
	}
	return access
}

// subjectOf gives an account one name, whichever way a binding writes it.
func subjectOf(subject rbacv1.Subject) finding.Subject {
	if namespace, name, err := serviceaccount.SplitUsername(grant.NameOf(subject)); err == nil && subject.Kind != rbacv1.GroupKind {
		return finding.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}
	}
	return finding.Subject{Kind: subject.Kind, Name: subject.Name}
}

// groupsOf returns the groups that every user of a subject is in.
func groupsOf(subject finding.Subject) []string {
	switch {
	case isAnonymous(subject):
		return []string{user.AllUnauthenticated}
	case subject.Kind == rbacv1.ServiceAccountKind:
		return append(serviceaccount.MakeGroupNames(subject.Namespace), user.AllAuthenticated)
	case subject.Kind == rbacv1.GroupKind && strings.HasPrefix(subject.Name, serviceaccount.ServiceAccountGroupPrefix):
		return []string{serviceaccount.AllServiceAccountsGroup, user.AllAuthenticated}
	}
	return []string{user.AllAuthenticated}
}

func isAnonymous(subject finding.Subject) bool {
	return subject == finding.Subject{Kind: rbacv1.UserKind, Name: user.Anonymous} ||
		subject == finding.Subject{Kind: rbacv1.GroupKind, Name: user.AllUnauthenticated}
}

// effective returns the bindings of a subject and of its groups.
func (a Access) effective(subject finding.Subject) []*authz.Binding {
	bindings := slices.Clone(a.held[subject])
	for _, group := range groupsOf(subject) {
		bindings = append(bindings, a.held[finding.Subject{Kind: rbacv1.GroupKind, Name: group}]...)
	}
	return bindings
}

// Entry is the change in one subject's access. Its JSON form is part of the interface.
type Entry struct {
	Subject finding.Subject `json:"subject"`
	Gained  []Permission    `json:"gained"`
	Lost    []Permission    `json:"lost"`
}

// Diff is what Compare found.
type Diff struct {
	// Entries is sorted by subject, and never nil.
	Entries []Entry

	before, after Access
}

// Compare returns an entry for each subject whose access differs. What a whole group gains is told of the group alone.
func Compare(before, after Access) Diff {
	diff := Diff{Entries: []Entry{}, before: before, after: after}
	subjects := slices.Concat(slices.Collect(maps.Keys(before.held)), slices.Collect(maps.Keys(after.held)))
	slices.SortFunc(subjects, func(a, b finding.Subject) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, subject := range slices.Compact(subjects) {
		entry := Entry{subject, after.beyond(before, subject), before.beyond(after, subject)}
		if len(entry.Gained)+len(entry.Lost) > 0 {
			diff.Entries = append(diff.Entries, entry)
		}
	}
	return diff
}

// beyond returns what a subject's own bindings allow here, and nothing allows it in the other state.
func (a Access) beyond(other Access, subject finding.Subject) []Permission {
	theirs := other.effective(subject)
	var atoms []atom
	for _, binding := range a.held[subject] {
		covering := slices.DeleteFunc(slices.Clone(theirs), func(b *authz.Binding) bool { return b.Namespace != "" && b.Namespace != binding.Namespace })
		switch {
		case slices.ContainsFunc(covering, func(b *authz.Binding) bool {
			return b.Role == binding.Role && reflect.DeepEqual(b.Rules, binding.Rules)
		}):
		case a.unseen[binding]:
			atoms = append(atoms, atom{scope: scope{Namespace: binding.Namespace, Role: server.RoleTarget(binding).String()}, through: binding})
		default:
			atoms = append(atoms, slices.DeleteFunc(atomsOf(binding), func(each atom) bool { return slices.ContainsFunc(covering, each.isAllowedBy) })...)
		}
	}
	return permissionsOf(atoms)
}
