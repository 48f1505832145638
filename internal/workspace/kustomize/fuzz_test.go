package kustomize

import (
	"strings"
	"testing"
)

func FuzzParseGit(f *testing.F) {
	for _, seed := range []string{
		"github.com/a/b/c?ref=v1", "git::https://example.com/a/b.git/c", "git@example.com:a/b//c?version=1", "https://example.com/a/_git/b/c", "https://example.com/a.yaml",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, entry string) {
		base, isGit := parseGit(entry)
		if isGit && (strings.Contains(base.URL+base.folder, "?") || !strings.Contains(entry, base.folder)) {
			t.Errorf("%q is read as %+v", entry, base)
		}
	})
}
