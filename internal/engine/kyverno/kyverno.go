// Package kyverno gives the verdicts of Kyverno's webhooks. Kyverno's engines cannot be linked, so this package puts
// together the parts that can: its CEL compiler and libraries, autogen, pattern matching and patching.
//
// The files named cel_* are for ValidatingPolicy and MutatingPolicy, and those named rule_* for ClusterPolicy and Policy.
// Those named own* stand for the webhooks that judge the policies themselves.
package kyverno

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"

	"github.com/kubeverdict/kubeverdict/internal/celreads"
	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

const engineName = "Kyverno"

// Engine is Kyverno, for server.Options.
type Engine struct{}

// Describe implements server.Engine.
func (Engine) Describe() server.EngineInfo { return info }

// Reads implements server.Engine. Every policy is subject to Kyverno's ConfigMap.
func (Engine) Reads(configuration server.Object) server.Reads {
	generated := generatedKinds(configuration)
	reads := server.Reads{
		Owners:  review.Mentions(configuration, "managedFields"),
		User:    true, // the ConfigMap may exclude anyone
		Kinds:   append([]schema.GroupKind{configMap.Kind.GroupKind()}, generated...),
		AnyKind: review.Mentions(configuration, "paramKind", "urlPath") || callsResourceLibrary(configuration),
	}
	if len(generated) > 0 && review.Mentions(configuration, "Secret") { // what it generates for a Secret may hold that one's values
		reads.Kinds = append(reads.Kinds, schema.GroupKind{Kind: "Secret"})
	}
	if configuration.GetKind() == ruleExceptionKind.Kind {
		reads.Kinds = append(reads.Kinds, admissionController.Kind.GroupKind())
	}
	return reads
}

// Start implements server.Engine.
func (Engine) Start(cluster *server.Server) server.EnginePlugin {
	review.SilenceLogs()
	return &plugin{cluster: cluster}
}

// plugin is Kyverno in one cluster. It compiles each stored policy when a request first matches it.
type plugin struct {
	cluster *server.Server

	celPolicyOf     review.Memo[server.Object, *celPolicy]
	celExceptionOf  review.Memo[server.Object, *celException]
	rulePolicyOf    review.Memo[server.Object, *rulePolicy]
	ruleExceptionOf review.Memo[server.Object, *ruleException]
	settingsOf      review.Memo[server.Object, *settings]
	flagsOf         review.Memo[server.Object, exceptionFlags]
	latest          review.Latest[*stored]
	latestFlags     review.Latest[exceptionFlags]
	generator       generator
}

// stored holds the cluster's policies and exceptions, by kind, namespace and name.
type stored struct {
	validating, mutating []*celPolicy
	celExceptions        []*celException
	rulePolicies         []*rulePolicy
	ruleExceptions       []*ruleException
	// readsRoles is set if a variable may name the user's roles, which take a while to find.
	readsRoles bool
}

var storedKinds = slices.Concat(validatingKinds, mutatingKinds, rulePolicyKinds, []schema.GroupKind{celExceptionKind, ruleExceptionKind})

func (p *plugin) stored() *stored {
	return p.latest.Get(p.cluster.Stamp(storedKinds...), func() *stored {
		all := &stored{
			validating:     load(p.cluster, &p.celPolicyOf, newValidatingPolicy, validatingKinds...),
			mutating:       load(p.cluster, &p.celPolicyOf, newMutatingPolicy, mutatingKinds...),
			celExceptions:  load(p.cluster, &p.celExceptionOf, newCELException, celExceptionKind),
			rulePolicies:   load(p.cluster, &p.rulePolicyOf, newRulePolicy, rulePolicyKinds...),
			ruleExceptions: load(p.cluster, &p.ruleExceptionOf, newRuleException, ruleExceptionKind),
		}
		all.readsRoles = slices.ContainsFunc(all.rulePolicies, func(p *rulePolicy) bool { return p.readsRoles }) ||
			slices.ContainsFunc(all.ruleExceptions, func(e *ruleException) bool { return e.readsRoles })
		return all
	})
}

func load[T any](cluster *server.Server, memo *review.Memo[server.Object, T], read func(server.Object) T, kinds ...schema.GroupKind) []T {
	var all []T
	for _, kind := range kinds {
		for _, object := range cluster.Objects(kind, "") {
			all = append(all, memo.Get(object, read))
		}
	}
	return all
}

// call is one request to Kyverno's webhooks.
type call struct {
	*review.Request
	*stored
	settings *settings
	// doubt says why Kyverno may never see the request, or is empty.
	doubt string
	roles func() roles
	// sent is the object as the webhook got it, before the webhook's own mutations.
	sent server.Object
	// variables returns those that every rule starts with.
	variables      func() map[string]any
	exceptionFlags func() exceptionFlags
}

// newCall returns nil for a request that Kyverno passes over.
func (p *plugin) newCall(ctx context.Context, stage review.Stage, a admission.Attributes, o admission.ObjectInterfaces) (*call, error) {
	r, err := review.New(ctx, p.cluster, stage, a, o)
	if err != nil {
		return nil, err
	}
	return p.callFor(ctx, r)
}

func (p *plugin) callFor(ctx context.Context, r *review.Request) (*call, error) {
	c := &call{Request: r, stored: p.stored(), settings: p.settings(), roles: rolesOf(r), sent: r.Object, exceptionFlags: p.exceptionFlags}
	c.variables = sync.OnceValue(c.requestVariables)
	why, err := c.settings.whySkipped(ctx, c)
	switch {
	case err != nil:
		return nil, err
	case why != "" && c.settings.assumed:
		c.doubt = "by default Kyverno passes over " + why + ", and its ConfigMap " + configMap.Namespace + "/" + configMap.Name + " is not in the input"
	case why != "":
		if r.Trace.Explains() {
			r.Trace.Add(trace.Step{Stage: string(r.Stage), By: engineName, Message: "does not apply: its ConfigMap passes over " + why})
		}
		return nil, nil
	}
	return c, nil
}

// doubtAbout says why a real cluster may not give a denial, or is nil.
func (c *call) doubtAbout(ctx context.Context, denial trace.PolicyDenial) error {
	if c.doubt != "" {
		return review.Unavailable(c.doubt)
	}
	if slices.ContainsFunc(denial.Basis.Fields, func(field objpath.Path) bool { return len(field) > 0 && field[len(field)-1].Key == "image" }) ||
		slices.ContainsFunc(celreads.Of(denial.Variables, denial.Expressions...).Fields, func(use celreads.Use) bool { return use.Path[len(use.Path)-1] == "image" }) {
		if pinner := c.whoMayPinImages(ctx); pinner != nil {
			return review.Unavailable("it refuses an image to which " + pinner.described.String() + " may first add a digest")
		}
	}
	return nil
}

// Admit calls the webhooks in the order of their names. Only those of ClusterPolicy are reinvoked.
func (p *plugin) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	all := p.stored()
	if a.GetObject() == nil || a.GetOperation() == admission.Connect || len(all.mutating) == 0 && !slices.ContainsFunc(all.rulePolicies, (*rulePolicy).mutates) {
		return nil
	}
	if !a.GetReinvocationContext().IsReinvoke() && len(all.mutating) > 0 {
		c, err := p.newCall(ctx, review.Mutating, a, o)
		if c == nil {
			return err
		}
		if err := c.mutateByCEL(ctx); err != nil {
			return err
		}
	}
	c, err := p.newCall(ctx, review.Mutating, a, o)
	if c == nil {
		return err
	}
	return c.mutateByRules(ctx)
}

// Validate asks every policy, so that the trace has all that deny, and answers as the first webhook that does.
func (p *plugin) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	p.generator.pending.Delete(keyOf(a)) // What an earlier request planned is still there if something later refused it.
	if err := p.validateOwn(ctx, a, o); err != nil {
		return err
	}
	c, err := p.newCall(ctx, review.Validating, a, o)
	if c == nil {
		return err
	}
	if err := cmp.Or(c.validateByRules(ctx), c.validateByCEL(ctx)); err != nil {
		return err
	}
	p.generator.plan(ctx, c)
	c.noteOtherWrites(ctx)
	return nil
}

func (p *plugin) Policies() []*trace.Policy {
	var policies []*trace.Policy
	all := p.stored()
	for _, policy := range slices.Concat(all.mutating, all.validating) {
		if len(policy.variants) > 0 {
			policies = append(policies, policy.described)
		}
	}
	for _, policy := range all.rulePolicies {
		if len(policy.rules) > 0 {
			policies = append(policies, policy.described)
		}
	}
	return policies
}
