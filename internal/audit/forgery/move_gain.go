package forgery

import (
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/authz"
)

// This file holds the moves by which an actor gives itself more rights. Without bind or escalate, the server refuses them all.

var (
	roleKind           = rbacv1.SchemeGroupVersion.WithKind("Role")
	clusterRoleKind    = rbacv1.SchemeGroupVersion.WithKind("ClusterRole")
	roleBindingKind    = rbacv1.SchemeGroupVersion.WithKind("RoleBinding")
	clusterBindingKind = rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding")
	bindRights         = []right{rightOnRole("bind", roleKind.Kind), rightOnRole("bind", clusterRoleKind.Kind)}
	escalateRights     = []right{rightOnRole("escalate", roleKind.Kind), rightOnRole("escalate", clusterRoleKind.Kind)}
)

// rightOnRole returns bind or escalate, for a Role or a ClusterRole.
func rightOnRole(verb, kind string) right {
	if kind == roleKind.Kind {
		return right{verb, rbacv1.GroupName, "roles"}
	}
	return right{verb, rbacv1.GroupName, "clusterroles"}
}

// gain returns the move by which an actor comes to have some rules in a namespace, or for "" everywhere.
func (ms *moves) gain(p *permit, means, namespace string, rules []rbacv1.PolicyRule, does string, e func() edit, refers ...server.Target) *move {
	return &move{
		means: means, to: p.actor.beneficiary().with(ms.bind(authz.Binding{Namespace: namespace, Rules: rules})), requests: 1, lasting: true,
		alike: fmt.Sprint(p.verb, p.target, does),
		steps: func(node string) []step {
			st := ms.stepOf(p, node, e(), does)
			st.refers = refers
			return []step{st}
		},
	}
}

// mostGains bounds the bindings that one identity gives itself. A second may use what the first gave, such as escalate after bind.
const mostGains = 2

// gains returns the moves that give an actor something which it lacks, and which some step could use.
func (ms *moves) gains(a *actor) []*move {
	taker := a.beneficiary()
	if taker.isAdministrator() || len(taker.gains) == mostGains {
		return nil
	}
	return slices.DeleteFunc(append(ms.bindingMoves(a), ms.escalations(a)...), func(m *move) bool {
		gained := m.to.gains[len(taker.gains)]
		isHeld := slices.ContainsFunc(taker.bindings, func(b *binding) bool {
			return b.role == gained.role && (b.Namespace == "" || b.Namespace == gained.Namespace)
		})
		// Gains in two namespaces do nothing together that one of them does not do alone.
		isApart := len(taker.gains) > 0 && gained.Namespace != "" && taker.gains[0].Namespace != "" && gained.Namespace != taker.gains[0].Namespace
		return isHeld || isApart || taker.mayDoAnythingIn(gained.Namespace) || !ms.isUseful(gained)
	})
}

// bindingMoves binds a role to the actor, in a new binding or in one that it may edit.
func (ms *moves) bindingMoves(a *actor) (moves []*move) {
	if !a.hasAny(bindRights...) {
		return nil
	}
	for _, namespace := range append([]string{""}, ms.namespacesToBindIn(a)...) {
		target := server.Target{Kind: roleBindingKind, Namespace: namespace, Name: last}
		if namespace == "" {
			target.Kind = clusterBindingKind
		}
		p := ms.permit(a, target, "", server.Create)
		if p == nil {
			continue
		}
		for _, role := range ms.bindableRoles(a, namespace) {
			ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: role.Kind.Kind, Name: role.Name}
			moves = append(moves, ms.gain(p, "binding "+ref.Kind+" "+ref.Name, namespace, ms.rulesOf(role), "bind "+role.String()+" to "+a.nameOfBeneficiary()+", in "+target.String(), func() edit {
				return edit{after: asObject(target.Kind, &rbacv1.RoleBinding{
					ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: target.Name}, RoleRef: ref, Subjects: []rbacv1.Subject{a.beneficiary().subject},
				})}
			}, role))
		}
	}
	return append(moves, ms.joinings(a)...)
}

// joinings adds the actor to the subjects of a stored binding.
func (ms *moves) joinings(a *actor) (moves []*move) {
	everywhere, namespaces := a.scope(slices.Concat(ms.rightsOn(roleBindingKind, "", editVerbs...), ms.rightsOn(clusterBindingKind, "", editVerbs...))...)
	for _, b := range ms.bindings[1:] {
		if !everywhere && !slices.Contains(namespaces, b.Namespace) {
			continue
		}
		p := ms.permit(a, server.BindingTarget(b.Binding), "", editVerbs...)
		if p == nil || a.may(rightOnRole("bind", b.Role.Kind), b.Namespace, b.Role.Name) == nil || slices.Contains(a.bindings, b) {
			continue
		}
		moves = append(moves, ms.gain(p, "joining a binding of "+b.Role.Kind+" "+b.Role.Name, b.Namespace, b.Rules, "add "+a.nameOfBeneficiary()+" to "+b.String(), func() edit {
			return changed(ms.stored(server.BindingTarget(b.Binding)), func(fields map[string]any) {
				subjects, _ := fields["subjects"].([]any)
				fields["subjects"] = append(subjects, a.beneficiary().subject)
			})
		}))
	}
	return moves
}

// namespacesToBindIn adds to a sample of the namespaces those where an account is worth becoming.
func (ms *moves) namespacesToBindIn(a *actor) []string {
	create := ms.rightsOn(roleBindingKind, "", server.Create)
	namespaces := ms.namespacesWithin(a, create...)
	for _, account := range ms.accountsWithin(a, create...) {
		if namespace := account.subject.Namespace; !slices.Contains(namespaces, namespace) && ms.cluster.Has(server.NamespaceTarget(namespace)) {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces
}

// bindableRoles returns those that an actor may bind in a namespace. cluster-admin makes any other needless.
func (ms *moves) bindableRoles(a *actor, namespace string) (roles []server.Target) {
	ofCluster, ofNamespace := rightOnRole("bind", clusterRoleKind.Kind), rightOnRole("bind", roleKind.Kind)
	if a.may(ofCluster, namespace, "cluster-admin") != nil {
		return []server.Target{{Kind: clusterRoleKind, Name: "cluster-admin"}}
	}
	for _, name := range a.namesFor(ofCluster, namespace) {
		roles = append(roles, server.Target{Kind: clusterRoleKind, Name: name})
	}
	if namespace == "" || !a.hasAny(ofNamespace) {
		return roles
	}
	for _, role := range server.All[*rbacv1.Role](ms.cluster.Server, roleKind) {
		if role.Namespace == namespace && a.may(ofNamespace, namespace, role.Name) != nil {
			roles = append(roles, server.Target{Kind: roleKind, Namespace: namespace, Name: role.Name})
		}
	}
	return roles
}

func (ms *moves) rulesOf(role server.Target) []rbacv1.PolicyRule {
	switch stored := ms.cluster.Stored(role).(type) {
	case *rbacv1.Role:
		return stored.Rules
	case *rbacv1.ClusterRole:
		return stored.Rules
	}
	return nil
}

// escalations widens a role that the actor is bound to, or creates one that such a role names or aggregates.
func (ms *moves) escalations(a *actor) (moves []*move) {
	if !a.hasAny(escalateRights...) {
		return nil
	}
	for _, b := range a.bindings {
		if b.Kind == "" {
			continue
		}
		role, metadata := server.RoleTarget(b.Binding), metav1.ObjectMeta{}
		if whole, ok := ms.cluster.Stored(role).(*rbacv1.ClusterRole); ok && whole.AggregationRule != nil && len(whole.AggregationRule.ClusterRoleSelectors) > 0 {
			role.Name, metadata.Labels = last, whole.AggregationRule.ClusterRoleSelectors[0].MatchLabels
		}
		metadata.Namespace, metadata.Name = role.Namespace, role.Name
		verbs, name := editVerbs, role.Name
		if !ms.cluster.Has(role) {
			verbs, name = []server.Verb{server.Create}, "" // the server asks about a new role with no name
		}
		p := ms.permit(a, role, "", verbs...)
		if p == nil || a.may(rightOnRole("escalate", role.Kind.Kind), role.Namespace, name) == nil {
			continue
		}
		moves = append(moves, ms.gain(p, "escalating a role of their own", b.Namespace, everything, "give every right to "+role.String(), func() edit {
			if p.verb == server.Create {
				return edit{after: asObject(role.Kind, &rbacv1.Role{ObjectMeta: metadata, Rules: everything})}
			}
			return changed(ms.stored(role), func(fields map[string]any) {
				rules, _ := fields["rules"].([]any)
				fields["rules"] = append(rules, everything[0])
			})
		}))
	}
	return moves
}
