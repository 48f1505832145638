package authz

import (
	"cmp"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Aggregate returns, by role name, the rules that the aggregation controller
// would settle on, for each role whose present rules differ from them.
func Aggregate(roles []*rbacv1.ClusterRole) map[string][]rbacv1.PolicyRule {
	roles = slices.SortedFunc(slices.Values(roles), func(a, b *rbacv1.ClusterRole) int { return cmp.Compare(a.Name, b.Name) })
	changed := map[string][]rbacv1.PolicyRule{}
	rulesOf := func(role *rbacv1.ClusterRole) []rbacv1.PolicyRule {
		if rules, ok := changed[role.Name]; ok {
			return rules
		}
		return role.Rules
	}
	// Aggregates nest, so repeat until nothing moves. Roles that select each
	// other can reorder their rules for ever, hence the bound.
	for range roles {
		settled := true
		for _, role := range roles {
			if role.AggregationRule == nil {
				continue
			}
			if rules := collect(role, roles, rulesOf); !slices.EqualFunc(rules, rulesOf(role), sameRule) {
				changed[role.Name], settled = rules, false
			}
		}
		if settled {
			break
		}
	}
	return changed
}

func collect(into *rbacv1.ClusterRole, roles []*rbacv1.ClusterRole, rulesOf func(*rbacv1.ClusterRole) []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	parts, err := PartsOf(into, roles)
	if err != nil {
		return rulesOf(into) // the controller gives up on this role
	}
	var rules []rbacv1.PolicyRule
	for _, role := range parts {
		for _, rule := range rulesOf(role) {
			if !slices.ContainsFunc(rules, func(other rbacv1.PolicyRule) bool { return sameRule(rule, other) }) {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// PartsOf returns the roles that one aggregates. The error is for a selector that does not parse.
func PartsOf(whole *rbacv1.ClusterRole, roles []*rbacv1.ClusterRole) (parts []*rbacv1.ClusterRole, err error) {
	if whole.AggregationRule == nil {
		return nil, nil
	}
	for _, term := range whole.AggregationRule.ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&term)
		if err != nil {
			return nil, err
		}
		for _, role := range roles {
			if role.Name != whole.Name && selector.Matches(labels.Set(role.Labels)) {
				parts = append(parts, role)
			}
		}
	}
	return parts, nil
}

func sameRule(a, b rbacv1.PolicyRule) bool {
	return slices.Equal(a.Resources, b.Resources) && slices.Equal(a.Verbs, b.Verbs) && slices.Equal(a.APIGroups, b.APIGroups) &&
		slices.Equal(a.ResourceNames, b.ResourceNames) && slices.Equal(a.NonResourceURLs, b.NonResourceURLs)
}
