package server

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/crdgen"
	"github.com/kubeverdict/kubeverdict/internal/server/admit"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

func fromYAML(t testing.TB, text string) Object {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	object := &unstructured.Unstructured{}
	if err := errors.Join(err, object.UnmarshalJSON(data)); err != nil {
		t.Fatal(err)
	}
	return object
}

func serverHolding(t testing.TB, options Options, state ...string) *Server {
	t.Helper()
	s, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	var objects []Object
	for _, text := range state {
		objects = append(objects, fromYAML(t, text))
	}
	if err := s.Load(objects...); err != nil {
		t.Fatal(err)
	}
	return s
}

func sendYAML(t testing.TB, s *Server, verb Verb, text string) *Response {
	t.Helper()
	object := fromYAML(t, text)
	body, _ := object.MarshalJSON()
	return s.Do(Request{Verb: verb, Target: TargetOf(object), Body: body})
}

var (
	orderKind    = schema.GroupVersionKind{Group: "toy.example", Version: "v1", Kind: "Order"}
	templateKind = schema.GroupVersionKind{Group: "toy.example", Version: "v1", Kind: "Template"}
	madeKind     = schema.GroupVersionKind{Group: "made.toy.example", Version: "v1", Kind: "Made"}
)

// toy is an engine that does to Pods what the names of the stored Orders say. Any Template defines the kind Made.
type toy struct {
	cluster     *Server
	starts      *int
	definitions *sync.Map
}

func newToy() toy { return toy{starts: new(int), definitions: &sync.Map{}} }

func (toy) Describe() EngineInfo {
	return EngineInfo{Name: "Toy", Webhooks: []string{"toy"}, Kinds: []EngineKind{
		{GroupVersionKind: orderKind, Resource: "orders", Role: RolePolicy},
		{GroupVersionKind: templateKind, Resource: "templates", Role: RoleTemplate},
		{GroupVersionKind: madeKind.GroupVersion().WithKind(""), Role: RolePolicy},
	}}
}

func (toy) Reads(configuration Object) Reads {
	return Reads{User: configuration.GetName() == "deny", Kinds: []schema.GroupKind{{Kind: "Service"}}}
}

func (e toy) Start(cluster *Server) EnginePlugin {
	*e.starts++
	e.cluster = cluster
	return e
}

func (e toy) Definition(kind schema.GroupKind) *apiextensionsv1.CustomResourceDefinition {
	if kind.Group == madeKind.Group && len(e.cluster.Objects(templateKind.GroupKind(), "")) == 0 {
		return nil
	}
	definition := crdgen.Definition(kind.WithVersion("v1"), strings.ToLower(kind.Kind)+"s", false, &crdgen.Schema{Type: "object"})
	known, _ := e.definitions.LoadOrStore(kind, definition)
	return known.(*apiextensionsv1.CustomResourceDefinition)
}

func (toy) Policies() []*trace.Policy { return []*trace.Policy{{Kind: "Order", Name: "any"}} }

func (e toy) isOrdered(a admission.Attributes, name string) bool {
	return a.GetKind().Kind == "Pod" && e.cluster.Object(orderKind.GroupKind(), "", name) != nil
}

func (e toy) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	if e.isOrdered(a, "might-mutate") {
		trace.From(ctx).MightMutate(&trace.Policy{Kind: "Order", Name: "might-mutate"}, "it is random")
	}
	if !e.isOrdered(a, "add-sidecar") || a.GetReinvocationContext().IsReinvoke() {
		return nil
	}
	pod, err := admit.Unstructured(a.GetObject(), a, o)
	if err != nil {
		return err
	}
	spec := pod.Object["spec"].(map[string]any)
	spec["containers"] = append(spec["containers"].([]any), map[string]any{"name": "sidecar", "image": "sidecar:1"})
	return admit.Mutate(a, o, pod)
}

func (e toy) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	t := trace.From(ctx)
	if e.isOrdered(a, "undecided") {
		t.CannotEvaluate(&trace.Policy{Kind: "Order", Name: "undecided"}, "it calls out")
	}
	if !e.isOrdered(a, "deny") {
		return nil
	}
	t.PolicyDenials = append(t.PolicyDenials, trace.PolicyDenial{Engine: "Toy", Policy: "deny", Message: "no"})
	return admission.NewForbidden(a, errors.New("no"))
}

const toyPod = `{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web, image: "web:1"}]}}`

func toyOrder(name string) string {
	return `{apiVersion: toy.example/v1, kind: Order, metadata: {name: ` + name + `}}`
}

func TestAnEngineShapesTheAnswer(t *testing.T) {
	const hook = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: toy}, webhooks: [
		{name: toy.example.com, clientConfig: {url: "https://toy.invalid"}, rules: [{operations: ["*"], apiGroups: [""], apiVersions: [v1], resources: [pods]}]}]}`
	for name, test := range map[string]struct {
		state                       []string
		deniedBy, unknown, webhooks string
	}{
		"a denial names its policy": {state: []string{toyOrder("deny")}, deniedBy: "admission Toy deny"},
		"an undecided policy":       {state: []string{toyOrder("undecided")}, unknown: "Order undecided cannot be evaluated: it calls out"},
		"a denial beats a doubt":    {state: []string{toyOrder("undecided"), toyOrder("deny")}, deniedBy: "admission Toy deny"},
		"a possible mutation":       {state: []string{toyOrder("might-mutate")}, webhooks: "Order might-mutate (it is random)"},
		"its own webhook, in use":   {state: []string{hook, toyOrder("idle")}},
		"its own webhook, unused":   {state: []string{hook}, webhooks: "webhook toy.example.com of ValidatingWebhookConfiguration toy"},
	} {
		s := serverHolding(t, Options{Engines: Engines{newToy()}}, test.state...)
		response := sendYAML(t, s, Create, toyPod)
		var webhooks string
		for _, webhook := range response.Trace.Webhooks {
			webhooks += webhook.String()
		}
		got := []string{strings.Join(response.DeniedBy(), " "), response.Unknown, webhooks}
		if want := []string{test.deniedBy, test.unknown, test.webhooks}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestAShortcutDoesNotBypassAnEngine(t *testing.T) {
	s := serverHolding(t, Options{Engines: Engines{newToy()}}, toyOrder("undecided"))
	pod := fromYAML(t, toyPod)
	if response := s.ApplyNew(Request{Verb: Apply, Target: TargetOf(pod)}, pod); response == nil || response.Unknown == "" {
		t.Errorf("got %+v, want an unknown", response)
	}
}

func TestTheBuiltinPluginsSeeAnEnginesMutation(t *testing.T) {
	s := serverHolding(t, Options{Engines: Engines{newToy()}}, toyOrder("add-sidecar"))
	body := string(sendYAML(t, s, Create, toyPod).Body)
	if strings.Count(body, `"mountPath":"/var/run/secrets`) != 2 || strings.Count(body, `"imagePullPolicy":"IfNotPresent"`) != 2 {
		t.Errorf("the sidecar lacks its token or its defaults: %s", body)
	}
}

func TestAnEngineIsIdleUntilItIsConfigured(t *testing.T) {
	engine := newToy()
	s := serverHolding(t, Options{Engines: Engines{engine}})
	sendYAML(t, s, Create, toyPod)
	if *engine.starts != 0 || s.HasInterceptors() || slices.Contains(s.APIVersions(), "toy.example/v1") {
		t.Fatal("an engine with no configuration is at work")
	}

	orders := orderKind.GroupKind()
	before, rollback := s.Stamp(orders), s.Checkpoint()
	if response := sendYAML(t, s, Apply, toyOrder("deny")); !response.Allowed() {
		t.Fatal(response.Status)
	}
	configured, reads := s.Stamp(orders), s.EngineReads()
	if !s.HasInterceptors() || len(s.Policies()) != 1 || configured == before || !reads.User || !reads.Covers(schema.GroupKind{Kind: "Service"}) {
		t.Errorf("a configured engine is not noticed; it reads %+v", reads)
	}
	if s.Object(orders, "", "deny") != s.Objects(orders, "")[0] {
		t.Error("an unchanged object was decoded again")
	}
	rollback()
	if s.HasInterceptors() || s.Stamp(orders) == configured {
		t.Error("a rollback is not noticed")
	}
}

func TestATemplateDefinesTheKindOfAnObjectThatWaits(t *testing.T) {
	const (
		made     = `{apiVersion: made.toy.example/v1, kind: Made, metadata: {name: one}}`
		template = `{apiVersion: toy.example/v1, kind: Template, metadata: {name: made}}`
	)
	loaded := serverHolding(t, Options{Engines: Engines{newToy()}}, made, template)
	applied := serverHolding(t, Options{Engines: Engines{newToy()}}, made)
	sendYAML(t, applied, Apply, template)
	for how, s := range map[string]*Server{"loaded": loaded, "applied": applied} {
		if !s.Has(Target{Kind: madeKind, Name: "one"}) {
			t.Errorf("the template was %s, and the object still waits", how)
		}
	}
}

func TestWhoServesAnEnginesKind(t *testing.T) {
	const definition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: orders.toy.example}, spec: {
		group: toy.example, scope: Cluster, names: {plural: orders, kind: Order},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
	everyDefinition := sets.New(schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"})
	for name, test := range map[string]struct {
		complete           sets.Set[schema.GroupKind]
		state              []string
		served, fromEngine bool
	}{
		"the engine":                           {served: true, fromEngine: true},
		"a CRD, if there is one":               {state: []string{definition}, served: true},
		"nobody, if the cluster is without it": {complete: everyDefinition},
	} {
		s := serverHolding(t, Options{Engines: Engines{newToy()}, CompleteKinds: test.complete}, test.state...)
		if resource, served := s.Resolve(orderKind); served != test.served || resource.FromEngine != test.fromEngine {
			t.Errorf("%s: served is %v, and %+v", name, served, resource)
		}
	}
}
