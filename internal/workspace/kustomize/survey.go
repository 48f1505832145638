package kustomize

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// Survey says which of a repository's files belong to kustomizations.
type Survey struct {
	// Roots holds the kustomizations that no other includes.
	Roots []Root
	// Unused holds the kustomizations that no root leads to: Components, and their parts.
	Unused []input.File
	// Others holds the files that are no kustomization.
	Others []input.File

	builder  *Builder
	files    *confine.Files
	byFolder map[string]*kustomization
	// used holds the real path of each file and folder that a kustomization refers to.
	used sets.Set[string]
	// built holds those of used that a root leads to.
	built sets.Set[string]
	// resources holds the objects in the files of a kustomization, once they are needed.
	resources map[*kustomization][]*input.Item
}

// Root is a kustomization that no other includes.
type Root struct {
	input.File
	// Resources holds the real paths of the files whose objects it builds.
	Resources []string
}

// SkipUnused is the reason not to judge a part of a Component that nothing uses.
const SkipUnused = "part of a kustomize Component that no kustomization uses"

const skipPatch = "a kustomize patch that nothing uses"

// Survey loads the kustomizations among some files, and builds none.
func (b *Builder) Survey(from *confine.Files, files []input.File) *Survey {
	s := &Survey{
		builder: b, files: from, byFolder: map[string]*kustomization{}, resources: map[*kustomization][]*input.Item{},
		used: sets.New[string](), built: sets.New[string](),
	}
	var found []input.File
	var loaded []*kustomization
	seen := map[*kustomization]bool{}
	for _, file := range files {
		k := b.kustomizationIn(from, file)
		if k == nil {
			s.Others = append(s.Others, file)
			continue
		}
		found, loaded = append(found, file), append(loaded, k)
		k.walk(seen, func(k *kustomization) {
			s.byFolder[k.realFolder] = k
			for _, ref := range k.references {
				s.used.Insert(ref.real)
			}
		})
	}

	reached := map[*kustomization]bool{}
	for _, k := range loaded {
		if !s.used.Has(k.realFolder) {
			k.walk(reached, func(*kustomization) {})
		}
	}
	for i, k := range loaded {
		// One that only a cycle refers to is a root too, so that kustomize reports the cycle.
		if !k.isComponent() && (!s.used.Has(k.realFolder) || !reached[k]) {
			s.addRoot(found[i], k)
		}
	}
	for i, k := range loaded {
		if !s.built.Has(k.realFolder) {
			s.Unused = append(s.Unused, found[i])
		}
	}
	return s
}

func (b *Builder) kustomizationIn(from *confine.Files, file input.File) *kustomization {
	if !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(file.Path)) {
		return nil
	}
	k := b.graph.find(from, filepath.Dir(file.Path))
	if k == nil {
		return nil
	}
	// Other programs have objects of the kind Kustomization, which people keep under the same file name.
	if k.has("spec") && !strings.HasPrefix(objpath.Of("apiVersion").Text(k.value), "kustomize.config.k8s.io/") {
		return nil
	}
	return k
}

func (s *Survey) addRoot(file input.File, k *kustomization) {
	root := Root{File: file}
	s.built.Insert(k.realFolder)
	for _, ref := range s.builder.newTree(k, Request{}).references {
		s.built.Insert(ref.real)
		if ref.isResource() && ref.isFile() {
			root.Resources = append(root.Resources, ref.real)
		}
	}
	s.Roots = append(s.Roots, root)
}

// Builds reports whether a file is judged in the output of some root.
func (s *Survey) Builds(path string) bool {
	return len(s.built) > 0 && s.built.Has(s.files.Real(path))
}

// IsBesideKustomization reports whether a file's own folder has one.
func (s *Survey) IsBesideKustomization(path string) bool {
	return len(s.byFolder) > 0 && s.byFolder[filepath.Dir(s.files.Real(path))] != nil
}

// WhyNotAlone gives the reason not to judge by itself a file that no root builds, or "".
func (s *Survey) WhyNotAlone(manifest *input.Manifest) string {
	if len(s.byFolder) == 0 {
		return ""
	}
	path := s.files.Real(manifest.Path)
	if s.used.Has(path) {
		return SkipUnused
	}
	if manifest.Named {
		return ""
	}
	// Scaffolds keep patches that are switched off, by a comment or by never naming them.
	for folder := filepath.Dir(path); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		k := s.byFolder[folder]
		if k == nil {
			continue
		}
		within := filepath.ToSlash(path[len(folder)+1:])
		calledPatch := strings.Contains(strings.ToLower(within), "patch") && !strings.Contains(within, "dispatch")
		if calledPatch || bytes.Contains(k.document.Text, []byte("path: "+within)) {
			return skipPatch
		}
		if folder == filepath.Dir(path) && s.patchesAll(k, manifest.Items) {
			return skipPatch
		}
	}
	return ""
}

// patchesAll reports whether each item names an object of a kustomization, and holds only a part of its spec.
func (s *Survey) patchesAll(k *kustomization, items []*input.Item) bool {
	if s.resources[k] == nil {
		s.resources[k] = s.builder.newTree(k, Request{}).resources()
	}
	isWhole := func(item *input.Item) bool {
		return !slices.ContainsFunc(s.resources[k], func(whole *input.Item) bool { return isPartOf(item, whole) })
	}
	return len(items) > 0 && !slices.ContainsFunc(items, isWhole)
}

func isPartOf(part, whole *input.Item) bool {
	if part.Object == nil || part.Object.GetKind() != whole.Object.GetKind() || part.Object.GetName() != whole.Object.GetName() {
		return false
	}
	if a, b := part.Object.GetNamespace(), whole.Object.GetNamespace(); a != b && a != "" && b != "" {
		return false
	}
	some, _ := part.Object.Object["spec"].(map[string]any)
	all, _ := whole.Object.Object["spec"].(map[string]any)
	return len(some) < len(all) && sets.KeySet(all).IsSuperset(sets.KeySet(some))
}
