package lock

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubeverdict/kubeverdict/internal/confine"
)

func FuzzRead(f *testing.F) {
	const head = "apiVersion: kubeverdict/v1\nkind: Lock\nsources:\n"
	digest := "sha256:" + strings.Repeat("0", 64)
	f.Add(head + "- {type: chart, url: 'https://charts.example.com', name: web, version: ^1.0.0, resolved: 1.2.0, digest: '" + digest + "'}")
	f.Add(head + "- {type: git, url: 'ssh://git@example.com/a', revision: 'on', resolved: '1e3', digest: '" + digest + "'}\n- {type: schema, name: a/b_v1.json}")
	f.Add(head + "- null")
	folder := f.TempDir()
	read := func(t *testing.T, text []byte) (Lock, error) {
		path := filepath.Join(folder, FileName)
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		return Read(confine.New(true, folder), path)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := read(t, []byte(text))
		if err != nil {
			return
		}
		written, err := first.Marshal()
		if err != nil {
			t.Fatal(err)
		}
		if second, err := read(t, written); err != nil || !maps.Equal(first, second) {
			t.Errorf("%v was written as\n%s\nand read as %v, %v", first, written, second, err)
		}
	})
}

func FuzzPublic(f *testing.F) {
	f.Add("user", "example.com/a?ref=main")
	f.Add("a@b", "example.com:8443?token=x")
	f.Fuzz(func(t *testing.T, user, rest string) {
		const password = "made-up-password"
		if strings.Contains(user+rest, password) || strings.Contains(user, "/") {
			return
		}
		public := Public("https://" + user + ":" + password + "@" + rest)
		if strings.Contains(public, password) {
			t.Errorf("the password is still in %q", public)
		}
	})
}
