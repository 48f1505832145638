package grant

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// This file finds the rights that a policy has to be told of.
//
// RBAC only adds. A role that gives no more than the pair's own therefore changes no answer of the authorizer,
// and nothing that admission can ask shows whether it is bound. So the policy names the holders of such roles.

// Binding is a RoleBinding or a ClusterRoleBinding, with the rules of its role.
type Binding struct {
	Kind, Namespace, Name string
	Role                  rbacv1.RoleRef
	Subjects              []rbacv1.Subject
	Rules                 []rbacv1.PolicyRule
}

// ExemptionsAnnotation holds a policy's Exemptions, as JSON.
const ExemptionsAnnotation = "kubeverdict/exemptions"

// Exemption is a write that a binding gives, which a policy leaves alone.
type Exemption struct {
	// Binding is its kind and name. Namespace is empty for a ClusterRoleBinding.
	Binding   string           `json:"binding"`
	Namespace string           `json:"namespace,omitempty"`
	Subjects  []rbacv1.Subject `json:"subjects"`
	Verbs     []string         `json:"verbs"`
	// Names is empty for every object.
	Names []string `json:"names,omitempty"`

	// sign asks the authorizer for another right of the same role, so that the exemption ends when the binding does.
	sign string
}

func (b Binding) gives(verb, group, resource string, names ...string) bool {
	covers, _ := validation.Covers(b.Rules, []rbacv1.PolicyRule{{Verbs: []string{verb}, APIGroups: []string{group}, Resources: []string{resource}, ResourceNames: names}})
	return covers
}

// exemptionsFrom returns what the bindings give on a target, to those whom its writes may be for too.
func exemptionsFrom(bindings []Binding, writes []Write) (found []Exemption) {
	target := writes[0].Target
	var verbs []string
	for _, w := range writes {
		verbs = distinct(append(verbs, w.Verbs...))
	}
	isEverywhere := func(w Write) bool { return len(w.Rule.Namespaces) == 0 }
	for _, b := range bindings {
		if len(ConfinedBy(b.Rules)) > 0 || b.Namespace == "" && !slices.ContainsFunc(writes, isEverywhere) { // The policy notices a wider binding.
			continue
		}
		subjects := slices.DeleteFunc(slices.Clone(b.Subjects), func(subject rbacv1.Subject) bool {
			return !slices.ContainsFunc(writes, func(w Write) bool {
				return (b.Namespace == "" || w.Rule.HoldsIn(b.Namespace)) &&
					slices.ContainsFunc(w.Grant.Spec.Subjects, func(ours rbacv1.Subject) bool { return mayOverlap(subject, ours) })
			})
		})
		first := len(found)
		for _, verb := range verbs {
			names, unnoticed := b.unnoticed(target, verb, verbs)
			if !unnoticed || len(subjects) == 0 {
				continue
			}
			if last := len(found) - 1; last >= first && slices.Equal(found[last].Names, names) {
				found[last].Verbs = append(found[last].Verbs, verb)
			} else {
				found = append(found, Exemption{b.Kind + " " + b.Name, b.Namespace, subjects, []string{verb}, names, b.sign(target)})
			}
		}
	}
	return found
}

// unnoticed returns the objects, or none for all, on which the binding gives a verb with nothing beside it that the policy asks about.
func (b Binding) unnoticed(t Target, verb string, granted []string) (names []string, found bool) {
	on := func(name ...string) bool {
		gives := func(verb, resource string) bool { return b.gives(verb, t.Group, resource, name...) }
		twin, hasTwin := twins[verb]
		return gives(verb, t.InRules()) && !gives("*", t.InRules()) && !gives(verb, t.InRules()+"/"+Unconfined) &&
			(!hasTwin || slices.Contains(granted, twin) || !gives(twin, t.InRules()))
	}
	if on() {
		return nil, true
	}
	for _, rule := range b.Rules {
		names = append(names, rule.ResourceNames...)
	}
	names = slices.DeleteFunc(distinct(names), func(name string) bool { return !on(name) })
	return names, len(names) > 0
}

// sign returns the check of a right that the binding gives beside its writes on a target; "" if it gives none.
func (b Binding) sign(t Target) string {
	for _, rule := range b.Rules {
		for _, right := range validation.BreakdownRule(rule) {
			if len(right.Resources) == 0 || len(right.ResourceNames) > 0 {
				continue
			}
			if other := targetOf(right.APIGroups[0], right.Resources[0]); other != t || !t.connects() && !slices.Contains(writeVerbs, right.Verbs[0]) {
				return fmt.Sprintf("authorizer.group(%q).resource(%q).subresource(%q).namespace(%q).check(%q).allowed()",
					other.Group, other.Resource, other.Subresource, b.Namespace, right.Verbs[0])
			}
		}
	}
	return ""
}

// NameOf returns the user or group name that a subject matches.
func NameOf(subject rbacv1.Subject) string {
	if subject.Kind == rbacv1.ServiceAccountKind {
		return serviceaccount.MakeUsername(subject.Namespace, subject.Name)
	}
	return subject.Name
}

// mayOverlap reports whether one user may be both subjects. Only the names that begin with system: tell who is in a group.
func mayOverlap(a, b rbacv1.Subject) bool {
	mayHold := func(group, other rbacv1.Subject) bool {
		name := NameOf(other)
		switch members := strings.Replace(group.Name, "system:serviceaccounts", "system:serviceaccount", 1) + ":"; {
		case group.Kind != rbacv1.GroupKind:
			return false
		case group.Name == user.NodesGroup:
			return strings.HasPrefix(name, "system:node:")
		case strings.HasPrefix(group.Name, serviceaccount.AllServiceAccountsGroup):
			return strings.HasPrefix(name, members) || strings.HasPrefix(name, group.Name+":")
		}
		return strings.HasPrefix(group.Name, user.AllAuthenticated) || !strings.HasPrefix(group.Name, "system:") && !strings.HasPrefix(name, "system:")
	}
	return isSame(a, b) || mayHold(a, b) || mayHold(b, a)
}

func isSame(a, b rbacv1.Subject) bool {
	return NameOf(a) == NameOf(b) && (a.Kind == rbacv1.GroupKind) == (b.Kind == rbacv1.GroupKind)
}

// cel is true for a request that the exemption covers.
func (e Exemption) cel() string {
	terms := []string{
		"(" + celHolds(e.Subjects, &Rule{Namespaces: strings.Fields(e.Namespace)}) + ")",
		"[variables.verb, variables.twin].exists(verb, verb in " + CELList(e.Verbs) + ")",
	}
	if len(e.Names) > 0 {
		terms = append(terms, `request.?name.orValue("") in `+CELList(e.Names))
	}
	if e.sign != "" {
		terms = append(terms, e.sign)
	}
	return strings.Join(terms, " &&\n")
}

// Lapsed returns the exemptions in a policy's annotation that the bindings no longer give in full.
func Lapsed(annotation string, t Target, bindings []Binding) []Exemption {
	var exemptions []Exemption
	_ = json.Unmarshal([]byte(annotation), &exemptions) // A policy that has none has no annotation.
	return slices.DeleteFunc(exemptions, func(e Exemption) bool {
		return !slices.ContainsFunc(e.Subjects, func(subject rbacv1.Subject) bool {
			return !slices.ContainsFunc(bindings, func(b Binding) bool {
				return (b.Namespace == "" || b.Namespace == e.Namespace) &&
					slices.ContainsFunc(b.Subjects, func(other rbacv1.Subject) bool { return isSame(subject, other) }) && len(ConfinedBy(b.Rules)) == 0 &&
					!slices.ContainsFunc(e.Verbs, func(verb string) bool { return !b.gives(verb, t.Group, t.InRules(), e.Names...) })
			})
		})
	})
}

func (e Exemption) String() string {
	text := fmt.Sprintf("the right to %s that %s gives", strings.Join(e.Verbs, " and "), e.Binding)
	if e.Namespace != "" {
		text += " in " + e.Namespace
	}
	return text
}
