package workspace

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

// tree is the files of one build. They are read only when there is something to point at.
type tree struct {
	// kustomizations starts with the root.
	kustomizations []*kustomization
	manifests      sync.Map // path to func() input.Manifest
	patches        func() []fragment
}

// fragment is a decoded part of a source document.
type fragment struct {
	document *input.Document
	root     objpath.Path
	value    any
}

func (f fragment) locate(path objpath.Path) finding.Place {
	position, _ := f.document.Locate(slices.Concat(f.root, path))
	return position
}

func newTree(root *kustomization) *tree {
	t := &tree{}
	root.walk(map[*kustomization]bool{}, func(k *kustomization) { t.kustomizations = append(t.kustomizations, k) })
	t.patches = sync.OnceValue(t.readPatches)
	return t
}

func (t *tree) read(path string) input.Manifest {
	read, _ := t.manifests.LoadOrStore(path, sync.OnceValue(func() input.Manifest {
		return input.ReadManifests([]input.File{{Path: path, Named: true}}, strings.NewReader(""))[0]
	}))
	return read.(func() input.Manifest)()
}

// readPatches returns the patch that is applied last first, since its values are those that stay.
func (t *tree) readPatches() []fragment {
	var patches []fragment
	for _, k := range t.kustomizations {
		for _, ref := range slices.Backward(k.references) {
			if !ref.isPatch() {
				continue
			}
			documents := k.document.Embedded(ref.at)
			if data, err := (input.File{Path: ref.path}).Read(nil); err == nil {
				documents = input.Split(ref.path, data)
			}
			for _, document := range documents {
				if value, _ := document.Value(); value != nil {
					patches = append(patches, fragment{document: document, value: value})
				}
			}
		}
	}
	return patches
}

// origin finds where a built object's values are written. kustomize tells the
// file that the object started in; within the patches, we go by the values.
type origin struct {
	*tree
	built *unstructured.Unstructured
	file  string
	// source is the object in that file, or the generator's entry; nil if we cannot tell.
	source func() *fragment
}

func (t *tree) originOf(item *input.Item, file string) *origin {
	o := &origin{tree: t, built: item.Object, file: file}
	name := item.Object.GetName() // before any placeholder in it is filled
	o.source = sync.OnceValue(func() *fragment { return o.findSource(name) })
	return o
}

// findSource takes the longest name within the built one, which may have gained a prefix and a suffix.
func (o *origin) findSource(builtName string) *fragment {
	var best *fragment
	longest := -1
	consider := func(name string, candidate fragment) {
		length := 0
		if strings.Contains(builtName, name) {
			length = len(name)
		}
		if length > longest {
			best, longest = &candidate, length
		}
	}
	for _, item := range o.read(o.file).Items {
		if item.Object != nil && item.Object.GetKind() == o.built.GetKind() {
			consider(item.Object.GetName(), fragment{item.Document, item.Root, item.Object.Object})
		}
	}
	for _, k := range o.kustomizations {
		generators := objpath.Of(map[string]string{"ConfigMap": "configMapGenerator", "Secret": "secretGenerator"}[o.built.GetKind()])
		listed, _ := generators.Get(k.value)
		entries, _ := listed.([]any)
		for i := range entries {
			if name, ok := nameOf(entries[i]); ok && k.path == o.file {
				consider(name, fragment{document: k.document, root: generators.Index(i)})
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
	if from, at := o.find(path); from != nil {
		return from.locate(at)
	}
	return finding.Place{File: o.file}
}

func (o *origin) isQuoted(path objpath.Path) bool {
	from, at := o.find(path)
	return from != nil && from.document.IsQuoted(slices.Concat(from.root, at))
}

func (o *origin) find(path objpath.Path) (*fragment, objpath.Path) {
	source := o.source()
	built, _ := path.Get(o.built.Object)
	if len(path) == 0 {
		return source, nil
	}
	var inSource objpath.Path
	if source != nil {
		inSource = translate(path, o.built.Object, source.value)
		if value, _ := inSource.Get(source.value); len(inSource) == len(path) && reflect.DeepEqual(value, built) {
			return source, inSource
		}
	}
	for _, patch := range o.patches() {
		if at, ok := o.inPatch(patch, path, built); ok {
			return &patch, at
		}
	}
	// A label, an annotation or a namespace may be the kustomization's own.
	last := path[len(path)-1]
	for _, k := range o.kustomizations {
		var at objpath.Path
		objpath.Walk(k.value, func(path objpath.Path, value any) bool {
			if _, isText := value.(string); isText && at == nil && !last.IsIndex && last.Key != "name" && path[len(path)-1] == last && value == built {
				at = path
			}
			return true
		})
		if at != nil {
			return &fragment{document: k.document}, at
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
		pointer, _ := objpath.Of("path").Get(operation)
		text, _ := pointer.(string)
		steps := strings.Split(strings.TrimPrefix(text, "/"), "/")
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

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

func pointsAt(token string, step objpath.Step) bool {
	if step.IsIndex {
		return token == "-" || token == strconv.Itoa(step.Index)
	}
	return unescapePointer.Replace(token) == step.Key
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
