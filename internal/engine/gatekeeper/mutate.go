package gatekeeper

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/google/uuid"
	expansionapi "github.com/open-policy-agent/gatekeeper/v3/apis/expansion/unversioned"
	mutationapi "github.com/open-policy-agent/gatekeeper/v3/apis/mutations/unversioned"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/expansion"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	mutatorsof "github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/mutators"
	mutationtypes "github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/types"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/admit"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// mutator is an Assign, an AssignMetadata, an AssignImage or a ModifySet.
type mutator struct {
	described *trace.Policy
	// compiled is nil if Gatekeeper would not load it.
	compiled mutationtypes.Mutator
	// unavailable says why it is not run, or is empty.
	unavailable string
}

// mutators is all that changes objects before constraints see them.
type mutators struct {
	list      []*mutator
	system    *mutation.System
	expansion *expansion.System
}

func (p *plugin) mutators() *mutators {
	return p.latestMutators.Get(p.cluster.Stamp(append(slices.Clip(mutatorKinds), expansionKind)...), func() *mutators {
		// The UUID is only for error messages, which must be the same in every run.
		all := &mutators{system: mutation.NewSystem(mutation.SystemOpts{NewUUID: func() uuid.UUID { return uuid.Nil }})}
		for _, kind := range mutatorKinds {
			for _, object := range p.cluster.Objects(kind, "") {
				m := p.mutatorOf.Get(object, newMutator)
				all.list = append(all.list, m)
				if m.unavailable == "" {
					_ = all.system.Upsert(m.compiled) // the system keeps mutators that conflict, and runs none of them
				}
			}
		}
		all.expansion = expansion.NewSystem(all.system)
		for _, object := range p.cluster.Objects(expansionKind, "") {
			if t, err := review.Decode[expansionapi.ExpansionTemplate](object); err == nil {
				_ = all.expansion.UpsertTemplate(t) // Gatekeeper too goes on without one that is invalid
			}
		}
		return all
	})
}

var externalDataField = parametersField.Key("assign").Key("externalData")

func newMutator(object server.Object) *mutator {
	m := &mutator{described: review.Describe(object)}
	compiled, err := compileMutator(object)
	if err != nil {
		m.unavailable = fmt.Sprintf("Gatekeeper would not load it: %v", err)
		return m
	}
	m.compiled = compiled
	if _, external := externalDataField.Get(object.Object); external {
		m.unavailable = "it asks an external data provider"
	}
	return m
}

func compileMutator(object server.Object) (mutationtypes.Mutator, error) {
	switch object.GroupVersionKind().GroupKind() {
	case assignKind:
		return compileAs(object, func(a *mutationapi.Assign) (mutationtypes.Mutator, error) {
			setSourceDefaults(&a.Spec.Parameters.Assign)
			return mutatorsof.MutatorForAssign(a)
		})
	case assignMetadataKind:
		return compileAs(object, func(a *mutationapi.AssignMetadata) (mutationtypes.Mutator, error) {
			setSourceDefaults(&a.Spec.Parameters.Assign)
			return mutatorsof.MutatorForAssignMetadata(a)
		})
	case assignImageKind:
		return compileAs(object, mutatorsof.MutatorForAssignImage)
	}
	return compileAs(object, func(m *mutationapi.ModifySet) (mutationtypes.Mutator, error) {
		m.Spec.Parameters.Operation = cmp.Or(m.Spec.Parameters.Operation, mutationapi.MergeOp)
		return mutatorsof.MutatorForModifySet(m)
	})
}

func compileAs[T any, M mutationtypes.Mutator](object server.Object, compile func(*T) (M, error)) (mutationtypes.Mutator, error) {
	typed, err := review.Decode[T](object)
	if err != nil {
		return nil, err
	}
	return compile(typed)
}

// setSourceDefaults does what Gatekeeper's CRDs would.
func setSourceDefaults(field *mutationapi.AssignField) {
	if external := field.ExternalData; external != nil {
		external.DataSource = cmp.Or(external.DataSource, mutationtypes.DataSourceValueAtLocation)
		external.FailurePolicy = cmp.Or(external.FailurePolicy, mutationtypes.FailurePolicyFail)
	}
}

// mutable wraps an object for Gatekeeper's mutation and expansion. Mutation changes the object itself.
func mutable(r *review.Request, object server.Object) *mutationtypes.Mutable {
	m := &mutationtypes.Mutable{
		Object: object, Namespace: r.Namespace, Username: r.GetUserInfo().GetName(), Source: original, Operation: admissionv1.Operation(r.GetOperation()),
	}
	if match.IsNamespace(object) {
		m.Namespace, _ = review.Decode[corev1.Namespace](object) // it came from this type
	}
	return m
}

// mutate is the mutating webhook's answer.
func (all *mutators) mutate(ctx context.Context, r *review.Request) error {
	for _, m := range all.list {
		m.observe(r, all.system)
	}
	object := r.Object.DeepCopy()
	mutated, err := all.system.Mutate(ctx, mutable(r, object))
	if err != nil {
		return review.Refusal(mutatingWebhook, http.StatusInternalServerError, "", err.Error())
	}
	if !mutated {
		return nil
	}
	return admit.Mutate(r.Attributes, r.Interfaces, object)
}

// observe tells the trace of a mutator that matches. The system that runs them all does not say which did what.
func (m *mutator) observe(r *review.Request, system *mutation.System) {
	if m.unavailable == "" && r.Trace.Level == trace.Verdict {
		return
	}
	if m.compiled != nil {
		if matches, _ := m.compiled.Matches(mutable(r, r.Object)); !matches {
			return
		}
	}
	r.Reached(m.described)
	switch {
	case m.unavailable != "":
		r.Trace.MightMutate(m.described, m.unavailable)
	case !r.Trace.Explains():
	case len(system.GetConflicts(m.compiled.ID())) > 0:
		r.Explain(m.described, objpath.Of("spec", "location"), "is not run, since another mutator takes its location to be of another type")
	default:
		alone := r.Object.DeepCopy()
		if _, err := m.compiled.Mutate(mutable(r, alone)); err == nil {
			r.ExplainChange(m.described, objpath.Of("spec", "location"), r.Object, alone, false)
		}
	}
}
