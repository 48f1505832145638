package gatekeeper

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	expansionapi "github.com/open-policy-agent/gatekeeper/v3/apis/expansion/unversioned"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/expansion"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/util"
	"k8s.io/apiserver/pkg/admission"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// This file holds what Gatekeeper's webhook requires of Gatekeeper's own objects.

const maxNameLength = 63

// isOwn reports whether a request is about an object that configures Gatekeeper. No mutator applies to those.
func isOwn(a admission.Attributes) bool {
	group := a.GetKind().Group
	return group != syncSetKind.Group && slices.ContainsFunc(info.Kinds, func(kind server.EngineKind) bool { return kind.Group == group })
}

func (p *plugin) validateOwn(ctx context.Context, r *review.Request) error {
	if !isOwn(r) || r.Object == nil || r.GetSubresource() != "" {
		return nil
	}
	code, err := int32(http.StatusUnprocessableEntity), error(nil)
	switch kind := r.Kind.GroupKind(); {
	case len(r.GetName()) > maxNameLength:
		code, err = http.StatusInternalServerError, fmt.Errorf("resource cannot have metadata.name larger than 63 char; length: %d", len(r.GetName()))
	case kind == templateKind:
		_, err = p.newTemplate(r.Object).schema()
	case kind.Group == constraintGroup:
		code, err = p.validateConstraint(ctx, r)
	case kind == configKind && r.GetName() != configName:
		err = errors.New("config resource must have name 'config'")
	case kind == expansionKind:
		var t *expansionapi.ExpansionTemplate
		if t, err = review.Decode[expansionapi.ExpansionTemplate](r.Object); err == nil {
			err = expansion.ValidateTemplate(t)
		}
	case slices.Contains(mutatorKinds, kind):
		_, err = compileMutator(r.Object)
	}
	if err != nil {
		return review.Refusal(validatingWebhook, code, "", err.Error())
	}
	return nil
}

// validateConstraint also compiles the template. Gatekeeper stores one that does not compile, and says so only in its status.
func (p *plugin) validateConstraint(ctx context.Context, r *review.Request) (code int32, err error) {
	t := p.templates().byKind[r.Kind.Kind]
	if t == nil {
		t = missingTemplate(r.Kind.Kind)
	}
	_, unavailable := review.Within(ctx, &t.limiter, func(context.Context) (program, error) { return t.program() })
	if unavailable != nil {
		r.Trace.CannotEvaluate(review.Describe(r.Object), unavailable.Error())
	} else if _, err := t.load(r.Object); err != nil {
		return http.StatusUnprocessableEntity, err
	}
	if action := objpath.Of("spec", "enforcementAction").Text(r.Object.Object); action != "" {
		return http.StatusInternalServerError, util.ValidateEnforcementAction(util.EnforcementAction(action), r.Object.Object)
	}
	return 0, nil
}
