package forgery

import (
	"encoding/json"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/controller/nodefeatures"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/authz"
)

// Witness is a test file that needs no other.
type Witness struct {
	input.Header `json:",inline"`
	Description  string          `json:"description"`
	Cluster      []server.Object `json:"cluster"`
	Controllers  []string        `json:"controllers,omitempty"`
	Steps        []step          `json:"steps"`
}

type step struct {
	Name        string              `json:"name"`
	As          string              `json:"as,omitempty"`
	Groups      []string            `json:"groups,omitempty"`
	Extra       map[string][]string `json:"extra,omitempty"`
	Verb        server.Verb         `json:"verb"`
	Target      stepTarget          `json:"target"`
	Subresource string              `json:"subresource,omitempty"`
	Object      json.RawMessage     `json:"object,omitempty"`
	Patch       json.RawMessage     `json:"patch,omitempty"`
	Expect      struct {
		Allowed bool         `json:"allowed"`
		Object  *labelsState `json:"object,omitempty"`
	} `json:"expect"`
}

type stepTarget struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// labelsState asks for a null label to be absent.
type labelsState struct {
	Metadata struct {
		Labels map[string]*string `json:"labels"`
	} `json:"metadata"`
}

func newStep(name string, request server.Request) step {
	s := step{
		Name: name, As: request.User.Name, Groups: request.User.Groups, Extra: request.User.Extra, Verb: request.Verb, Subresource: request.Subresource,
		Target: stepTarget{request.Kind.GroupVersion().String(), request.Kind.Kind, request.Namespace, request.Name}, Object: request.Body,
	}
	if s.Expect.Allowed = true; request.Verb == server.Patch {
		s.Object, s.Patch = nil, request.Body
	}
	return s
}

// Witness returns a forgery's request, with the part of the cluster that its answer rests on.
func (s *Search) Witness(f *Forgery) *Witness {
	p := f.proof
	outcome := newStep("the label is forged", server.Request{Verb: server.Get, Target: p.victim.Target})
	outcome.Expect.Object = &labelsState{}
	outcome.Expect.Object.Metadata.Labels = map[string]*string{p.label.Key: p.value}
	w := &Witness{
		Header: input.Header{APIVersion: input.OwnVersion, Kind: "Test"}, Description: p.request.User.Name + " can " + f.Deed,
		Cluster: []server.Object{}, Steps: []step{newStep(f.Route, p.request), outcome},
	}
	if p.route.controller != "" {
		w.Controllers = []string{p.route.controller}
	}
	needs := s.needs(p)
	for _, object := range slices.Concat(s.assumed, s.cluster.Given) {
		if needs(object) {
			w.Cluster = append(w.Cluster, forWitness(object, p.route.controller == labelsync.Name))
		}
	}
	if p.route.controller == nodefeatures.Name {
		for _, feature := range s.nfd.published(p.victim.Name) {
			w.Cluster = append(w.Cluster, tidy(controller.FeatureKind, feature))
		}
	}
	return w
}

// forWitness keeps field owners only where label sync goes by them, and never a Secret's values.
func forWitness(object server.Object, keepOwners bool) server.Object {
	if object.GetKind() == "Secret" {
		return newObject(server.TargetOf(object))
	}
	if object = withoutHistory(object); !keepOwners || object.GetKind() != controller.NamespaceKind.Kind {
		unstructured.RemoveNestedField(object.Object, "metadata", "managedFields")
	}
	return object
}

func (s *Search) needs(p *proof) func(server.Object) bool {
	rbac, stored := s.rbacBehind(p), cluster.Admission(s.cluster.Server)
	kinds, namespaces := sets.New(p.request.Kind.GroupKind()), sets.New(p.request.Namespace)
	for target := range rbac {
		namespaces.Insert(target.Namespace)
	}
	for _, object := range s.cluster.Given {
		if isParams(stored, object) {
			kinds.Insert(object.GroupVersionKind().GroupKind())
			namespaces.Insert(object.GetNamespace())
		}
	}
	return func(object server.Object) bool {
		switch target := s.cluster.Canonical(server.TargetOf(object)); {
		case target.Kind == controller.FeatureKind:
			return false
		case target == p.victim.Target, rbac.Has(target), isParams(stored, object):
			return true
		case target.Kind.Group == admissionv1.GroupName:
			return !strings.HasSuffix(target.Kind.Kind, "WebhookConfiguration") // offline they are not called, and on a test cluster nothing answers
		case target.Kind == definitionKind:
			group, _, _ := unstructured.NestedString(object.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(object.Object, "spec", "names", "kind")
			return kinds.Has(schema.GroupKind{Group: group, Kind: kind})
		case target.Kind == controller.NamespaceKind:
			return namespaces.Has(target.Name)
		case target.Kind == accountKind:
			return p.route.controller == labelsync.Name && target.Namespace == p.victim.Name
		default:
			return p.route.controller != "" && slices.Contains(controller.Kinds(p.route.controller), target.Kind)
		}
	}
}

// rbacBehind returns the bindings and roles of the attacker, and those that the route's controller goes by.
func (s *Search) rbacBehind(p *proof) sets.Set[server.Target] {
	who, needed := p.request.User.Info(), sets.New[server.Target]()
	names := sets.New(who.GetName()).Insert(who.GetGroups()...)
	if p.route.controller == nodefeatures.Name {
		names.Insert(s.nfd.master.Name)
	}
	roles := server.All[*rbacv1.ClusterRole](s.cluster.Server, rbacv1.SchemeGroupVersion.WithKind("ClusterRole"))
	var addRole func(role labelsync.Ref)
	addRole = func(role labelsync.Ref) {
		target := server.Target{Kind: rbacv1.SchemeGroupVersion.WithKind(role.Kind), Namespace: role.Namespace, Name: role.Name}
		if needed.Has(target) {
			return
		}
		needed.Insert(target)
		if whole, ok := s.cluster.Stored(target).(*rbacv1.ClusterRole); ok {
			parts, _ := authz.PartsOf(whole, roles) // then it has none
			for _, part := range parts {
				addRole(labelsync.Ref{Kind: role.Kind, Name: part.Name})
			}
		}
	}
	syncs := p.route.controller == labelsync.Name
	for _, binding := range s.bindings[1:] {
		here := binding.Namespace == "" || binding.Namespace == p.request.Namespace || binding.Namespace == p.victim.Name
		if here && (syncs || slices.ContainsFunc(binding.Subjects, func(subject rbacv1.Subject) bool { return names.Has(authz.NameOf(subject)) })) {
			needed.Insert(server.Target{Kind: rbacv1.SchemeGroupVersion.WithKind(binding.Kind), Namespace: binding.Namespace, Name: binding.Name})
			addRole(roleOf(binding))
		}
	}
	for _, role := range s.sync.loose {
		if syncs && (role.Namespace == "" || role.Namespace == p.victim.Name) {
			addRole(role)
		}
	}
	return needed
}
