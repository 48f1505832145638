package workspace

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// kustomization is one kustomization file, and what it refers to.
type kustomization struct {
	path        string
	document    *input.Document
	value       any
	fault       *finding.Finding
	isComponent bool
	references  []reference
}

// reference is an entry that names a file, a folder or a URL, or that holds a patch inline.
type reference struct {
	at objpath.Path
	// field is the top-level field that holds it, such as resources.
	field string
	// path is from the working directory, and real its RealPath; both are empty for a URL or an inline patch.
	path, real string
	remote     string
	// nested is the kustomization of a folder.
	nested *kustomization
}

func (r reference) isPatch() bool {
	return strings.HasPrefix(r.field, "patches")
}

// kustomizations is the graph of all that were found, and of all that those lead to.
type kustomizations struct {
	byFolder map[string]*kustomization // by RealPath
	// used holds each file and folder that one of them refers to, by RealPath.
	used map[string]bool
	// built holds those that a root leads to.
	built map[string]bool
}

func newKustomizations() *kustomizations {
	return &kustomizations{byFolder: map[string]*kustomization{}, used: map[string]bool{}, built: map[string]bool{}}
}

// claimKustomizations returns the roots, and the files that are no kustomization.
func (r *reader) claimKustomizations(files []input.File) (roots, rest []input.File) {
	graph := r.kustomizations
	var found []input.File
	for _, file := range files {
		if graph.isKustomization(file) {
			found = append(found, file)
		} else {
			rest = append(rest, file)
		}
	}
	reached := map[*kustomization]bool{}
	for _, file := range found {
		if folder := filepath.Dir(file.Path); !graph.used[input.RealPath(folder)] {
			graph.load(folder).walk(reached, func(*kustomization) {})
		}
	}
	var others []input.File
	for _, file := range found {
		folder := filepath.Dir(file.Path)
		if k := graph.load(folder); k.isComponent || graph.used[input.RealPath(folder)] && reached[k] {
			others = append(others, file)
		} else { // nothing refers to it, or only a cycle does
			roots = append(roots, file)
			graph.markBuilt(k)
		}
	}
	for _, file := range others {
		if !graph.builds(filepath.Dir(file.Path)) {
			r.skip(file.Path, skipUnusedComponent)
		}
	}
	return roots, rest
}

const skipUnusedComponent = "part of a kustomize Component that no kustomization uses"

func (g *kustomizations) markBuilt(root *kustomization) {
	root.walk(map[*kustomization]bool{}, func(k *kustomization) {
		for _, ref := range k.references {
			g.built[ref.real] = true
		}
	})
}

// builds reports whether a file or folder is judged in the output of some root.
func (g *kustomizations) builds(path string) bool {
	return len(g.built) > 0 && g.built[input.RealPath(path)]
}

func (g *kustomizations) isKustomization(file input.File) bool {
	if !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(file.Path)) {
		return false
	}
	k := g.load(filepath.Dir(file.Path))
	if k == nil {
		return false
	}
	apiVersion, _ := objpath.Of("apiVersion").Get(k.value)
	name, _ := apiVersion.(string)
	return !strings.HasPrefix(name, "kustomize.toolkit.fluxcd.io/") // Flux's object of the same name
}

// load returns the kustomization of a folder; nil if it has none.
func (g *kustomizations) load(folder string) *kustomization {
	realFolder := input.RealPath(folder)
	if k, ok := g.byFolder[realFolder]; ok {
		return k
	}
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		file := input.File{Path: filepath.Join(folder, name)}
		data, err := file.Read(nil)
		if err != nil {
			continue
		}
		k := &kustomization{path: file.Path}
		g.byFolder[realFolder] = k
		for _, document := range input.Split(file.Path, data) {
			if k.value == nil && k.fault == nil {
				k.document = document
				k.value, k.fault = document.Value()
			}
		}
		kind, _ := objpath.Of("kind").Get(k.value)
		k.isComponent = kind == types.ComponentKind
		g.link(k)
		return k
	}
	return nil
}

// fileFields are the places in a kustomization that name files, with list indexes left out.
var fileFields = []string{
	"resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators",
	"patchesStrategicMerge", "patches", "patches.path", "patches.patch", "patchesJson6902.path", "patchesJson6902.patch", "replacements.path", "openapi.path",
	"configMapGenerator.files", "configMapGenerator.envs", "configMapGenerator.env", "secretGenerator.files", "secretGenerator.envs", "secretGenerator.env",
	"helmCharts.valuesFile", "helmCharts.additionalValuesFiles",
}

// remote matches what kustomize would fetch or clone.
var remote = regexp.MustCompile(`(?i)^(git::|[a-z]+://|[\w.-]+@[\w.-]+[:/]|github\.com[:/])`)

func (g *kustomizations) link(k *kustomization) {
	objpath.Walk(k.value, func(at objpath.Path, value any) bool {
		text, ok := value.(string)
		var keys []string
		for _, step := range at {
			if !step.IsIndex {
				keys = append(keys, step.Key)
			}
		}
		if !ok || !slices.Contains(fileFields, strings.Join(keys, ".")) {
			return true
		}
		ref := reference{at: at, field: keys[0]}
		if _, path, keyed := strings.Cut(text, "="); keyed && keys[len(keys)-1] == "files" {
			text = path
		}
		switch {
		case strings.Contains(text, "\n") || keys[len(keys)-1] == "patch" || strings.HasPrefix(text, "{"):
		case remote.MatchString(text):
			ref.remote = text
		default:
			if ref.path = text; !filepath.IsAbs(text) {
				ref.path = filepath.Join(filepath.Dir(k.path), text)
			}
			ref.real = input.RealPath(ref.path)
			g.used[ref.real] = true
			if info, err := os.Stat(ref.path); err == nil && info.IsDir() {
				ref.nested = g.load(ref.path)
			}
		}
		k.references = append(k.references, ref)
		return true
	})
}

// walk visits a kustomization and those below it, outermost first, passing over any in seen.
func (k *kustomization) walk(seen map[*kustomization]bool, visit func(*kustomization)) {
	if seen[k] {
		return
	}
	seen[k] = true
	visit(k)
	for _, ref := range k.references {
		if ref.nested != nil {
			ref.nested.walk(seen, visit)
		}
	}
}

// whyNotAlone gives the reason not to judge by itself a file that no root builds, or "".
func (g *kustomizations) whyNotAlone(manifest *input.Manifest) string {
	if len(g.byFolder) == 0 {
		return ""
	}
	path := input.RealPath(manifest.Path)
	if g.used[path] {
		return skipUnusedComponent
	}
	if manifest.Named {
		return ""
	}
	// Scaffolds keep patches that are switched off, by a comment or by never naming them.
	for folder := filepath.Dir(path); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		k := g.byFolder[folder]
		if k == nil {
			continue
		}
		within, _ := filepath.Rel(folder, path) // it is below folder
		within = filepath.ToSlash(within)
		if strings.Contains(strings.ToLower(within), "patch") && !strings.Contains(within, "dispatch") || bytes.Contains(k.document.Text, []byte("path: "+within)) {
			return "a kustomize patch that nothing uses"
		}
	}
	return ""
}
