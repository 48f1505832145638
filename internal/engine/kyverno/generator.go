package kyverno

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// backgroundController is who creates generated objects. Kyverno admits a policy only if that account has the rights for it.
var backgroundController = server.Identity{
	Name:   serviceaccount.MakeUsername("kyverno", "kyverno-background-controller"),
	Groups: append(serviceaccount.MakeGroupNames("kyverno"), user.SystemPrivilegedGroup),
}

// maxGenerations ends a chain of generated objects that each trigger a rule, which may otherwise have no end.
const maxGenerations = 3

// generator is Kyverno's background controller. As there, admission decides what to generate, and that is made once the trigger is stored.
type generator struct {
	// pending holds the []order for each trigger that has been admitted, by its objectKey.
	pending sync.Map
	// generations holds, by the objectKey of each object that is being made, how many generated objects have led to it.
	generations sync.Map
}

type objectKey struct {
	resource        schema.GroupResource
	namespace, name string
}

func keyOf(a admission.Attributes) objectKey {
	key := objectKey{a.GetResource().GroupResource(), a.GetNamespace(), a.GetName()}
	if key.resource == corev1.Resource("namespaces") {
		key.namespace = ""
	}
	return key
}

// order is one object to generate.
type order struct {
	object     server.Object
	replaces   bool
	generation int
}

// plan notes what an admitted request makes Kyverno generate.
func (g *generator) plan(ctx context.Context, c *call) {
	key := keyOf(c.Attributes)
	stored, _ := g.generations.Load(key)
	generation, isGenerated := stored.(int)
	if generation >= maxGenerations || c.GetOperation() == admission.Connect {
		return
	}
	orders := c.orders(ctx, generation+1, func(_ *rulePolicy, r *rule) bool {
		return (!isGenerated || !orTrue(r.SkipBackgroundRequests)) && (c.Object != nil || r.isTriggeredByDeletes())
	})
	if len(orders) > 0 && !c.IsDryRun() && !c.Trace.Discard {
		g.pending.Store(key, orders)
	}
}

// orders runs some of the generating rules.
func (c *call) orders(ctx context.Context, generation int, counts func(*rulePolicy, *rule) bool) (orders []order) {
	for _, p := range c.rulePolicies {
		for _, r := range p.rules {
			if r.Generate == nil || !counts(p, r) || !p.takes(ctx, c.Request) || !c.isMatchedBy(p, r) {
				continue
			}
			result := c.runRule(ctx, p, r, (*ruleRun).generate)
			if result.status != skipped && c.doubt != "" {
				result = ruleResult{undecided: review.Unavailable(c.doubt)}
			}
			if doubt := cmp.Or(result.undecided, result.lookups.doubt()); doubt != nil {
				c.Trace.Assume(fmt.Sprintf("no verdict depends on what %s generates, which is not known (%v)", p.described, doubt))
				continue
			}
			switch result.status {
			case skipped:
				c.observeRule(p, r, result, true)
				continue
			case inError:
				c.Explain(p.described, r.field, "rule "+r.Name+" generates nothing: "+result.message)
			}
			for _, object := range result.objects {
				c.Explain(p.described, r.field, "rule "+r.Name+" generates "+server.TargetOf(object).String())
				orders = append(orders, order{object, r.Generate.Synchronize, generation})
			}
			if p.spec.ApplyRules == "One" {
				break
			}
		}
	}
	return orders
}

// Written implements server.Generator.
func (p *plugin) Written(resource schema.GroupResource, namespace, name string) {
	if orders, isTrigger := p.generator.pending.LoadAndDelete(objectKey{resource, namespace, name}); isTrigger {
		p.carryOut(orders.([]order))
		return
	}
	switch {
	case resource.Group == ruleGroup:
		for _, policy := range p.stored().rulePolicies {
			if policy.described.Namespace == namespace && policy.described.Name == name && policy.generatesForExisting() {
				p.generateForAll(policy)
			}
		}
	case resource == corev1.Resource("namespaces") && slices.ContainsFunc(p.stored().rulePolicies, (*rulePolicy).generatesForExisting):
		p.generateForLoaded(name)
	}
}

func (p *rulePolicy) generatesForExisting() bool {
	return slices.ContainsFunc(p.rules, p.isForExisting)
}

func (p *rulePolicy) isForExisting(r *rule) bool {
	return r.Generate != nil && *cmp.Or(r.Generate.Existing, &p.spec.GenerateExisting)
}

// generateForAll lets a policy that has just been written meet the objects that were there before it.
func (p *plugin) generateForAll(policy *rulePolicy) {
	var selectors []string
	for _, r := range policy.rules {
		if policy.isForExisting(r) {
			selectors = append(selectors, r.Match.kinds()...)
		}
	}
	seen := map[schema.GroupKind]bool{}
	for _, resource := range p.cluster.Resources() {
		kind := resource.Kind
		if seen[kind.GroupKind()] || !slices.ContainsFunc(selectors, func(selector string) bool { return selectsKind(selector, kind, "") }) {
			continue
		}
		seen[kind.GroupKind()] = true
		for _, object := range p.cluster.Objects(kind.GroupKind(), policy.described.Namespace) {
			p.carryOut(p.ordersForExisting(resource, object, func(of *rulePolicy, r *rule) bool { return of == policy && of.isForExisting(r) }))
		}
	}
}

// generateForLoaded gives a Namespace of the state the built-in objects that policies have surely made in it,
// unless the state has every object of that kind. Custom kinds may not be served yet.
func (p *plugin) generateForLoaded(name string) {
	kind := corev1.SchemeGroupVersion.WithKind("Namespace")
	resource, _ := p.cluster.Resolve(kind)
	namespace := p.cluster.Object(kind.GroupKind(), "", name)
	if namespace == nil {
		return
	}
	// One with no label but its name may be a stand-in, so nothing is made that depends on more of it.
	isBare := len(namespace.GetLabels()) <= 1 && len(namespace.GetAnnotations()) == 0
	orders := p.ordersForExisting(resource, namespace, func(policy *rulePolicy, r *rule) bool {
		return policy.isForExisting(r) && (!isBare || !r.mayReadMetadata())
	})
	p.carryOut(slices.DeleteFunc(orders, func(o order) bool {
		target := server.TargetOf(o.object)
		return target.Namespace != name || !server.IsBuiltinGroup(target.Kind.Group) || p.cluster.HoldsAll(target.Kind.GroupKind()) || p.cluster.Has(target)
	}))
}

func (r *ruleText) mayReadMetadata() bool {
	written, _ := recast[any]([]any{r.Context, r.Preconditions}) // they were decoded from JSON
	return review.Contains(written, "labels", "annotations") || slices.ContainsFunc(slices.Concat(r.Match.filters(), r.Exclude.filters()),
		func(f Filter) bool { return f.Resources.Selector != nil || f.Resources.Annotations != nil })
}

// ordersForExisting runs some rules as if nobody had created an object just now.
func (p *plugin) ordersForExisting(resource server.Resource, object server.Object, counts func(*rulePolicy, *rule) bool) []order {
	ctx := trace.With(context.Background(), &trace.Trace{})
	attributes := admission.NewAttributesRecord(object, nil, resource.Kind, object.GetNamespace(), object.GetName(),
		resource.GroupVersionResource, "", admission.Create, nil, false, &user.DefaultInfo{})
	c, _ := p.callFor(ctx, &review.Request{ // an error is one of a selector, which then selects nothing
		Attributes: attributes, Interfaces: admission.NewObjectInterfacesFromScheme(runtime.NewScheme()), Cluster: p.cluster, Trace: trace.From(ctx),
		Kind: resource.Kind, Resource: resource.GroupVersionResource, Object: object, Namespace: p.cluster.Namespace(object.GetNamespace()),
	})
	if c == nil {
		return nil
	}
	return c.orders(ctx, 1, counts)
}

// carryOut sends the objects as any others are sent. One that is refused does not exist, here as on a cluster.
func (p *plugin) carryOut(orders []order) {
	for _, o := range orders {
		target := server.TargetOf(o.object)
		resource, served := p.cluster.Resolve(target.Kind)
		exists := served && p.cluster.Has(target)
		if !served || exists && !o.replaces {
			continue
		}
		request := server.Request{User: backgroundController, Verb: server.Create, Target: target, FieldManager: "background-controller", FieldValidation: "Ignore"}
		request.Body, _ = o.object.MarshalJSON() // it came from JSON
		if exists {
			request.Verb = server.Update
			request.Body = server.WithCurrentVersion(p.cluster.Do, request)
		}
		key := objectKey{resource.GroupResource(), target.Namespace, target.Name}
		p.generator.generations.Store(key, o.generation)
		p.cluster.Do(request)
		p.generator.generations.Delete(key)
	}
}

// noteOtherWrites names the policies that an admitted request sets to work on other objects, and that we do not run.
func (c *call) noteOtherWrites(ctx context.Context) {
	note := func(policy *trace.Policy) {
		c.Trace.Assume(fmt.Sprintf("no verdict depends on what %s does to other objects", policy))
	}
	for _, p := range c.rulePolicies {
		if slices.ContainsFunc(p.spec.Rules, func(r ruleText) bool { return r.Mutate != nil && !r.mutates() && r.matches(c.candidate()) }) && p.takes(ctx, c.Request) {
			note(p.described)
		}
	}
	for _, kind := range generatingKinds {
		for _, policy := range c.Cluster.Objects(kind, "") {
			written, _ := objpath.Of("spec", "matchConstraints").Get(policy.Object)
			resources, _ := recast[v1.MatchResources](written) // One that does not fit its schema may be for anything.
			if matched, _ := c.Match(resources); matched != nil && slices.Contains([]string{"", c.GetNamespace()}, policy.GetNamespace()) {
				note(review.Describe(policy))
			}
		}
	}
}
