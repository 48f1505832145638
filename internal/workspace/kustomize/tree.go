package kustomize

import (
	"slices"
	"sync"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// tree is the files of one build. They are read only when there is something to point at.
type tree struct {
	builder *Builder
	request Request
	// kustomizations starts with the root, and references holds those of each in turn.
	kustomizations []*kustomization
	references     []*reference
	// inserted holds the objects that we put in, by the real path of the file that we made for them.
	inserted map[string][]*input.Item
	// insertedFor holds those paths by the entry that they replace. The empty entry is the end of the resources.
	insertedFor map[listing][]string
	// absent holds, by path, why a resource that some step may yet make is not there.
	absent  map[string]*finding.Finding
	patches func() []fragment
}

// listing is an entry of a kustomization's resources.
type listing struct {
	in   *kustomization
	text string
}

func (b *Builder) newTree(root *kustomization, request Request) *tree {
	t := &tree{builder: b, request: request, absent: map[string]*finding.Finding{}, inserted: map[string][]*input.Item{}, insertedFor: map[listing][]string{}}
	root.walk(map[*kustomization]bool{}, func(k *kustomization) {
		t.kustomizations, t.references = append(t.kustomizations, k), append(t.references, k.references...)
	})
	t.patches = sync.OnceValue(t.readPatches)
	return t
}

// reader returns what one of the kustomizations may read a file by. If none may, that reads nothing.
func (t *tree) reader(path string) *confine.Files {
	for _, k := range t.kustomizations {
		if k.files.Check(path) == nil {
			return k.files
		}
	}
	return &confine.Files{}
}

// bytes is nil for a file that cannot be read, which kustomize reports.
func (t *tree) bytes(path string) []byte {
	data, _ := t.reader(path).ReadFile(path)
	return data
}

func (t *tree) read(path string) []*input.Item {
	return t.shelved(t.reader(path), path)
}

func (t *tree) shelved(files *confine.Files, path string) []*input.Item {
	return t.builder.Shelf.Items(path, files.Digest(path), func() []byte {
		data, _ := files.ReadFile(path) // What cannot be read holds nothing.
		return data
	})
}

// resources returns the objects as the files have them.
func (t *tree) resources() []*input.Item {
	items := []*input.Item{}
	for _, ref := range t.references {
		if ref.isResource() && ref.isFile() {
			items = append(items, t.read(ref.path)...)
		}
	}
	return slices.DeleteFunc(items, func(item *input.Item) bool { return item.Object == nil })
}

// start is the place of a fault in the build as a whole.
func (t *tree) start() finding.Place {
	if root := t.kustomizations[0]; root.document != nil || t.request.Declared == nil {
		return finding.Place{File: root.path}
	}
	return t.request.Declared.Locate(nil)
}

// place is where a reference is written: in the kustomization, or in the object that edits it.
func (t *tree) place(ref *reference) finding.Place {
	if ref.in.wrote(ref.at) {
		place, _ := ref.in.document.Locate(ref.at)
		return place
	}
	if t.request.Declared != nil {
		if at := findText(t.request.Declared.Object.Object, ref.text); at != nil {
			return t.request.Declared.Locate(at)
		}
	}
	return t.start()
}

// wrote reports whether a value is in the kustomization's own file. An edit only adds to the end of a list.
func (k *kustomization) wrote(at objpath.Path) bool {
	if !k.isEdited || k.document == nil {
		return k.document != nil
	}
	_, exact := k.document.Locate(at)
	return exact
}

// findFirst returns the path of the first value that passes a test, or nil.
func findFirst(root any, passes func(path objpath.Path, value any) bool) (found objpath.Path) {
	objpath.Walk(root, func(path objpath.Path, value any) bool {
		if found == nil && passes(path, value) {
			found = path
		}
		return found == nil
	})
	return found
}

func findText(root any, text string) objpath.Path {
	return findFirst(root, func(_ objpath.Path, value any) bool { return value == any(text) })
}

// readPatches returns the patch that is applied last first, since its values are those that stay.
func (t *tree) readPatches() []fragment {
	var patches []fragment
	for _, k := range t.kustomizations {
		for _, ref := range slices.Backward(k.references) {
			switch {
			case !ref.isPatch() || ref.isRemote:
			case ref.path != "":
				patches = append(patches, fragmentsOf(input.Split(ref.path, t.bytes(ref.path)))...)
			default:
				patches = append(patches, t.inlinePatch(ref)...)
			}
		}
	}
	return patches
}

// inlinePatch places a patch line by line if it is a block of text in a file, and otherwise at its first line.
func (t *tree) inlinePatch(ref *reference) []fragment {
	if ref.in.wrote(ref.at) {
		if documents := ref.in.document.Embedded(ref.at); documents != nil {
			return fragmentsOf(documents)
		}
	} else if t.request.Declared != nil && t.builder.Repository != nil {
		place := t.place(ref)
		for _, item := range t.shelved(t.builder.Repository, place.File) { // Without the file, the first line will do.
			if item.Object == nil {
				continue
			}
			if at := findText(item.Object.Object, ref.text); at != nil && item.Locate(at).Line == place.Line {
				if documents := item.Document.Embedded(slices.Concat(item.Root, at)); documents != nil {
					return fragmentsOf(documents)
				}
			}
		}
	}
	patches := fragmentsOf(input.Split(ref.in.path, []byte(ref.text)))
	for i := range patches {
		patches[i].locate = func(objpath.Path) finding.Place { return t.place(ref) }
	}
	return patches
}
