package grant

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/kubeverdict/kubeverdict/selector"
)

// Grants is an authorizer that allows or has no opinion. It never denies.
type Grants []*Grant

// Request is what a grant is asked about.
type Request struct {
	authorizer.Attributes
	// selectors gives their canonical forms, which are worked out once, and only if some rule applies.
	selectors func() (byField, byLabel selector.Selector)
}

// NewRequest goes by the given requirements, not by those of the attributes. One that is not understood narrows nothing.
func NewRequest(a authorizer.Attributes, fields, labels []selector.Requirement) Request {
	if a.GetNamespace() != "" && a.GetResource() != "namespaces" {
		fields = append(slices.Clip(fields), selector.Requirement{Key: "metadata.namespace", Operator: selector.In, Values: []string{a.GetNamespace()}})
	}
	return Request{a, sync.OnceValues(func() (byField, byLabel selector.Selector) {
		byField, _ = selector.Fields(fields...)
		byLabel, _ = selector.Labels(labels...)
		return byField, byLabel
	})}
}

// RequestOf takes the selectors from the attributes. What their errors leave out narrows nothing, which is safe.
func RequestOf(a authorizer.Attributes) Request {
	byField, _ := a.GetFieldSelector()
	byLabel, _ := a.GetLabelSelector()
	return NewRequest(a, selector.FromFields(byField), selector.FromLabels(byLabel))
}

// Authorize allows a request that some rule covers.
func (grants Grants) Authorize(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	if why := grants.WhyAllowed(RequestOf(a)); why != "" {
		return authorizer.DecisionAllow, why, nil
	}
	return authorizer.DecisionNoOpinion, "", nil
}

// WhyAllowed names the first grant that covers a request; "" if none does.
func (grants Grants) WhyAllowed(request Request) string {
	who := request.GetUser()
	for g, rule := range grants.RulesFor(request) {
		if g.AppliesTo(who) && rule.Covers(request) {
			return fmt.Sprintf("allowed by SelectorGrant %q", g.Name)
		}
	}
	return ""
}

// RulesFor yields the rules for a request's verb, resource and namespace, whoever asks and with whatever selectors.
func (grants Grants) RulesFor(a authorizer.Attributes) iter.Seq2[*Grant, *Rule] {
	return func(yield func(*Grant, *Rule) bool) {
		if !a.IsResourceRequest() || a.GetSubresource() != "" {
			return
		}
		verb, group, resource, namespace := a.GetVerb(), a.GetAPIGroup(), a.GetResource(), a.GetNamespace()
		for _, g := range grants {
			for i := range g.Spec.Rules {
				rule := &g.Spec.Rules[i]
				if slices.Contains(rule.Verbs, verb) && has(rule.APIGroups, group) && has(rule.Resources, resource) && rule.HoldsIn(namespace) && !yield(g, rule) {
					return
				}
			}
		}
	}
}

func has(list []string, value string) bool {
	return slices.Contains(list, value) || slices.Contains(list, "*")
}

// HoldsIn reports whether the rule is for a namespace, or for "", all at once.
func (r *Rule) HoldsIn(namespace string) bool {
	return len(r.Namespaces) == 0 || namespace != "" && slices.Contains(r.Namespaces, namespace)
}

// AppliesTo reports whether a user is among the grant's subjects.
func (g *Grant) AppliesTo(who user.Info) bool {
	return who != nil && slices.ContainsFunc(g.Spec.Subjects, func(subject rbacv1.Subject) bool {
		switch subject.Kind {
		case rbacv1.GroupKind:
			return slices.Contains(who.GetGroups(), subject.Name)
		case rbacv1.ServiceAccountKind:
			return serviceaccount.MatchesUsername(subject.Namespace, subject.Name, who.GetName())
		}
		return who.GetName() == subject.Name
	})
}

// Covers reports whether the request can only select objects that the rule selects for its user.
func (r *Rule) Covers(a Request) bool {
	grantedFields, fieldsComplete := r.fields.fill(a.GetUser())
	grantedLabels, labelsComplete := r.labels.fill(a.GetUser())
	byField, fieldErr := selector.Fields(grantedFields...)
	byLabel, labelErr := selector.Labels(grantedLabels...)
	if !fieldsComplete || !labelsComplete || fieldErr != nil || labelErr != nil {
		return false
	}
	askedFields, askedLabels := a.selectors()
	return byField.Covers(askedFields) && byLabel.Covers(askedLabels)
}

// Selectors returns the rule's selectors as a user would pass them to kubectl; ok is false if the user lacks a variable.
func (r *Rule) Selectors(who user.Info) (field, label string, ok bool) {
	ok = true
	fill := func(text string, escape func(string) string) string {
		return written.ReplaceAllStringFunc(text, func(match string) string {
			value := variable(match[len("$("):len(match)-1], who)
			ok = ok && value != ""
			return escape(value)
		})
	}
	field = fill(r.FieldSelector, fields.EscapeValue)
	label = fill(r.LabelSelector, func(value string) string { return value })
	return field, label, ok
}
