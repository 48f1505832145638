// Package gatekeeper gives the verdicts of OPA Gatekeeper's webhooks. Matching, mutation, expansion and the
// constraints' CRDs are Gatekeeper's own code, and Rego is OPA's; what its controllers would load is read from the store.
package gatekeeper

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

const (
	engineName      = "Gatekeeper"
	constraintGroup = "constraints.gatekeeper.sh"
	mutationGroup   = "mutations.gatekeeper.sh"
)

var (
	templateKind       = schema.GroupKind{Group: "templates.gatekeeper.sh", Kind: "ConstraintTemplate"}
	configKind         = schema.GroupKind{Group: "config.gatekeeper.sh", Kind: "Config"}
	syncSetKind        = schema.GroupKind{Group: "syncset.gatekeeper.sh", Kind: "SyncSet"}
	expansionKind      = schema.GroupKind{Group: "expansion.gatekeeper.sh", Kind: "ExpansionTemplate"}
	assignKind         = schema.GroupKind{Group: mutationGroup, Kind: "Assign"}
	assignMetadataKind = schema.GroupKind{Group: mutationGroup, Kind: "AssignMetadata"}
	assignImageKind    = schema.GroupKind{Group: mutationGroup, Kind: "AssignImage"}
	modifySetKind      = schema.GroupKind{Group: mutationGroup, Kind: "ModifySet"}

	mutatorKinds = []schema.GroupKind{assignKind, assignImageKind, assignMetadataKind, modifySetKind}
)

var info = server.EngineInfo{
	Name: engineName,
	Kinds: []server.EngineKind{
		{GroupVersionKind: templateKind.WithVersion("v1"), Resource: "constrainttemplates", Role: server.RoleTemplate},
		{GroupVersionKind: configKind.WithVersion("v1alpha1"), Resource: "configs", Namespaced: true, Role: server.RoleTemplate},
		{GroupVersionKind: syncSetKind.WithVersion("v1alpha1"), Resource: "syncsets", Role: server.RoleTemplate},
		{GroupVersionKind: expansionKind.WithVersion("v1beta1"), Resource: "expansiontemplate", Role: server.RoleTemplate},
		{GroupVersionKind: assignKind.WithVersion("v1"), Resource: "assign", Role: server.RolePolicy},
		{GroupVersionKind: assignMetadataKind.WithVersion("v1"), Resource: "assignmetadata", Role: server.RolePolicy},
		{GroupVersionKind: assignImageKind.WithVersion("v1alpha1"), Resource: "assignimage", Role: server.RolePolicy},
		{GroupVersionKind: modifySetKind.WithVersion("v1"), Resource: "modifyset", Role: server.RolePolicy},
		{GroupVersionKind: schema.GroupVersionKind{Group: constraintGroup, Version: "v1beta1"}, Role: server.RolePolicy},
	},
	Webhooks: []string{validatingConfiguration, mutatingConfiguration},
}

// Engine is Gatekeeper, for server.Options.
type Engine struct{}

// Describe implements server.Engine.
func (Engine) Describe() server.EngineInfo { return info }

// Reads implements server.Engine. Only templates hold code, and the settings say which kinds that code is given.
func (Engine) Reads(configuration server.Object) server.Reads {
	if configuration.GroupVersionKind().GroupKind() != templateKind {
		var s settings
		s.add(configuration)
		return server.Reads{Kinds: groupKinds(s.synced)}
	}
	return server.Reads{
		Owners:  review.Mentions(configuration, "managedFields"),
		User:    review.Mentions(configuration, "userInfo"),
		AnyKind: review.Mentions(configuration, inventoryRoot),
	}
}

// Start implements server.Engine.
func (Engine) Start(cluster *server.Server) server.EnginePlugin {
	review.SilenceLogs()
	return &plugin{cluster: cluster}
}

// plugin is Gatekeeper in one cluster. It compiles each stored object when a request first needs it.
type plugin struct {
	cluster *server.Server

	templateOf   review.Memo[server.Object, *template]
	constraintOf review.Memo[constraintKey, *constraint]
	mutatorOf    review.Memo[server.Object, *mutator]
	// orphans holds, by kind, a stand-in for each template that constraints name and the state lacks.
	orphans sync.Map

	latestTemplates review.Latest[*templateSet]
	latestSettings  review.Latest[*settings]
	latestMutators  review.Latest[*mutators]
	scopeOf         review.Memo[server.Object, *scope]
}

func (p *plugin) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	all := p.mutators()
	// The webhook's reinvocation policy is Never.
	if len(all.list) == 0 || a.GetObject() == nil || a.GetReinvocationContext().IsReinvoke() || isOwn(a) {
		return nil
	}
	r, err := review.New(ctx, p.cluster, review.Mutating, a, o)
	if err != nil {
		return err
	}
	if sees, err := p.sees(ctx, r); !sees {
		return err
	}
	return all.mutate(ctx, r)
}

func (p *plugin) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	r, err := review.New(ctx, p.cluster, review.Validating, a, o)
	if err != nil {
		return err
	}
	noteIgnoreLabel(r)
	if err := p.validateOwn(ctx, r); err != nil {
		return err
	}
	constraints := p.constraints()
	if len(constraints) == 0 {
		return nil
	}
	if sees, err := p.sees(ctx, r); !sees {
		return err
	}
	return p.enforce(ctx, r, constraints)
}

func (p *plugin) Policies() []*trace.Policy {
	var policies []*trace.Policy
	for _, mutator := range p.mutators().list {
		policies = append(policies, mutator.described)
	}
	for _, constraint := range p.constraints() {
		policies = append(policies, constraint.described)
	}
	return policies
}
