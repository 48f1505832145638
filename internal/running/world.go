package running

import (
	"cmp"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/apply"
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/suggest"
)

// world is all that is in sight of one cluster. It goes by manifests, since the store lacks the kinds that have no CRD.
// What only a doubt needs is indexed when the first doubt comes up.
type world struct {
	*rule.Pass
	// judged holds the things that get findings, in order.
	all, judged []*thing
	named       map[finding.Subject]*thing
	// within lists things by kind and namespace, and ofKind by kind. Of two with one name, they have the later.
	within map[finding.Subject][]*thing
	ofKind map[string][]*thing
	// promised holds what a controller is asked to make, each with the thing that asks.
	promised map[finding.Subject]*thing
	// operators lists by namespace the things that an operator acts on.
	operators map[string][]*thing
	// vague holds those whose name or namespace has a placeholder.
	vague  []*thing
	unseen unseen
	// isGlobal tells the kinds that have no namespace.
	isGlobal map[schema.GroupKind]bool

	names   func() *names
	earlier func() *revision
	answers map[question]bool
	labels  map[[2]string]*labelIndex
}

// thing is one object of the state or of a deployment.
type thing struct {
	finding.Subject
	*input.Item
	kind schema.GroupVersionKind
	// sent and from are nil for one of the state, and sent also for one that is skipped.
	sent *outcome.Object
	from *deployment.Deployment
	// previous is the manifest of the same object that comes before this one.
	previous *thing
	// references is nil for one of the state, and pods for what is no workload.
	references []reference
	pods       *pods
}

func (t *thing) String() string { return t.Subject.String() }

func (t *thing) text(keys ...string) string { return objpath.Of(keys...).Text(t.Object.Object) }

// metadata returns the labels or the annotations without copying them.
func (t *thing) metadata(field string) map[string]any {
	metadata, _ := t.Object.Object["metadata"].(map[string]any)
	entries, _ := metadata[field].(map[string]any)
	return entries
}

// newThing takes the namespace of an object that names none.
func newThing(item *input.Item, namespace string) *thing {
	t := &thing{Item: item, kind: item.Object.GroupVersionKind()}
	t.Subject = finding.Subject{Kind: t.kind.Kind, Name: item.Object.GetName()}
	if !isClusterScoped(t.Kind) {
		t.Namespace = cmp.Or(item.Object.GetNamespace(), namespace, metav1.NamespaceDefault)
	}
	return t
}

var theWorld = rule.Share(func(pass *rule.Pass) *world {
	size := len(pass.Cluster.Items)
	for _, batch := range pass.Batches {
		size += len(batch.Deployment.Objects)
	}
	w := &world{
		Pass: pass, named: make(map[finding.Subject]*thing, size), within: map[finding.Subject][]*thing{}, ofKind: map[string][]*thing{},
		promised: map[finding.Subject]*thing{}, operators: map[string][]*thing{}, answers: map[question]bool{}, labels: map[[2]string]*labelIndex{},
		isGlobal: map[schema.GroupKind]bool{},
	}
	w.names, w.earlier = sync.OnceValue(w.indexNames), sync.OnceValue(w.readBase)
	for _, item := range pass.Cluster.Items {
		w.noteScope(item)
	}
	for _, batch := range pass.Batches {
		for _, object := range batch.Deployment.Objects {
			w.noteScope(object.Item)
		}
	}
	for _, item := range pass.Cluster.Items {
		w.add(w.thingOf(item, nil))
	}
	for _, batch := range pass.Batches {
		w.addBatch(batch)
	}
	for _, t := range w.all {
		if w.named[t.Subject] == t {
			place := finding.Subject{Kind: t.Kind, Namespace: t.Namespace}
			w.within[place], w.ofKind[t.Kind] = append(w.within[place], t), append(w.ofKind[t.Kind], t)
		}
	}
	parallel.Each(len(w.all), func(i int) {
		t := w.all[i]
		if t.pods = w.podsOf(t); t.from != nil {
			t.references = referencesOf(t, w.unseen.declared.Has(t.Item))
		}
	})
	return w
})

func (w *world) add(t *thing) {
	w.all, t.previous, w.named[t.Subject] = append(w.all, t), w.named[t.Subject], t
	if made, isOrder := t.promise(); isOrder {
		w.promised[made] = t
	} else if t.isOperators() {
		w.operators[t.Namespace] = append(w.operators[t.Namespace], t)
	}
	if sight.HasPlaceholder(t.Name, t.Namespace) {
		w.vague = append(w.vague, t)
	}
}

func (w *world) addBatch(batch apply.Batch) {
	first, sent := len(w.all), make(map[*input.Item]*outcome.Object, len(batch.Objects))
	for _, o := range batch.Objects {
		sent[o.Manifest.Item] = o
	}
	for _, object := range batch.Deployment.Objects {
		if object.Object == nil {
			continue
		}
		t := w.thingOf(object.Item, batch.Deployment)
		t.sent = sent[object.Item]
		w.add(t)
		// What is denied has a graver fault, and what nobody sends breaks nothing.
		if t.sent != nil && t.sent.Result.Verdict != outcome.Denied && batch.Holes == nil && !object.Implied {
			w.judged = append(w.judged, t)
		}
	}
	w.unseen.add(batch.Deployment, w.all[first:])
}

// noteScope learns from a CRD. The server is not asked about custom kinds, since it serves only those that were sent.
func (w *world) noteScope(item *input.Item) {
	if item.Object != nil && item.Object.Object["kind"] == cluster.DefinitionKind.Kind {
		w.isGlobal[input.DefinedKind(item.Object)] = objpath.Of("spec", "scope").Text(item.Object.Object) == "Cluster"
	}
}

// thingOf takes nil for the deployment of an object of the state.
func (w *world) thingOf(item *input.Item, from *deployment.Deployment) *thing {
	var namespace string
	if from != nil {
		namespace = cmp.Or(from.Client.Namespace, w.Namespace)
	}
	t := newThing(item, namespace)
	isGlobal, isKnown := w.isGlobal[t.kind.GroupKind()]
	if !isKnown && server.IsBuiltinGroup(t.kind.Group) {
		if resource, served := w.Cluster.Resolve(t.kind); served {
			isGlobal, w.isGlobal[t.kind.GroupKind()] = !resource.Namespaced, !resource.Namespaced
		}
	}
	if t.from = from; isGlobal {
		t.Namespace = ""
	}
	return t
}

func (w *world) in(namespace, kind string) []*thing {
	return w.within[finding.Subject{Kind: kind, Namespace: namespace}]
}

// question is one that many objects ask about a namespace.
type question struct{ about, namespace string }

func (w *world) once(about, namespace string, answer func() bool) bool {
	q := question{about, namespace}
	if _, isAnswered := w.answers[q]; !isAnswered {
		w.answers[q] = answer()
	}
	return w.answers[q]
}

// each visits the judged things of a kind, decoded. One that does not fit the type has a fault that the server reports.
func each[T any](w *world, group, kind string, visit func(*thing, *T)) {
	if w.ofKind[kind] == nil {
		return
	}
	for _, t := range w.judged {
		if t.Kind == kind && t.kind.Group == group {
			if spec := specOf[T](t); spec != nil {
				visit(t, spec)
			}
		}
	}
}

func specOf[T any](t *thing) *T {
	if t == nil {
		return nil
	}
	fields, _ := t.Object.Object["spec"].(map[string]any)
	spec := new(T)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, spec) != nil {
		return nil
	}
	return spec
}

// report adds a finding at a field, and returns it to be completed. If a hole may hide the fault, it adds none.
func (w *world) report(t *thing, at objpath.Path, reason, message string) *finding.Draft {
	count := len(t.sent.Findings)
	if !sight.Weigh(finding.Refusal(finding.Place{}, message), sight.Field(at), t.Holes).IsUnknown() && !sight.HasPlaceholder(message) {
		w.Report(t.sent, at, reason, message)
	}
	if len(t.sent.Findings) == count {
		return &finding.Draft{}
	}
	return (*finding.Draft)(&t.sent.Findings[count])
}

// didYouMean returns the hint for a name that may be a slip, or "".
func didYouMean(name string, candidates []string) string {
	return suggest.Hint(suggest.Closest(name, candidates))
}

// mostCompared bounds how many objects are tried as what a name or a selector was meant for, so that the work grows linearly.
const mostCompared = 100

func firstFew[T any](list []T) []T {
	return slices.Clip(list[:min(len(list), mostCompared)])
}
