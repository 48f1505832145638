package argo

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
)

const trackingAnnotation = "argocd.argoproj.io/tracking-id"

var laterHook = finding.Doubt{Label: "are hooks that a sync does not send", Remedy: "mend them before a failure or a deletion needs them"}

// tracking is how Argo CD marks the objects of an Application.
type tracking struct{ method, label string }

func trackingAt(site *deployer.Site) tracking {
	method, _ := setting(site, "application.resourceTrackingMethod")
	label, _ := setting(site, "application.instanceLabelKey")
	if sight.HasPlaceholder(label) {
		return tracking{}
	}
	return tracking{method, cmp.Or(label, "app.kubernetes.io/instance")}
}

// step is when an object is sent.
type step struct {
	phase phase
	wave  int
}

func (s step) compare(other step) int {
	return cmp.Or(cmp.Compare(s.phase, other.phase), cmp.Compare(s.wave, other.wave))
}

// task is an object that a sync sends.
type task struct {
	*deployment.Object
	marks marks
	step  step
}

// sync says how each object is sent, and in which wave.
func (a *application) sync(rules *project) {
	a.tracking = trackingAt(a.site)
	a.addNamespace()
	tasks := a.tasks()
	moveAheadOfUsers(tasks, a.Destination.Namespace)
	a.planDryRun(tasks)

	steps := make([]step, len(tasks))
	for i, t := range tasks {
		steps[i] = t.step
	}
	slices.SortFunc(steps, step.compare)
	steps = slices.Compact(steps)
	for _, t := range tasks {
		index, _ := slices.BinarySearchFunc(steps, t.step, step.compare)
		t.Wave = index + 1
		if !t.Implied {
			t.marks.applyTo(t.Object, a.SyncPolicy.SyncOptions)
			a.identify(t)
			t.Adapt = a.adaptation(t)
		}
		if t.step.phase == afterSync {
			t.Lack(sight.Without(laterHook, "a failure or a deletion, before which Argo CD does not send this hook"))
		}
		object := t.Item.Object
		isPatched := t.Method == 0 || t.Method == deployment.ClientSide
		if isPatched && t.IfPresent == deployment.Update && isBinding(object) {
			t.IfPresent = deployment.RecreateIfRefused // `kubectl auth reconcile` runs first, and makes it anew for another roleRef.
		}
		switch prefix := object.GetGenerateName(); {
		case object.GetName() == "" && prefix != "" && t.Method != deployment.Replace:
			t.Refusal = func(string) string {
				return "from " + prefix + ": cannot use generate name with apply, and only a hook is given a name"
			}
		case rules != nil:
			t.Refusal = func(namespace string) string { return rules.whyNotPermitted(object, namespace) }
		}
	}
}

// tasks returns the objects that are sent, and marks the others as skipped.
func (a *application) tasks() []*task {
	var tasks []*task
	latest := map[string]*task{}
	for i := range a.target.Objects {
		object := &a.target.Objects[i]
		if object.Object == nil {
			continue
		}
		t := &task{Object: object, marks: marksOf(object.Object)}
		t.step, t.Skipped = t.marks.step()
		if t.Implied {
			t.step = step{phase: beforeAll}
		}
		if t.Skipped != "" {
			continue
		}
		tasks = append(tasks, t)
		if name := object.Object.GetName(); name != "" {
			key := fmt.Sprint(kindOf(object.Object), " ", cmp.Or(object.Object.GetNamespace(), a.Destination.Namespace), " ", name)
			if earlier := latest[key]; earlier != nil {
				earlier.Skipped = "the Application has it twice, and Argo CD sends only the last"
			}
			latest[key] = t
		}
	}
	return slices.DeleteFunc(tasks, func(t *task) bool { return t.Skipped != "" })
}

// planDryRun makes one stage of the whole sync, whatever its waves. Argo CD's own kinds are served, since it runs.
func (a *application) planDryRun(tasks []*task) {
	const option = "SkipDryRunOnMissingResource=true"
	served := sets.New(applicationKind, applicationSetKind, projectKind)
	for _, t := range tasks {
		if kindOf(t.Item.Object) == definitionKind {
			served.Insert(input.DefinedKind(t.Item.Object))
		}
	}
	for i := range a.target.Objects {
		if object := &a.target.Objects[i]; object.Object != nil {
			options := slices.Concat(a.SyncPolicy.SyncOptions, marksOf(object.Object).list(optionsAnnotation))
			object.Stage, object.SkipsDryRun = 1, served.Has(kindOf(object.Object)) || slices.Contains(options, option)
		}
	}
}

// moveAheadOfUsers gives a Namespace or a CRD the earliest step of the objects that need it, as Argo CD does.
func moveAheadOfUsers(tasks []*task, defaultNamespace string) {
	namespaces, kinds := map[string]*task{}, map[schema.GroupKind]*task{}
	for _, t := range tasks {
		switch object := t.Item.Object; kindOf(object) {
		case namespaceKind:
			namespaces[object.GetName()] = t
		case definitionKind:
			kinds[input.DefinedKind(object)] = t
		}
	}
	for _, user := range tasks {
		object := user.Item.Object
		for _, needed := range []*task{namespaces[cmp.Or(object.GetNamespace(), defaultNamespace)], kinds[kindOf(object)]} {
			if needed != nil && user.step.compare(needed.step) < 0 {
				needed.step = user.step
			}
		}
	}
}

// addNamespace adds the Namespace that CreateNamespace=true makes, unless the sources have it.
func (a *application) addNamespace() {
	name := a.Destination.Namespace
	isIt := func(object deployment.Object) bool {
		return object.Object != nil && kindOf(object.Object) == namespaceKind && object.Object.GetName() == name
	}
	if name == "" || !slices.Contains(a.SyncPolicy.SyncOptions, "CreateNamespace=true") || slices.ContainsFunc(a.target.Objects, isIt) {
		return
	}
	namespace := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace"}}
	namespace.SetName(name)
	namePath, managedPath := destinationPath.Key("namespace"), specPath.Key("syncPolicy").Key("managedNamespaceMetadata")
	item := &input.Item{Object: namespace, Document: &input.Document{File: a.item.Document.File}}
	item.Holes = slices.Concat(a.item.Holes.Of(sight.Input), a.item.Holes.Below(namePath), a.item.Holes.Below(managedPath)).AsInputs()
	item.Origin = func(at objpath.Path) finding.Place {
		if len(at) > 1 && at[1].Key != "name" {
			return a.item.Locate(slices.Concat(managedPath, at[1:]))
		}
		return a.item.Locate(namePath)
	}
	object := deployment.Object{Item: item, Implied: true, Kept: true, IfPresent: deployment.Leave}
	if managed := a.SyncPolicy.ManagedNamespaceMetadata; managed != nil {
		namespace.SetLabels(managed.Labels)
		namespace.SetAnnotations(managed.Annotations)
		object.IfPresent, object.Method = deployment.Update, deployment.ServerSide
	}
	a.target.Objects = append(a.target.Objects, object)
}

// identify gives an object what Argo CD adds to it: the mark of its Application and, to a hook that has none, a name.
func (a *application) identify(t *task) {
	object := t.Item.Object
	if kind := kindOf(object); kind != definitionKind {
		id := fmt.Sprintf("%s:%s/%s:%s/%s", a.name, kind.Group, kind.Kind, cmp.Or(object.GetNamespace(), a.Destination.Namespace), object.GetName())
		annotations := map[string]string{trackingAnnotation: id}
		switch a.tracking.method {
		case "label":
			deployment.Stamp(object, map[string]string{a.tracking.label: a.name}, nil)
		case "annotation+label":
			shortened := strings.TrimRight(a.name[:min(len(a.name), validation.LabelValueMaxLength)], "-.")
			deployment.Stamp(object, map[string]string{a.tracking.label: shortened}, annotations)
		default:
			deployment.Stamp(object, nil, annotations)
		}
	}
	if t.marks.isHook() && object.GetName() == "" && object.GetGenerateName() != "" {
		const someTime = 1_000_000_000 // it has as many digits as the real one
		object.SetName(object.GetGenerateName() + strings.Join([]string{someRevision[:7], t.step.phase.String(), strconv.Itoa(someTime)}, "-"))
	}
}
