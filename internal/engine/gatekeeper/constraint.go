package gatekeeper

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/open-policy-agent/frameworks/constraint/pkg/client/crds"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/target"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/util"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// constraint is one use of a template.
type constraint struct {
	template  *template
	described *trace.Policy
	match     match.Match
	// actions holds what the webhook does about a violation. It is empty if the constraint is neither for it nor for audit.
	actions []util.EnforcementAction
	// loaded returns the object with its defaults, or an Unavailable if Gatekeeper would not load it.
	loaded func() (server.Object, error)
}

type constraintKey struct {
	template *template
	object   server.Object
}

var (
	matchField      = objpath.Of("spec", "match")
	parametersField = objpath.Of("spec", "parameters")
)

// constraints returns the stored ones in the order of Gatekeeper's messages: by kind, then by name.
func (p *plugin) constraints() []*constraint {
	templates := p.templates()
	byKind := maps.Clone(templates.byKind)
	p.orphans.Range(func(kind, orphan any) bool {
		byKind[kind.(string)] = cmp.Or(byKind[kind.(string)], orphan.(*template))
		return true
	})
	var kinds []schema.GroupKind
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		if kind != "" {
			kinds = append(kinds, schema.GroupKind{Group: constraintGroup, Kind: kind})
		}
	}
	return templates.constraints.Get(p.cluster.Stamp(kinds...), func() []*constraint {
		var all []*constraint
		for _, kind := range kinds {
			t := byKind[kind.Kind]
			for _, object := range p.cluster.Objects(kind, "") {
				all = append(all, p.constraintOf.Get(constraintKey{t, object}, func(constraintKey) *constraint { return newConstraint(t, object) }))
			}
		}
		return all
	})
}

func newConstraint(t *template, object server.Object) *constraint {
	c := &constraint{template: t, actions: actionsOf(object, t.generatesPolicy)}
	c.described = review.Describe(object, trace.Condition{Field: parametersField, Expression: "its template finds no violation"})
	written, decodeErr := review.Decode[struct {
		Spec struct {
			Match match.Match `json:"match"`
		} `json:"spec"`
	}](object)
	if decodeErr == nil { // otherwise it matches everything, and cannot be evaluated
		c.match = written.Spec.Match
	}
	c.loaded = sync.OnceValues(func() (server.Object, error) {
		defaulted, err := t.load(object)
		if err := cmp.Or(err, decodeErr); err != nil {
			return nil, review.Unavailable(fmt.Sprintf("Gatekeeper would not load it: %v", err))
		}
		return defaulted, nil
	})
	return c
}

// actionsOf counts those of the ValidatingAdmissionPolicy that Gatekeeper generates, if it does, since the verdict is the same.
func actionsOf(object server.Object, generatesPolicy bool) []util.EnforcementAction {
	action, err := util.GetEnforcementAction(object.Object)
	switch {
	case err != nil:
		return []util.EnforcementAction{util.Deny} // it will not load, and must not pass in silence
	case action != util.Scoped:
		return []util.EnforcementAction{action}
	}
	scoped, _ := util.ScopedActionForEP(util.WebhookEnforcementPoint, object) // none, if they are malformed
	if generatesPolicy {
		forPolicy, _ := util.ScopedActionForEP(util.VAPEnforcementPoint, object)
		scoped = append(scoped, forPolicy...)
	}
	if forAudit, _ := util.ScopedActionForEP(util.AuditEnforcementPoint, object); len(scoped) == 0 && len(forAudit) > 0 {
		return []util.EnforcementAction{util.Dryrun} // it is in audit mode all the same
	}
	var actions []util.EnforcementAction
	for _, name := range slices.Compact(slices.Sorted(slices.Values(scoped))) {
		actions = append(actions, util.EnforcementAction(name))
	}
	return actions
}

// load gives a constraint its template's defaults, and makes the checks that Gatekeeper makes of it.
func (t *template) load(object server.Object) (server.Object, error) {
	made, err := t.schema()
	if err != nil {
		return nil, err
	}
	structural, err := structuralschema.NewStructural(made.Spec.Validation.OpenAPIV3Schema)
	if err != nil {
		return nil, err
	}
	object = object.DeepCopy()
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, structural)
	defaulting.Default(object.Object, structural)
	if err := new(target.K8sValidationTarget).ValidateConstraint(object); err != nil {
		return nil, err
	}
	return object, crds.ValidateCR(object, made)
}

// matches reports whether the constraint selects the object, or on an update the old one.
func (c *constraint) matches(s *subject) (bool, error) {
	if len(c.actions) == 0 || !c.template.isFor(s.GetOperation()) {
		return false, nil
	}
	return s.matches(&c.match)
}

// evaluate returns an error if it cannot tell.
func (c *constraint) evaluate(ctx context.Context, s *subject) (review.Verdict, error) {
	return review.Within(ctx, &c.template.limiter, func(ctx context.Context) (review.Verdict, error) {
		code, err := c.template.program()
		if err != nil {
			return review.Verdict{}, err
		}
		object, err := c.loaded()
		if err != nil {
			return review.Verdict{}, err
		}
		return code.evaluate(ctx, s, object)
	})
}

// denial says what it may rest on. The constraint must have been evaluated.
func (c *constraint) denial(s *subject, message string) trace.PolicyDenial {
	denial, words := trace.PolicyDenial{Engine: engineName, Policy: c.described.Name, Message: message}, review.Vocabulary{}
	switch code, _ := c.template.program(); code := code.(type) {
	case *celProgram:
		code.spec.NoteIn(&denial)
	case *regoProgram:
		object, _ := c.loaded()
		parameters, _ := parametersField.Get(object.Object)
		words = maps.Clone(code.words)
		words.AddJSON(parameters)
	}
	denial.Basis = words.Basis(s.Subject(), c.match.NamespaceSelector)
	if s.source != original && len(denial.Basis.Fields)+len(denial.Expressions) > 0 {
		denial.Basis.Fields = []objpath.Path{objpath.Of("spec")} // the paths are the generated object's
	}
	return denial
}
