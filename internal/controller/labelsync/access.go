package labelsync

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/component-helpers/auth/rbac/validation"
	psa "k8s.io/pod-security-admission/api"
)

// State is what the syncer reads besides the Namespace. Aggregated roles must have their rules.
type State struct {
	Accounts            []*corev1.ServiceAccount
	Roles               []*rbacv1.Role
	ClusterRoles        []*rbacv1.ClusterRole
	RoleBindings        []*rbacv1.RoleBinding
	ClusterRoleBindings []*rbacv1.ClusterRoleBinding
	Constraints         []*securityv1.SecurityContextConstraints
	// Namespaces show the mode, where none is given.
	Namespaces []*corev1.Namespace
}

// Ref names an object of the state.
type Ref struct{ Kind, Namespace, Name string }

func (r Ref) String() string {
	return r.Kind + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/")
}

// ConstraintKind is the Kind of a Ref to an SCC.
const ConstraintKind = "SecurityContextConstraints"

type constraint struct {
	*securityv1.SecurityContextConstraints
	rating
}

// usable is what a role lets its subjects use.
type usable struct {
	constraints []*constraint
	// unseen names the role, or an SCC of it, if that is not in the state.
	unseen string
}

// grant lets accounts use SCCs. With no binding, it comes from an SCC's own users or groups.
type grant struct {
	usable
	// account is empty for every account of the namespace.
	account       string
	binding, role Ref
}

// index holds grants by namespace, so that a Namespace costs only what concerns it.
type index struct {
	accounts map[string][]string
	grants   map[string][]grant
	// everywhere holds the grants to all accounts, and covered what those give already.
	everywhere []grant
	covered    map[*constraint]bool
}

func newIndex(state State) *index {
	x := &index{accounts: map[string][]string{}, grants: map[string][]grant{}, covered: map[*constraint]bool{}}
	for _, account := range state.Accounts {
		x.accounts[account.Namespace] = append(x.accounts[account.Namespace], account.Name)
	}
	for _, names := range x.accounts {
		slices.Sort(names)
	}

	constraints := make([]*constraint, len(state.Constraints))
	for i, scc := range state.Constraints {
		constraints[i] = &constraint{scc, rate(scc)}
		own := grant{usable: usable{constraints: constraints[i : i+1]}}
		for _, name := range scc.Users {
			if namespace, account, err := serviceaccount.SplitUsername(name); err == nil {
				x.add(own, "", rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: account})
			}
		}
		for _, group := range scc.Groups {
			x.add(own, "", rbacv1.Subject{Kind: rbacv1.GroupKind, Name: group})
		}
	}

	roles := map[Ref]usable{}
	for _, role := range state.ClusterRoles {
		roles[Ref{"ClusterRole", "", role.Name}] = usableBy(role.Rules, constraints)
	}
	for _, role := range state.Roles {
		roles[Ref{"Role", role.Namespace, role.Name}] = usableBy(role.Rules, constraints)
	}
	bind := func(binding Ref, to rbacv1.RoleRef, subjects []rbacv1.Subject) {
		role := Ref{Kind: to.Kind, Name: to.Name}
		if to.Kind == "Role" {
			role.Namespace = binding.Namespace
		}
		given, exists := roles[role]
		if !exists {
			given.unseen = role.String()
		}
		for _, subject := range subjects {
			x.add(grant{usable: given, binding: binding, role: role}, binding.Namespace, subject)
		}
	}
	for _, binding := range state.ClusterRoleBindings {
		bind(Ref{"ClusterRoleBinding", "", binding.Name}, binding.RoleRef, binding.Subjects)
	}
	for _, binding := range state.RoleBindings {
		bind(Ref{"RoleBinding", binding.Namespace, binding.Name}, binding.RoleRef, binding.Subjects)
	}
	return x
}

func usableBy(rules []rbacv1.PolicyRule, constraints []*constraint) (given usable) {
	allows := func(rule rbacv1.PolicyRule, names ...string) bool {
		covers, _ := validation.Covers([]rbacv1.PolicyRule{rule}, []rbacv1.PolicyRule{{
			Verbs: []string{"use"}, APIGroups: []string{securityv1.GroupName}, Resources: []string{"securitycontextconstraints"}, ResourceNames: names,
		}})
		return covers
	}
	for _, rule := range rules {
		if !slices.Contains(rule.Verbs, "use") && !slices.Contains(rule.Verbs, rbacv1.VerbAll) || !allows(rule, rule.ResourceNames...) {
			continue
		}
		if len(rule.ResourceNames) == 0 {
			return usable{constraints, "any other SCC"}
		}
		for _, name := range rule.ResourceNames {
			if i := slices.IndexFunc(constraints, func(c *constraint) bool { return c.Name == name }); i >= 0 {
				given.constraints = append(given.constraints, constraints[i])
			} else {
				given.unseen = "SCC " + name
			}
		}
	}
	return given
}

// add files a grant under its subject's namespace. A RoleBinding's scope is
// its own namespace. The syncer ignores User subjects, though RBAC does not.
func (x *index) add(g grant, scope string, subject rbacv1.Subject) {
	if len(g.constraints) == 0 && g.unseen == "" {
		return
	}
	var namespace string
	switch own, ofNamespace := strings.CutPrefix(subject.Name, serviceaccount.ServiceAccountGroupPrefix); {
	case subject.Kind == rbacv1.ServiceAccountKind && subject.Name != "":
		namespace, g.account = cmp.Or(subject.Namespace, scope), subject.Name
	case subject.Kind != rbacv1.GroupKind:
		return
	case ofNamespace:
		namespace = own
	case subject.Name != user.AllAuthenticated && subject.Name != serviceaccount.AllServiceAccountsGroup:
		return
	case scope != "":
		namespace = scope
	default:
		x.addEverywhere(g)
		return
	}
	if scope == "" || scope == namespace {
		x.grants[namespace] = append(x.grants[namespace], g)
	}
}

func (x *index) addEverywhere(g grant) {
	news := g.unseen != "" && !x.covered[nil]
	x.covered[nil] = x.covered[nil] || news
	for _, c := range g.constraints {
		news, x.covered[c] = news || !x.covered[c], true
	}
	if news {
		x.everywhere = append(x.everywhere, g)
	}
}

// Chain is how a Namespace comes by its level.
type Chain struct {
	Account, Binding, Role, Constraint Ref
	// Field says what in the SCC sets the level; empty for restricted.
	Field string
}

func (c Chain) String() string {
	through := ", which names it or its group"
	if c.Binding.Name != "" {
		through = fmt.Sprintf(" through %s and %s", c.Binding, c.Role)
	}
	return fmt.Sprintf("%s may use SCC %s%s; %s", c.Account, c.Constraint.Name, through, cmp.Or(c.Field, "no SCC that it may use is looser"))
}

// loosest returns the rating of the loosest SCC that an account of the
// namespace may use; the level is empty if there is none.
func (x *index) loosest(namespace, uidRange string) (found rating, chain Chain, unseen string) {
	accounts := x.accounts[namespace]
	for _, g := range slices.Concat(x.grants[namespace], x.everywhere) {
		account := cmp.Or(g.account, accounts[0])
		if _, exists := slices.BinarySearch(accounts, account); !exists {
			if len(g.constraints) > 0 {
				unseen = cmp.Or(unseen, Ref{"ServiceAccount", namespace, account}.String())
			}
			continue
		}
		unseen = cmp.Or(unseen, g.unseen)
		for _, c := range g.constraints {
			switch r := c.within(uidRange); {
			case r.err != nil:
				found.err = cmp.Or(found.err, fmt.Errorf("SCC %s has no level: %w", c.Name, r.err))
			case found.level == "" || psa.CompareLevels(r.level, found.level) < 0:
				found.level = r.level
				chain = Chain{Ref{"ServiceAccount", namespace, account}, g.binding, g.role, Ref{ConstraintKind, "", c.Name}, r.field}
			}
		}
	}
	return found, chain, unseen
}

// LooseRoles returns the roles that let their subjects use an SCC that is looser than restricted.
func (state State) LooseRoles() []Ref {
	var loose []*constraint
	for _, scc := range state.Constraints {
		if r := rate(scc); r.level != psa.LevelRestricted {
			loose = append(loose, &constraint{scc, r})
		}
	}
	var roles []Ref
	add := func(role Ref, rules []rbacv1.PolicyRule) {
		if len(usableBy(rules, loose).constraints) > 0 {
			roles = append(roles, role)
		}
	}
	for _, role := range state.ClusterRoles {
		add(Ref{"ClusterRole", "", role.Name}, role.Rules)
	}
	for _, role := range state.Roles {
		add(Ref{"Role", role.Namespace, role.Name}, role.Rules)
	}
	return roles
}
