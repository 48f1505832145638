package gatekeeper

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	mutationtypes "github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/types"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/util"
	"github.com/open-policy-agent/opa/v1/ast"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/warning"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

const (
	original  = mutationtypes.SourceTypeOriginal
	generated = mutationtypes.SourceTypeGenerated
)

// subject is what constraints review: the request's object, or one that an ExpansionTemplate makes of it.
type subject struct {
	*review.Request
	source mutationtypes.SourceType
	// prefix goes before each message about a generated object.
	prefix string
	// action replaces those of the constraints, if it is set.
	action util.EnforcementAction
	// regoValue returns input.review, which every template shares.
	regoValue func() ast.Value
}

func newSubject(r *review.Request, source mutationtypes.SourceType) *subject {
	return &subject{Request: r, source: source, regoValue: sync.OnceValue(func() ast.Value {
		fields := r.Fields()
		fields["object"] = review.Value(r.Subject())
		if r.IsNamespace() {
			delete(fields, "namespace")
		}
		fields["namespaceObject"] = review.NamespaceValue(r.Namespace)
		return ast.MustInterfaceToValue(fields)
	})}
}

func (s *subject) matches(criteria *match.Match) (bool, error) {
	for _, object := range []server.Object{s.Object, s.Old} {
		if object == nil {
			continue
		}
		if matches, err := match.Matches(criteria, &match.Matchable{Object: object, Namespace: s.Namespace, Source: s.source}); matches || err != nil {
			return matches, err
		}
	}
	return false, nil
}

// subjects returns the request's object, and then all that ExpansionTemplates make of it.
func (p *plugin) subjects(r *review.Request) ([]*subject, error) {
	subjects := []*subject{newSubject(r, original)}
	resultants, err := p.mutators().expansion.Expand(mutable(r, r.Subject()))
	if err != nil {
		return nil, fmt.Errorf("unable to expand object: %w", err)
	}
	for _, resultant := range resultants {
		object, implied := resultant.Obj, *r
		implied.Kind, implied.Resource, implied.Object, implied.Old = object.GroupVersionKind(), schema.GroupVersionResource{}, object, nil
		if r.GetOperation() == admission.Delete {
			implied.Object, implied.Old = nil, object
		}
		implied.Attributes = admission.NewAttributesRecord(nil, nil, implied.Kind, object.GetNamespace(), object.GetName(),
			implied.Resource, "", r.GetOperation(), nil, false, &user.DefaultInfo{})
		s := newSubject(&implied, generated)
		s.prefix, s.action = "[Implied by "+resultant.TemplateName+"] ", util.EnforcementAction(resultant.EnforcementAction)
		subjects = append(subjects, s)
	}
	return subjects, nil
}

// enforce is the validating webhook's answer.
func (p *plugin) enforce(ctx context.Context, r *review.Request, constraints []*constraint) error {
	subjects, err := p.subjects(r)
	if err != nil {
		return review.Refusal(validatingWebhook, http.StatusInternalServerError, "", err.Error())
	}
	var denials []string
	for _, s := range subjects {
		for _, c := range constraints {
			denials = append(denials, c.enforce(ctx, s)...)
		}
	}
	if len(denials) == 0 {
		return nil
	}
	return review.Refusal(validatingWebhook, http.StatusForbidden, metav1.StatusReasonForbidden, strings.Join(denials, "\n"))
}

// enforce sends the constraint's warnings, and returns its denials.
func (c *constraint) enforce(ctx context.Context, s *subject) (denials []string) {
	actions := c.actions
	if s.action != "" {
		actions = []util.EnforcementAction{s.action}
	}
	if s.Cluster.EnforcesAudited() && !slices.Contains(actions, util.Deny) {
		actions = []util.EnforcementAction{util.Deny}
	}
	denies := slices.Contains(actions, util.Deny)
	matches, err := c.matches(s)
	if err == nil && !matches {
		c.explainNoMatch(s)
		return nil
	}
	s.Reached(c.described)
	var verdict review.Verdict
	if err == nil {
		verdict, err = c.evaluate(ctx, s)
	}
	if err != nil {
		s.CannotEvaluate(c.described, denies, err)
		return nil
	}
	c.observe(s, verdict, actions)
	for _, violation := range verdict.Violations {
		message := fmt.Sprintf("[%s] %s%s", c.described.Name, s.prefix, violation)
		if slices.Contains(actions, util.Warn) {
			warning.AddWarning(ctx, "", message)
		}
		denial := c.denial(s, message)
		if denies {
			denials = append(denials, message)
			s.Denied(denial)
		} else {
			s.WouldDeny(c.described, denial)
		}
	}
	return denials
}

func (c *constraint) observe(s *subject, verdict review.Verdict, actions []util.EnforcementAction) {
	if len(verdict.Violations) == 0 {
		s.Observed(c.described, 0, review.Holds)
		s.Explain(c.described, nil, s.prefix+"finds no violation")
		return
	}
	s.Observed(c.described, 0, review.Fails)
	var details []string
	if s.ShowsValues() {
		details = slices.Concat(verdict.Violations, verdict.Details)
	}
	names := make([]string, len(actions))
	for i, action := range actions {
		names[i] = string(action)
	}
	s.Explain(c.described, nil, s.prefix+"is violated; its action is "+strings.Join(names, " and "), details...)
}

// explainNoMatch speaks only of the constraints that are for the object's kind, since a cluster has dozens of others.
func (c *constraint) explainNoMatch(s *subject) {
	if !s.Trace.Explains() {
		return
	}
	if forKind, _ := s.matches(&match.Match{Kinds: c.match.Kinds}); !forKind {
		return
	}
	m := c.match
	for _, part := range []struct {
		field    string
		criteria match.Match
	}{
		{"scope", match.Match{Scope: m.Scope}},
		{"namespaces", match.Match{Namespaces: m.Namespaces}},
		{"excludedNamespaces", match.Match{ExcludedNamespaces: m.ExcludedNamespaces}},
		{"labelSelector", match.Match{LabelSelector: m.LabelSelector}},
		{"namespaceSelector", match.Match{NamespaceSelector: m.NamespaceSelector}},
		{"name", match.Match{Name: m.Name}},
		{"source", match.Match{Source: m.Source}},
	} {
		if matches, _ := s.matches(&part.criteria); !matches {
			s.Explain(c.described, matchField.Key(part.field), s.prefix+"does not apply: match."+part.field+" leaves the object out")
			return
		}
	}
	s.Explain(c.described, nil, s.prefix+"does not apply: the webhook does not enforce it on this operation")
}
