package forgery

import (
	"encoding/json"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/engine"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/authz"
	"github.com/kubeverdict/kubeverdict/internal/testfile"
)

// relayNeeds is what a witness holds for a controller's sake.
type relayNeeds struct {
	// controller is its name in a test.
	controller string
	// reads reports whether it reads a stored object.
	reads func(server.Target) bool
	// objects holds more that it reads, which stand in for any of the input.
	objects []server.Object
	// users holds those whose bindings it needs.
	users []string
	// roles holds those that it needs though nobody may be bound to them.
	roles []server.Target
	// readsBindings is set if it goes by all the bindings around the victim, and readsOwners if by the victim's managedFields.
	readsBindings, readsOwners bool
}

// Witness returns a test that makes a forgery's requests, with the part of the cluster that their answers rest on.
func (s *Search) Witness(f *Forgery) *testfile.File {
	p, needs := f.proof, relayNeeds{reads: func(server.Target) bool { return false }}
	test := &testfile.File{
		Header:      input.Header{APIVersion: input.OwnVersion, Kind: testfile.Kind},
		Description: p.steps[0].request.User.Info().GetName() + " can " + f.Deed, Platform: string(engine.PlatformOf(s.cluster.Engines())), Cluster: []json.RawMessage{},
	}
	if p.relay != nil {
		needs = p.relay.needs(p.victim)
		test.Controllers = []string{needs.controller}
	}
	for _, object := range s.witnessObjects(p, needs) {
		test.Cluster = append(test.Cluster, mustMarshal(object))
	}
	for _, st := range p.steps {
		test.Steps = append(test.Steps, testStep(st.does, st.request))
	}
	if !p.editsTruster {
		outcome := testStep("the label is forged", server.Request{Verb: server.Get, Target: p.victim.Target})
		outcome.Expect.Object = mustMarshal(map[string]any{"metadata": map[string]any{"labels": map[string]*string{p.label.Key: p.value}}})
		test.Steps = append(test.Steps, outcome)
	}
	return test
}

func mustMarshal(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // it came from JSON, or from an API type
	}
	return data
}

func testStep(name string, request server.Request) testfile.Step {
	st := testfile.Step{
		Name: name, As: request.User.Name, Groups: request.User.Groups, Extra: request.User.Extra,
		Verb: string(request.Verb), Subresource: request.Subresource, FieldSelector: request.FieldSelector, Object: request.Body,
		Target: &testfile.Target{APIVersion: request.Kind.GroupVersion().String(), Kind: request.Kind.Kind, Namespace: request.Namespace, Name: request.Name},
		Expect: testfile.Expect{Allowed: new(true)},
	}
	if request.Verb == server.Patch {
		st.Object, st.Patch = nil, request.Body
	}
	if request.Kind == reviewKind {
		st.Expect.Object = json.RawMessage(`{"status": {"allowed": true}}`)
	}
	return st
}

func (w *world) witnessObjects(p *proof, needs relayNeeds) (objects []server.Object) {
	standIns := slices.Clone(needs.objects)
	for _, st := range p.steps {
		standIns = append(standIns, st.given...)
	}
	standIns = oneOfEach(standIns, server.TargetOf)
	taken := sets.New[server.Target]()
	for _, object := range standIns {
		taken.Insert(server.TargetOf(object))
	}
	isNeeded := w.neededBy(p, needs, taken)
	for _, object := range slices.Concat(w.assumed, w.cluster.Given) {
		if !taken.Has(w.cluster.Canonical(server.TargetOf(object))) && isNeeded(object) {
			objects = append(objects, forWitness(object, needs.readsOwners))
		}
	}
	return append(objects, standIns...)
}

// forWitness keeps field owners only where a controller goes by them, and never a Secret's values.
func forWitness(object server.Object, keepOwners bool) server.Object {
	if object.GetKind() == secretKind.Kind {
		return newObject(server.TargetOf(object))
	}
	if keepOwners && object.GetKind() == controller.NamespaceKind.Kind {
		return withoutHistory(object)
	}
	return withoutHistory(object, "managedFields")
}

func (w *world) neededBy(p *proof, needs relayNeeds, standIns sets.Set[server.Target]) func(server.Object) bool {
	named, stored := standIns.Clone().Insert(p.victim.Target), cluster.Admission(w.cluster.Server)
	for _, st := range p.steps {
		named.Insert(st.request.Target).Insert(st.refers...)
	}
	for _, object := range w.cluster.Given {
		if w.cluster.steersAdmission(stored, object) {
			named.Insert(w.cluster.Canonical(server.TargetOf(object)))
		}
	}
	w.addRBAC(named, p, needs)
	kinds := sets.New[schema.GroupKind]()
	for _, target := range named.UnsortedList() {
		kinds.Insert(target.Kind.GroupKind())
		named.Insert(server.NamespaceTarget(target.Namespace))
	}
	return func(object server.Object) bool {
		switch target := w.cluster.Canonical(server.TargetOf(object)); {
		case named.Has(target) || needs.reads(target):
			return true
		case target.Kind.Group == admissionv1.GroupName:
			return !strings.HasSuffix(target.Kind.Kind, "WebhookConfiguration") // offline they are not called, and on a test cluster nothing answers
		case target.Kind == definitionKind:
			return kinds.Has(input.DefinedKind(object))
		}
		return false
	}
}

// addRBAC adds the bindings of each identity of a proof and those that its controller goes by, and all the roles that any of it needs.
func (w *world) addRBAC(needed sets.Set[server.Target], p *proof, needs relayNeeds) {
	holders, namespaces := sets.New[holder](), sets.New("", p.victim.Name)
	for _, name := range needs.users {
		holders.Insert(holder{name: name})
	}
	for _, st := range p.steps {
		who := st.request.User.Info()
		holders.Insert(holder{name: who.GetName()})
		for _, group := range who.GetGroups() {
			holders.Insert(holder{group, true})
		}
		namespaces.Insert(st.request.Namespace)
		if st.through != nil {
			namespaces.Insert(st.through.Namespace)
		}
	}
	needed.Insert(needs.roles...)
	for _, b := range w.bindings[1:] {
		applies := needs.readsBindings || slices.ContainsFunc(b.Subjects, func(subject rbacv1.Subject) bool { return holders.Has(holderOf(subject)) })
		if applies && namespaces.Has(b.Namespace) || needed.Has(server.BindingTarget(b.Binding)) {
			needed.Insert(server.BindingTarget(b.Binding), server.RoleTarget(b.Binding))
		}
	}
	roles := server.All[*rbacv1.ClusterRole](w.cluster.Server, clusterRoleKind)
	for pending := needed.UnsortedList(); len(pending) > 0; pending = pending[1:] {
		whole, isClusterRole := w.cluster.Stored(pending[0]).(*rbacv1.ClusterRole)
		if !isClusterRole {
			continue
		}
		parts, _ := authz.PartsOf(whole, roles) // then it has none
		for _, part := range parts {
			if target := (server.Target{Kind: clusterRoleKind, Name: part.Name}); !needed.Has(target) {
				needed.Insert(target)
				pending = append(pending, target)
			}
		}
	}
}
