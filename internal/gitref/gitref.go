// Package gitref gives paths as they were at a git revision.
package gitref

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/confine"
)

// Export writes the tree of a revision into an empty folder, and returns where
// each path lies in it, leaving out those that did not exist then. The checkout
// is that of the first path; its own files and index stay as they are.
func Export(revision string, paths []string, into string) ([]string, error) {
	if revision == "" || strings.HasPrefix(revision, "-") {
		return nil, fmt.Errorf("%q is not a revision", revision)
	}
	top := new(confine.Files).Checkout(paths[0])
	if top == "" {
		return nil, fmt.Errorf("%s is not in a git checkout", paths[0])
	}
	tree := filepath.Join(into, "tree")
	// The whole tree, since a kustomization may refer to any of it.
	for _, args := range [][]string{{"read-tree", revision}, {"checkout-index", "--all", "--prefix=" + filepath.ToSlash(tree) + "/"}} {
		git := exec.Command("git", append([]string{"-C", top, "-c", "core.sparseCheckout=false"}, args...)...)
		git.Env = append(os.Environ(), "GIT_INDEX_FILE="+filepath.Join(into, "index"), "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none", "GIT_LFS_SKIP_SMUDGE=1")
		if output, err := git.CombinedOutput(); err != nil {
			return nil, errors.Join(fmt.Errorf("git %s: %w", args[0], err), errors.New(string(bytes.TrimSpace(output))))
		}
	}
	var exported []string
	for _, path := range paths {
		within, err := filepath.Rel(top, new(confine.Files).Real(path))
		if path == "-" || err != nil || !filepath.IsLocal(within) {
			return nil, fmt.Errorf("%s is not a file or folder of the checkout", path)
		}
		if _, err := os.Stat(filepath.Join(tree, within)); err == nil {
			exported = append(exported, filepath.Join(tree, within))
		}
	}
	return exported, nil
}
