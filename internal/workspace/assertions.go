package workspace

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// findAssertions returns the real paths of the files that Chainsaw tests compare with a cluster. They are parts of objects, and are never applied.
func (r *reader) findAssertions() sets.Set[string] {
	found := sets.New[string]()
	for _, manifest := range r.manifests {
		for _, item := range manifest.Items {
			if item.Object != nil && item.Object.GroupVersionKind().Group == "chainsaw.kyverno.io" {
				r.addAssertions(found, item.Object.Object, filepath.Dir(manifest.Path))
			}
		}
	}
	return found
}

func (r *reader) addAssertions(to sets.Set[string], test map[string]any, folder string) {
	objpath.Walk(test, func(path objpath.Path, value any) bool {
		operation, _ := value.(map[string]any)
		if pattern, ok := operation["file"].(string); ok && slices.Contains([]string{"assert", "error"}, path[len(path)-1].Key) {
			within := filepath.Join(folder, filepath.Dir(pattern))
			names, _ := fs.Glob(r.files.FS(within), filepath.Base(pattern)) // A malformed pattern names no file.
			for _, name := range names {
				to.Insert(r.files.Real(filepath.Join(within, name)))
			}
		}
		return true
	})
}

// kuttl knows its assertions by their names.
var kuttlAssertion = regexp.MustCompile(`^\d+-(assert|errors)(-[^.]+)?\.yaml$`)

// isAssertion is false for a file that the user named, who wants its verdict.
func (r *reader) isAssertion(file input.File, found sets.Set[string]) bool {
	return !file.Named && (kuttlAssertion.MatchString(filepath.Base(file.Path)) || len(found) > 0 && found.Has(r.files.Real(file.Path)))
}
