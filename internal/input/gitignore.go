package input

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/kubeverdict/kubeverdict/internal/confine"
)

func segments(path string) []string {
	return strings.Split(filepath.ToSlash(path), "/")
}

// Ignored reports whether a .gitignore of the checkout names a path, which need not exist.
func Ignored(files *confine.Files, path string) bool {
	path = files.Real(path)
	return gitignore.NewMatcher(ignoresAbove(files, path)).Match(segments(path), false)
}

// inheritedIgnores returns none for a folder that is itself ignored: the user named it on purpose.
func inheritedIgnores(files *confine.Files, folder string) []gitignore.Pattern {
	patterns := ignoresAbove(files, folder)
	if gitignore.NewMatcher(patterns).Match(segments(folder), true) {
		return nil
	}
	return patterns
}

func ignoresAbove(files *confine.Files, path string) []gitignore.Pattern {
	var patterns []gitignore.Pattern
	for top := files.Checkout(path); top != "" && path != top; {
		path = filepath.Dir(path)
		patterns = slices.Concat(readIgnores(files, path, segments(path)), patterns)
	}
	return patterns
}

const ignoreFile = ".gitignore"

// readIgnores passes over a .gitignore that is a link, as git does.
func readIgnores(files *confine.Files, folder string, domain []string) []gitignore.Pattern {
	path := filepath.Join(folder, ignoreFile)
	if files.IsLink(path) {
		return nil
	}
	data, _ := files.ReadFile(path) // without it, nothing is ignored
	var patterns []gitignore.Pattern
	for line := range strings.Lines(string(Text(data))) {
		if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) != "" && line[0] != '#' {
			patterns = append(patterns, gitignore.ParsePattern(line, domain))
		}
	}
	return patterns
}
