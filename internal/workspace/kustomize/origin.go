package kustomize

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// fragment is a value that went into a build, and the way to its lines.
type fragment struct {
	value    any
	locate   func(objpath.Path) finding.Place
	isQuoted func(objpath.Path) bool
	// item is set for a whole object.
	item *input.Item
}

func fragmentOf(document *input.Document, root objpath.Path, value any) fragment {
	return fragment{
		value: value,
		locate: func(path objpath.Path) finding.Place {
			place, _ := document.Locate(slices.Concat(root, path))
			return place
		},
		isQuoted: func(path objpath.Path) bool { return document.IsQuoted(slices.Concat(root, path)) },
	}
}

func fragmentsOf(documents []*input.Document) []fragment {
	var fragments []fragment
	for _, document := range documents {
		if value, _ := document.Value(); value != nil {
			fragments = append(fragments, fragmentOf(document, nil, value))
		}
	}
	return fragments
}

// origin finds where a built object's values are written. kustomize tells the
// file that the object started in; within the patches, we go by the values.
type origin struct {
	tree  *tree
	built *unstructured.Unstructured
	file  string
	// inserted holds the objects of that file, if it is one of ours.
	inserted []*input.Item
	// source returns the object in that file, or the generator's entry; nil if we cannot tell.
	source func() *fragment
}

// attach returns a copy of the origin that serves one item.
func (o origin) attach(item *input.Item) *origin {
	o.built = item.Object
	o.source = sync.OnceValue(o.findSource)
	item.Origin = o.locate
	if o.inserted == nil {
		return &o
	}
	if source := o.source(); source != nil {
		item.Holes, item.Assumptions = slices.Clone(source.item.Holes), slices.Clone(source.item.Assumptions)
		item.NearSecret, item.Trace = source.item.NearSecret, o.trace
	}
	return &o
}

var generatorFields = map[string]string{"ConfigMap": "configMapGenerator", "Secret": "secretGenerator"}

// generators returns the entries that make objects of a kind.
func (k *kustomization) generators(kind string) []any {
	return objpath.Of(generatorFields[kind]).List(k.value)
}

// findSource takes the longest name within the built one, which may have gained a prefix and a suffix.
func (o *origin) findSource() *fragment {
	var best *fragment
	bestScore := -1
	consider := func(namespace, name string, candidate fragment) {
		score := 0
		if strings.Contains(o.built.GetName(), name) {
			score = 2 * len(name)
		}
		if namespace == o.built.GetNamespace() {
			score++
		}
		if score > bestScore {
			best, bestScore = &candidate, score
		}
	}
	items := o.inserted
	if items == nil {
		items = o.tree.read(o.file)
	}
	for _, item := range items {
		if item.Object != nil && item.Object.GetKind() == o.built.GetKind() {
			candidate := fragmentOf(item.Document, item.Root, item.Object.Object)
			candidate.item, candidate.locate = item, item.Locate
			consider(item.Object.GetNamespace(), item.Object.GetName(), candidate)
		}
	}
	generators := objpath.Of(generatorFields[o.built.GetKind()])
	for _, k := range o.tree.kustomizations {
		if k.path != o.file || k.document == nil {
			continue
		}
		for i, entry := range k.generators(o.built.GetKind()) {
			if name, ok := nameOf(entry); ok {
				consider("", name, fragmentOf(k.document, generators.Index(i), nil))
			}
		}
	}
	return best
}

func nameOf(item any) (string, bool) {
	value, _ := objpath.Of("name").Get(item)
	name, ok := value.(string)
	return name, ok
}

func (o *origin) locate(path objpath.Path) finding.Place {
	from, at := o.find(path)
	switch {
	case from == nil && o.inserted != nil:
		return o.tree.start()
	case from == nil:
		return finding.Place{File: o.file}
	}
	return from.locate(at)
}

// trace leads on from a value that the build left as it was to where a chart got it.
func (o *origin) trace(path objpath.Path, inKey bool) (finding.Place, bool) {
	from, at := o.find(path)
	if from != o.source() || from.item.Trace == nil {
		return finding.Place{}, false
	}
	return from.item.Trace(at, inKey)
}

func (o *origin) isQuoted(path objpath.Path) bool {
	from, at := o.find(path)
	return from != nil && from.isQuoted(at)
}

func (o *origin) find(path objpath.Path) (*fragment, objpath.Path) {
	source := o.source()
	if len(path) == 0 {
		return source, nil
	}
	built, exists := path.Get(o.built.Object)
	var inSource objpath.Path
	if source != nil {
		inSource = translate(path, o.built.Object, source.value)
		value, _ := inSource.Get(source.value)
		if len(inSource) == len(path) && reflect.DeepEqual(value, built) {
			return source, inSource
		}
	}
	if !exists { // It was added after the build.
		return source, inSource
	}
	for _, patch := range o.tree.patches() {
		if at, ok := o.inPatch(patch, path, built); ok {
			return &patch, at
		}
	}
	// A label, an annotation or a namespace may be the kustomization's own.
	last := path[len(path)-1]
	text, isText := built.(string)
	if !isText || last.IsIndex || last.Key == "name" {
		return source, inSource
	}
	for _, k := range o.tree.kustomizations {
		isEntry := func(at objpath.Path, value any) bool {
			return at[len(at)-1] == last && value == any(text) && k.wrote(at)
		}
		if at := findFirst(k.value, isEntry); at != nil {
			return new(fragmentOf(k.document, nil, k.value)), at
		}
	}
	return source, inSource
}

func (o *origin) inPatch(patch fragment, path objpath.Path, built any) (objpath.Path, bool) {
	operations, isJSONPatch := patch.value.([]any)
	if !isJSONPatch {
		kind, _ := objpath.Of("kind").Get(patch.value)
		at := translate(path, o.built.Object, patch.value)
		value, _ := at.Get(patch.value)
		return at, kind == o.built.GetKind() && len(at) == len(path) && reflect.DeepEqual(value, built)
	}
	for i, operation := range slices.Backward(operations) {
		steps := objpath.Tokens("/" + strings.TrimPrefix(objpath.Of("path").Text(operation), "/"))
		if len(steps) > len(path) || !slices.EqualFunc(steps, path[:len(steps)], pointsAt) {
			continue
		}
		at := slices.Concat(objpath.Path{}.Index(i).Key("value"), path[len(steps):])
		if value, ok := at.Get(patch.value); ok && reflect.DeepEqual(value, built) {
			return at, true
		}
	}
	return nil, false
}

func pointsAt(token string, step objpath.Step) bool {
	if step.IsIndex {
		return token == "-" || token == strconv.Itoa(step.Index)
	}
	return token == step.Key
}

// translate returns as much as exists of a path of `from` in `to`. List items with names are matched by name, as patches merge them.
func translate(path objpath.Path, from, to any) objpath.Path {
	var translated objpath.Path
	for _, step := range path {
		from, _ = objpath.Path{step}.Get(from)
		if name, named := nameOf(from); named && step.IsIndex {
			items, _ := to.([]any)
			step.Index = slices.IndexFunc(items, func(item any) bool { other, _ := nameOf(item); return other == name })
			if step.Index < 0 {
				break
			}
		}
		var ok bool
		if to, ok = (objpath.Path{step}).Get(to); !ok {
			break
		}
		translated = append(translated, step)
	}
	return translated
}
