package access

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/grant"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/secret"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Selectors narrow a list, watch or deletecollection.
type Selectors struct {
	FieldSelector string `json:"fieldSelector,omitempty"`
	LabelSelector string `json:"labelSelector,omitempty"`
}

// Decision is the answer of can-i.
type Decision struct {
	input.Header `json:",inline"`
	Allowed      bool `json:"allowed"`
	// Reason names the binding, grant or relationship that decides.
	Reason string `json:"reason"`
	// Alternatives holds, for a no, the selectors that would make it a yes.
	Alternatives []Alternative `json:"alternatives"`
	Notes        []string      `json:"notes,omitempty"`
}

// Alternative is a narrower request that is allowed.
type Alternative struct {
	Selectors `json:",inline"`
	Reason    string `json:"reason"`
}

// YieldTo gives a decision that was made with stand-ins for Secrets' values the answer of the true one.
func (d *Decision) YieldTo(actual *Decision, _ error) {
	if actual != nil && actual.Allowed != d.Allowed {
		d.Allowed, d.Reason, d.Alternatives = actual.Allowed, secret.Withheld, []Alternative{}
	}
}

// CanI decides a question.
func CanI(cluster *cluster.Cluster, q Question) (*Decision, error) {
	a, notes, err := q.attributes(cluster)
	if err != nil {
		return nil, err
	}
	d := &Decision{Header: input.Header{APIVersion: input.OwnVersion, Kind: "AccessDecision"}, Alternatives: []Alternative{}, Notes: notes}
	if d.Allowed, d.Reason = cluster.Authorizer().Explain(a); d.Allowed {
		d.Notes = append(d.Notes, confinementNotes(cluster, a, a.User)...)
	}
	if d.Allowed || !slices.Contains(grant.SelectorVerbs, a.Verb) {
		return d, nil
	}
	for _, selectors := range candidates(cluster, a) {
		narrowed := q
		narrowed.FieldSelector, narrowed.LabelSelector = selectors.FieldSelector, selectors.LabelSelector
		// Offer only what has been tried.
		if a, _, err := narrowed.attributes(cluster); err == nil {
			if allowed, why := cluster.Authorizer().Explain(a); allowed && !slices.Contains(d.Alternatives, Alternative{selectors, why}) {
				d.Alternatives = append(d.Alternatives, Alternative{selectors, why})
			}
		}
	}
	return d, nil
}

// candidates returns the selectors that might open something to the request's user.
func candidates(cluster *cluster.Cluster, a authorizer.AttributesRecord) []Selectors {
	var found []Selectors
	for g, rule := range cluster.Grants.RulesFor(a) {
		if field, label, ok := rule.Selectors(a.User); ok && g.AppliesTo(a.User) {
			found = append(found, Selectors{field, label})
		}
	}
	if node, ok := strings.CutPrefix(a.User.GetName(), "system:node:"); ok {
		found = append(found, Selectors{FieldSelector: "spec.nodeName=" + node}, Selectors{FieldSelector: "metadata.name=" + node})
	}
	for _, rule := range cluster.Authorizer().RulesOf(a.User, a.Namespace) {
		for _, name := range rule.ResourceNames {
			if a.Name == "" && slices.Contains(rule.Resources, a.Resource) {
				found = append(found, Selectors{FieldSelector: "metadata.name=" + name})
			}
		}
	}
	return found
}

// Holders is the answer of who-can.
type Holders struct {
	input.Header `json:",inline"`
	Subjects     []Holder `json:"subjects"`
	Notes        []string `json:"notes,omitempty"`
}

// Holder is one subject, and one way in which it has the access.
type Holder struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Through   string `json:"through"`
	// Only is set for a subject that may not make the request as it was asked, but may with these selectors.
	Only *Selectors `json:"only,omitempty"`
	// ByName says that Only is about the name of the one object asked for, and is not something to send.
	ByName bool `json:"byName,omitempty"`
}

// WhoCan lists the subjects that may make a request. The question's user is ignored.
func WhoCan(cluster *cluster.Cluster, q Question) (*Holders, error) {
	a, notes, err := q.attributes(cluster)
	if err != nil {
		return nil, err
	}
	h := &Holders{Header: input.Header{APIVersion: input.OwnVersion, Kind: "AccessHolders"}, Notes: append(notes, confinementNotes(cluster, a, nil)...)}
	byName := !slices.Contains(grant.SelectorVerbs, a.Verb)
	add := func(subject rbacv1.Subject, through string, only *Selectors) {
		h.Subjects = append(h.Subjects, Holder{subject.Kind, subject.Namespace, subject.Name, through, only, byName && only != nil})
	}
	for _, holder := range cluster.Authorizer().Holders(a) {
		add(holder.Subject, holder.Through, nil)
	}
	for g, rule := range cluster.Grants.RulesFor(a) {
		if !rule.Decides(a.Verb) {
			if note := g.WhyUndecided(a.Verb); !slices.Contains(h.Notes, note) {
				h.Notes = append(h.Notes, note)
			}
			continue
		}
		for _, subject := range g.Spec.Subjects {
			a.User = member(subject)
			switch _, _, known := rule.Selectors(a.User); {
			case rule.Covers(grant.RequestOf(a)):
				add(subject, "SelectorGrant "+g.Name, nil)
			case !byName || a.Name == "" || !known: // otherwise the rule is surely for another name
				add(subject, "SelectorGrant "+g.Name, &Selectors{rule.FieldSelector, rule.LabelSelector})
			}
		}
	}
	slices.SortStableFunc(h.Subjects, func(a, b Holder) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return h, nil
}

// member returns what can be said of every user that a subject names. Of a group's members, that is nothing.
func member(subject rbacv1.Subject) user.Info {
	if subject.Kind == rbacv1.GroupKind {
		return &user.DefaultInfo{}
	}
	return server.Identity{Name: grant.NameOf(subject)}.Info()
}

// Rules is the answer of can-i --list.
type Rules struct {
	input.Header `json:",inline"`
	Rules        []Rule `json:"rules"`
}

// Rule is something that a user may do.
type Rule struct {
	rbacv1.PolicyRule `json:",inline"`
	Selectors         `json:",inline"`
	Through           string `json:"through"`
}

// List returns what the question's user may do in its namespace.
func List(cluster *cluster.Cluster, q Question) *Rules {
	who, list := q.User.Info(), &Rules{Header: input.Header{APIVersion: input.OwnVersion, Kind: "AccessRules"}, Rules: []Rule{}}
	for _, held := range cluster.Authorizer().RulesOf(who, q.namespace()) {
		list.Rules = append(list.Rules, Rule{PolicyRule: held.PolicyRule, Through: held.Through})
	}
	for _, g := range cluster.Grants {
		for _, rule := range g.Spec.Rules {
			verbs := slices.DeleteFunc(slices.Clone(rule.Verbs), func(verb string) bool { return !rule.Decides(verb) })
			if field, label, ok := rule.Selectors(who); ok && len(verbs) > 0 && g.AppliesTo(who) && rule.HoldsIn(q.namespace()) {
				granted := rbacv1.PolicyRule{Verbs: verbs, APIGroups: rule.APIGroups, Resources: rule.Resources}
				list.Rules = append(list.Rules, Rule{granted, Selectors{field, label}, "SelectorGrant " + g.Name})
			}
		}
	}
	return list
}
