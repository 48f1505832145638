package kustomize

import (
	"maps"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// parsedObject is one that kustomize gave.
type parsedObject struct {
	items []*input.Item
	// file is where it started, from the folder of the build. It is empty if we cannot tell.
	file string
}

func (t *tree) parse(objects []builtObject) []parsedObject {
	parsed := make([]parsedObject, len(objects))
	for i, built := range objects {
		parsed[i] = parsedObject{t.builder.Shelf.Built(built.JSON), built.File}
	}
	return parsed
}

// subject is empty unless it is one object.
func (o parsedObject) subject() finding.Subject {
	if len(o.items) != 1 {
		return finding.Subject{}
	}
	return o.items[0].Subject()
}

// start is an object as it enters a build.
type start struct {
	kind schema.GroupVersionKind
	name string
	// path is that of the file that holds or generates it, from the real folder of its kustomization.
	path string
}

func startsOf(path string, items []*input.Item) (starts []start) {
	for _, item := range items {
		if item.Object != nil {
			starts = append(starts, start{item.Object.GroupVersionKind(), item.Object.GetName(), path})
		}
	}
	return starts
}

// findFiles gives each object its file without kustomize's help, and reports whether it could.
// A build keeps the order of its objects, so if none is dropped their places tell. Otherwise each needs a name that only one file has.
func (t *tree) findFiles(objects []parsedObject) bool {
	if len(objects) == 0 {
		return true
	}
	root := t.kustomizations[0]
	starts := t.starts(root, nil)
	inOrder := !root.has("sortOptions") && slices.EqualFunc(starts, objects, func(s start, o parsedObject) bool { return s.kind.Kind == o.subject().Kind })
	paths := map[finding.Subject]sets.Set[string]{}
	for i := 0; !inOrder && i < len(starts); i++ {
		key := finding.Subject{Kind: starts[i].kind.Kind, Name: starts[i].name}
		paths[key] = paths[key].Union(sets.New(starts[i].path))
	}
	for i, object := range objects {
		const hashLength = len("-5g7c2m8tdk") // A generator adds one to the name.
		key := finding.Subject{Kind: object.subject().Kind, Name: object.subject().Name}
		if hashAt := len(key.Name) - hashLength; paths[key] == nil && generatorFields[key.Kind] != "" && hashAt > 0 {
			key.Name = key.Name[:hashAt]
		}
		switch {
		case inOrder:
			objects[i].file, _ = filepath.Rel(root.realFolder, starts[i].path) // Both are absolute.
		case len(paths[key]) == 1:
			objects[i].file, _ = filepath.Rel(root.realFolder, paths[key].UnsortedList()[0])
		default:
			return false
		}
	}
	return true
}

// starts adds those of a kustomization in the order in which kustomize takes them. The build has worked, so there is no cycle.
func (t *tree) starts(k *kustomization, all []start) []start {
	addInserted := func(entry string) {
		for _, path := range t.insertedFor[listing{k, entry}] {
			all = append(all, startsOf(path, t.inserted[path])...)
		}
	}
	addListed := func(field string) {
		for _, ref := range k.references {
			switch {
			case ref.field != field:
			case ref.nested != nil:
				all = t.starts(ref.nested, all)
			case ref.isRemote:
				addInserted(ref.text)
			case ref.path != "":
				all = append(all, startsOf(filepath.Join(k.realFolder, ref.text), t.read(ref.path))...)
			}
		}
	}
	addListed("resources")
	addInserted("")
	addListed("bases")
	for _, kind := range slices.Sorted(maps.Keys(generatorFields)) {
		for _, entry := range k.generators(kind) {
			if !amends(types.GeneratorArgs{Behavior: objpath.Of("behavior").Text(entry)}) {
				all = append(all, start{schema.GroupVersionKind{Version: "v1", Kind: kind}, objpath.Of("name").Text(entry), filepath.Join(k.realFolder, filepath.Base(k.path))})
			}
		}
	}
	addListed("components")
	return all
}

// collect gives the objects their origins, and adds them to a result.
func (t *tree) collect(objects []parsedObject, result *Result) {
	root := t.kustomizations[0]
	result.origins = map[*input.Item]*origin{}
	for _, object := range objects {
		o := origin{tree: t, file: root.path}
		if object.file != "" {
			o.file, o.inserted = filepath.Join(root.folder(), object.file), t.inserted[filepath.Join(root.realFolder, object.file)]
		}
		for _, item := range object.items {
			if item.Document.File = o.file; item.Fault != nil {
				item.Fault.Place = finding.Place{File: o.file}
			} else {
				result.origins[item] = o.attach(item)
			}
			result.Items = append(result.Items, item)
		}
	}
}
