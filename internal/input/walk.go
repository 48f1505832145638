package input

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
)

// Skipped is a file or folder that was passed over.
type Skipped struct {
	File   string `json:"file"`
	Reason string `json:"reason"`
}

// Walker finds the files under paths, each once, in order of name. It follows
// symbolic links, and passes over what is hidden.
type Walker struct {
	// Repository also passes over what .gitignore names, and the folders of package managers.
	Repository bool

	Files   []File
	Skipped []Skipped

	seen map[string]bool // by RealPath
}

// Find returns the files under paths.
func Find(paths []string) ([]File, error) {
	var walker Walker
	err := walker.Walk(paths)
	return walker.Files, err
}

// RealPath is the one name of a file, whichever way it was reached.
func RealPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// Walk fails only for a path that does not exist.
func (w *Walker) Walk(paths []string) error {
	w.seen = map[string]bool{}
	for _, path := range paths {
		if path != Stdin {
			info, err := os.Stat(path)
			if err != nil {
				return err
			}
			if info.IsDir() {
				top := folder{path: path, real: RealPath(path)}
				top.segments = segments(top.real)
				if w.Repository {
					top.ignores = inheritedIgnores(top.real)
				}
				w.walk(top)
				continue
			}
		}
		if w.first(RealPath(path)) {
			w.Files = append(w.Files, File{Path: path, Named: true, Relative: filepath.Base(path)})
		}
	}
	return nil
}

func (w *Walker) first(realPath string) bool {
	seen := w.seen[realPath]
	w.seen[realPath] = true
	return !seen
}

type folder struct {
	path, relative, real string
	// segments is the folder's place for gitignore, which does not resolve links.
	segments []string
	ignores  []gitignore.Pattern
}

func (w *Walker) walk(parent folder) {
	if !w.first(parent.real) {
		return
	}
	entries, err := os.ReadDir(parent.path)
	if err != nil {
		w.Files = append(w.Files, File{Path: parent.path, Err: err})
		return
	}
	if w.Repository {
		parent.ignores = slices.Concat(parent.ignores, readIgnores(parent.path, parent.segments))
	}
	for _, entry := range entries {
		name := entry.Name()
		child := folder{
			path: filepath.Join(parent.path, name), relative: filepath.Join(parent.relative, name), real: filepath.Join(parent.real, name),
			segments: append(slices.Clip(parent.segments), name), ignores: parent.ignores,
		}
		isFolder := entry.IsDir()
		var broken error
		if entry.Type()&os.ModeSymlink != 0 {
			var target os.FileInfo
			target, broken = os.Stat(child.path)
			isFolder, child.real = broken == nil && target.IsDir(), RealPath(child.path)
		}
		if name == ".git" || !isFolder && !isManifestName(name) && (broken == nil || errors.Is(broken, os.ErrNotExist)) {
			continue
		}
		switch reason := w.whySkip(parent, child, isFolder); {
		case reason != "":
			w.Skipped = append(w.Skipped, Skipped{File: child.path, Reason: reason})
		case isFolder:
			w.walk(child)
		case w.first(child.real):
			w.Files = append(w.Files, File{Path: child.path, Relative: child.relative, Err: broken})
		}
	}
}

func (w *Walker) whySkip(parent, child folder, isFolder bool) string {
	switch name := filepath.Base(child.path); {
	case strings.HasPrefix(name, "."):
		return "hidden"
	case isFolder && strings.HasPrefix(parent.real+string(filepath.Separator), strings.TrimSuffix(child.real, string(filepath.Separator))+string(filepath.Separator)):
		return SkipLoop
	case !w.Repository:
	case gitignore.NewMatcher(parent.ignores).Match(child.segments, isFolder):
		return "named in .gitignore"
	case isFolder && (name == "node_modules" || name == "vendor" && exists(filepath.Join(child.path, "modules.txt"))):
		return "holds other projects' code"
	}
	return ""
}

// SkipLoop is the reason for a link to a folder that holds it.
const SkipLoop = "a loop of symbolic links"

// isManifestName has the extensions that kubectl reads from a folder, and the one kustomize file with none.
func isManifestName(name string) bool {
	return name == "Kustomization" || slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
