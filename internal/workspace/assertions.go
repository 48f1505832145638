package workspace

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// assertions holds the files that Chainsaw tests compare with a cluster. They are parts of objects, and are never applied.
type assertions struct {
	from *confine.Files
	// files holds real paths.
	files sets.Set[string]
}

func findAssertions(from *confine.Files, manifests []input.Manifest) assertions {
	found := assertions{from: from, files: sets.New[string]()}
	for _, manifest := range manifests {
		for _, item := range manifest.Items {
			if item.Object != nil && item.Object.GroupVersionKind().Group == "chainsaw.kyverno.io" {
				found.addNamedBy(item.Object.Object, filepath.Dir(manifest.Path))
			}
		}
	}
	return found
}

func (a assertions) addNamedBy(test map[string]any, folder string) {
	objpath.Walk(test, func(path objpath.Path, value any) bool {
		operation, _ := value.(map[string]any)
		if pattern, ok := operation["file"].(string); ok && slices.Contains([]string{"assert", "error"}, path[len(path)-1].Key) {
			within := filepath.Join(folder, filepath.Dir(pattern))
			names, _ := fs.Glob(a.from.FS(within), filepath.Base(pattern)) // A malformed pattern names no file.
			for _, name := range names {
				a.files.Insert(a.from.Real(filepath.Join(within, name)))
			}
		}
		return true
	})
}

// kuttl knows its assertions by their names.
var kuttlAssertion = regexp.MustCompile(`^\d+-(assert|errors)(-[^.]+)?\.yaml$`)

// holds is false for a file that the user named, who wants its verdict.
func (a assertions) holds(file input.File) bool {
	return !file.Named && (kuttlAssertion.MatchString(filepath.Base(file.Path)) || len(a.files) > 0 && a.files.Has(a.from.Real(file.Path)))
}
