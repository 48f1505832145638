package input

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
)

func segments(path string) []string {
	return strings.Split(filepath.ToSlash(path), "/")
}

// GitRoot returns the top of the checkout that holds a folder, given as a RealPath; "" if there is none.
func GitRoot(folder string) string {
	for !exists(filepath.Join(folder, ".git")) {
		parent := filepath.Dir(folder)
		if parent == folder {
			return ""
		}
		folder = parent
	}
	return folder
}

// IsIgnored reports whether a .gitignore of the checkout names a path, which need not exist.
func IsIgnored(path string) bool {
	path = RealPath(path)
	return gitignore.NewMatcher(ignoresAbove(path)).Match(segments(path), false)
}

// inheritedIgnores returns none for a folder that is itself ignored: the user named it on purpose.
func inheritedIgnores(folder string) []gitignore.Pattern {
	patterns := ignoresAbove(folder)
	if gitignore.NewMatcher(patterns).Match(segments(folder), true) {
		return nil
	}
	return patterns
}

func ignoresAbove(path string) []gitignore.Pattern {
	var patterns []gitignore.Pattern
	for top := GitRoot(path); top != "" && path != top; {
		path = filepath.Dir(path)
		patterns = slices.Concat(readIgnores(path, segments(path)), patterns)
	}
	return patterns
}

func readIgnores(folder string, domain []string) []gitignore.Pattern {
	data, _ := os.ReadFile(filepath.Join(folder, ".gitignore")) // most folders have none
	var patterns []gitignore.Pattern
	for line := range strings.Lines(string(decodeText(data))) {
		if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) != "" && line[0] != '#' {
			patterns = append(patterns, gitignore.ParsePattern(line, domain))
		}
	}
	return patterns
}
