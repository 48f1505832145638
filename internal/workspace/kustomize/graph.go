package kustomize

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// kustomization is one kustomization file, and what it refers to. It does not change once it is loaded.
type kustomization struct {
	path string
	// realFolder is the one name of the folder that holds it.
	realFolder string
	// files is what it may read.
	files *confine.Files
	// document is nil for one that a deployer generates.
	document *input.Document
	// isEdited is set if value holds more than document does.
	isEdited   bool
	value      any
	fault      *finding.Finding
	references []*reference
}

// reference is an entry that names a file, a folder or a URL, or that holds a patch inline.
type reference struct {
	in *kustomization
	at objpath.Path
	// field is the top-level field that holds it, such as resources.
	field string
	// text is the entry as it is written.
	text string
	// path is from the working directory. It is empty for a URL or an inline patch.
	path string
	// real is the one name of path.
	real     string
	isRemote bool
	isFolder bool
	// err says why path cannot be read.
	err error
	// nested is the kustomization of a folder.
	nested *kustomization
}

func (r *reference) isPatch() bool    { return strings.HasPrefix(r.field, "patches") }
func (r *reference) isResource() bool { return r.field == "resources" || r.field == "bases" }
func (r *reference) isFile() bool     { return r.path != "" && !r.isFolder }

func (k *kustomization) folder() string { return filepath.Dir(k.path) }

func (k *kustomization) isComponent() bool {
	return objpath.Of("kind").Text(k.value) == types.ComponentKind
}

func (k *kustomization) has(field string) bool {
	return objpath.Of(field).IsIn(k.value)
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

// graph holds each kustomization that was asked for, and all that those lead to.
type graph struct {
	mu sync.Mutex
	// byFolder is keyed by real path.
	byFolder map[string]*kustomization
}

// find returns the kustomization of a folder; nil if it has none.
func (g *graph) find(files *confine.Files, folder string) *kustomization {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.load(files.For(folder), folder)
}

// adopt gives a kustomization a value that is not on disk, and finds its references.
func (g *graph) adopt(k *kustomization, value *types.Kustomization) {
	data, _ := json.Marshal(value) // It came from JSON.
	_ = json.Unmarshal(data, &k.value)
	k.isEdited = true
	g.mu.Lock()
	defer g.mu.Unlock()
	g.link(k)
}

func (g *graph) load(files *confine.Files, folder string) *kustomization {
	realFolder := files.Real(folder)
	if k, ok := g.byFolder[realFolder]; ok {
		return k
	}
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		path := filepath.Join(folder, name)
		if !files.Exists(path) || files.IsFolder(path) {
			continue
		}
		k := &kustomization{path: path, realFolder: realFolder, files: files}
		k.read()
		if g.byFolder == nil {
			g.byFolder = map[string]*kustomization{}
		}
		g.byFolder[realFolder] = k
		g.link(k)
		return k
	}
	return nil
}

func (k *kustomization) read() {
	k.document = &input.Document{File: k.path, Line: 1, Column: 1}
	data, err := k.files.ReadFile(k.path)
	if err != nil {
		k.fault = finding.Unreadable.At(finding.Place{File: k.path}, confine.Cause(err).Error())
		return
	}
	for _, document := range input.Split(k.path, data) {
		if k.value == nil && k.fault == nil {
			k.document = document
			k.value, k.fault = document.Value()
		}
	}
}

// fileFields are the places in a kustomization that name files, with list indexes left out.
var fileFields = []string{
	"resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators",
	"patchesStrategicMerge", "patches", "patches.path", "patches.patch", "patchesJson6902.path", "patchesJson6902.patch",
	"replacements.path", "openapi.path",
	"configMapGenerator.files", "configMapGenerator.envs", "configMapGenerator.env",
	"secretGenerator.files", "secretGenerator.envs", "secretGenerator.env",
	"helmCharts.valuesFile", "helmCharts.additionalValuesFiles",
}

// remote matches what kustomize would fetch or clone.
var remote = regexp.MustCompile(`(?i)^(git::|[a-z]+://|[\w.-]+@[\w.-]+[:/]|github\.com[:/])`)

func (g *graph) link(k *kustomization) {
	objpath.Walk(k.value, func(at objpath.Path, value any) bool {
		text, isText := value.(string)
		if !isText {
			return true
		}
		var keys []string
		for _, step := range at {
			if !step.IsIndex {
				keys = append(keys, step.Key)
			}
		}
		if !slices.Contains(fileFields, strings.Join(keys, ".")) {
			return true
		}
		ref, last := &reference{in: k, at: at, field: keys[0], text: text}, keys[len(keys)-1]
		if _, path, keyed := strings.Cut(text, "="); keyed && last == "files" {
			text = path
		}
		switch {
		case text == "" || strings.Contains(text, "\n") || last == "patch" || strings.HasPrefix(text, "{"):
		case remote.MatchString(text):
			ref.isRemote = true
		default:
			g.follow(ref, text)
		}
		k.references = append(k.references, ref)
		return true
	})
}

func (g *graph) follow(ref *reference, path string) {
	k, files := ref.in, ref.in.files
	ref.path, ref.real = path, files.Real(path)
	if !filepath.IsAbs(path) {
		// kustomize goes up from the folder that a link leads to, and not from the link.
		ref.path, ref.real = filepath.Join(k.folder(), path), files.Real(filepath.Join(k.realFolder, path))
		if files.Real(ref.path) != ref.real {
			ref.path = ref.real
		}
	}
	info, err := files.Stat(ref.path)
	if errors.Is(err, confine.ErrOutside) && !filepath.IsAbs(path) && (ref.isResource() || ref.field == "components") {
		if wider, refusal := files.ReachBase(ref.path); refusal == nil {
			files = wider
			info, err = files.Stat(ref.path)
		}
	}
	ref.err, ref.isFolder = err, err == nil && info.IsDir()
	if ref.isFolder {
		ref.nested = g.load(files, ref.path)
	}
}
