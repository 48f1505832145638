//go:build unix

package confine_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/kubeverdict/kubeverdict/internal/confine"
)

// layout maps a path to its text, or to "-> target" for a link.
var layout = map[string]string{
	"repo/.git/config":        "token",
	"repo/app/a.yaml":         "a",
	"repo/common/b.yaml":      "b",
	"repo/app/inside.yaml":    "-> ../common/b.yaml",
	"repo/app/and-back.yaml":  "-> ../../repo/common/b.yaml",
	"repo/app/out.yaml":       "-> ../../outside/private",
	"repo/app/hop.yaml":       "-> out.yaml",
	"repo/app/dangling.yaml":  "-> ../../outside/missing",
	"repo/app/token.yaml":     "-> ../.git/config",
	"repo/more":               "-> ../outside",
	"repo-sibling/c.yaml":     "c",
	"outside/private":         "private",
	"base/kustomization.yaml": "base",
	"base/out.yaml":           "-> ../outside/private",
	"other/.git/config":       "token",
	"other/named.yaml":        "named",
	"other/rest.yaml":         "rest",
	"plain/app/a.yaml":        "a",
	"plain/app/up.yaml":       "-> ../b.yaml",
	"plain/b.yaml":            "b",
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onDisk writes the layout into a new working directory, and returns the same as a fake.
func onDisk(t *testing.T) fs.FS {
	t.Chdir(t.TempDir())
	fake := fstest.MapFS{}
	for path, text := range layout {
		must(t, os.MkdirAll(filepath.Dir(path), 0o777))
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			must(t, os.Symlink(target, path))
			fake[path] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		} else {
			must(t, os.WriteFile(path, []byte(text), 0o666))
			fake[path] = &fstest.MapFile{Data: []byte(text)}
		}
	}
	return fake
}

func TestReadFile(t *testing.T) {
	fake := onDisk(t)
	for _, c := range []struct {
		name, named, path, want string
		strict                  bool
		err                     error
	}{
		{name: "a file of the folder", named: "repo/app", path: "repo/app/a.yaml", want: "a"},
		{name: "elsewhere in the checkout", named: "repo/app", path: "repo/common/b.yaml", want: "b"},
		{name: "a link that stays inside", named: "repo/app", path: "repo/app/inside.yaml", want: "b"},
		{name: "a link that comes back", named: "repo/app", path: "repo/app/and-back.yaml", want: "b"},
		{name: "a missing file", named: "repo/app", path: "repo/app/none.yaml", err: fs.ErrNotExist},
		{name: "a link that leaves", named: "repo/app", path: "repo/app/out.yaml", err: confine.ErrOutside},
		{name: "a link to such a link", named: "repo/app", path: "repo/app/hop.yaml", err: confine.ErrOutside},
		{name: "what is missing outside is not told", named: "repo", path: "repo/app/dangling.yaml", err: confine.ErrOutside},
		{name: "through a linked folder", named: "repo", path: "repo/more/private", err: confine.ErrOutside},
		{name: "up from a linked folder", named: "repo", path: "repo/more/../repo-sibling/c.yaml", err: confine.ErrOutside},
		{name: "a sibling with the same prefix", named: "repo", path: "repo-sibling/c.yaml", err: confine.ErrOutside},
		{name: "git's configuration", named: "repo", path: "repo/app/token.yaml", err: confine.ErrGitFolder},
		{name: "a target that is named too", named: "repo outside", path: "repo/app/out.yaml", want: "private"},
		{name: "a link that is named", named: "repo/app/out.yaml", path: "repo/app/out.yaml", want: "private"},
		{name: "the same, strictly", strict: true, named: "repo/app/out.yaml", path: "repo/app/out.yaml", err: confine.ErrOutside},
		{name: "a named link into git, strictly", strict: true, named: "repo/app/token.yaml", path: "repo/app/token.yaml", err: confine.ErrGitFolder},
		{name: "a named folder, strictly", strict: true, named: "repo outside", path: "outside/private", want: "private"},
		{name: "no checkout", named: "plain/app", path: "plain/app/up.yaml", err: confine.ErrOutside},
		{name: "beside a file in no checkout", named: "plain/b.yaml", path: "plain/app/a.yaml", want: "a"},
		{name: "standard input opens nothing", named: "-", path: "plain/b.yaml", err: confine.ErrOutside},
	} {
		t.Run(c.name, func(t *testing.T) {
			named := strings.Fields(c.named)
			sent, err := json.Marshal(confine.New(c.strict, named...))
			must(t, err)
			received := &confine.Files{}
			must(t, json.Unmarshal(sent, received))
			for how, files := range map[string]*confine.Files{
				"disk": confine.New(c.strict, named...), "fake": confine.Fake(fake, c.strict, named...), "JSON": received,
			} {
				if got, err := files.ReadFile(c.path); string(got) != c.want || !errors.Is(err, c.err) {
					t.Errorf("%s: got %q, %v; want %q, %v", how, got, err, c.want, c.err)
				}
			}
		})
	}
}

func TestReach(t *testing.T) {
	onDisk(t)
	named, base := (*confine.Files).Reach, (*confine.Files).ReachBase
	for _, c := range []struct {
		name, path, read string
		reach            func(*confine.Files, string) (*confine.Files, error)
		strict, allowed  bool
	}{
		{name: "inside", reach: named, strict: true, path: "repo/common", read: "repo/common/b.yaml", allowed: true},
		{name: "outside", reach: named, path: "repo/../outside", read: "outside/private", allowed: true},
		{name: "outside, strictly", reach: named, strict: true, path: "outside", read: "outside/private"},
		{name: "by a link", reach: named, path: "repo/more/private", read: "outside/private"},
		{name: "git's folder", reach: named, path: "repo/.git/config", read: "repo/.git/config"},
		{name: "a base", reach: base, path: "base", read: "base/kustomization.yaml", allowed: true},
		{name: "a link out of a base", reach: base, path: "base", read: "base/out.yaml"},
		{name: "a base, strictly", reach: base, strict: true, path: "base", read: "base/kustomization.yaml"},
		{name: "a folder that is no base", reach: base, path: "outside", read: "outside/private"},
	} {
		t.Run(c.name, func(t *testing.T) {
			files, err := c.reach(confine.New(c.strict, "repo"), c.path)
			if err == nil {
				_, err = files.ReadFile(c.read)
			}
			if (err == nil) != c.allowed || err != nil && !confine.IsRefusal(err) {
				t.Errorf("got %v, want allowed: %v", err, c.allowed)
			}
		})
	}
}

func TestForLeavesOutOtherCheckouts(t *testing.T) {
	onDisk(t)
	files := confine.New(false, "repo", "other/named.yaml").For("repo/app")
	if !files.Exists("other/named.yaml") || files.Exists("other/rest.yaml") {
		t.Errorf("of the other checkout, just the named file should be open: %+v", files)
	}
}

func TestOnlyRegularFilesOfBoundedSize(t *testing.T) {
	onDisk(t)
	must(t, syscall.Mkfifo("repo/pipe", 0o666))
	must(t, os.Symlink("loop", "repo/loop"))
	must(t, os.WriteFile("repo/huge", nil, 0o666))
	must(t, os.Truncate("repo/huge", confine.MaxFileBytes+1))
	for path, want := range map[string]error{"repo/pipe": confine.ErrNotRegular, "repo/huge": confine.ErrTooLarge, "repo/loop": syscall.ELOOP} {
		if _, err := confine.New(false, "repo").ReadFile(path); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", path, err, want)
		}
	}

	go func() { _ = os.WriteFile("repo/pipe", []byte("piped"), 0o666) }() // the read shows whether it worked
	if got, err := confine.New(false, "repo/pipe").ReadFile("repo/pipe"); string(got) != "piped" {
		t.Errorf("a named pipe gave %q, %v", got, err)
	}
}

func TestFS(t *testing.T) {
	onDisk(t)
	files := confine.New(false, "repo")
	must(t, fstest.TestFS(files.FS("repo/common"), "b.yaml"))
	if _, err := fs.ReadFile(files.FS("repo/app"), "out.yaml"); !errors.Is(err, confine.ErrOutside) {
		t.Errorf("a link that leaves gave %v", err)
	}
}

func TestReplace(t *testing.T) {
	onDisk(t)
	files := confine.New(false, "repo")
	must(t, os.Chmod("repo/common/b.yaml", 0o640))
	must(t, files.Replace("repo/app/inside.yaml", []byte("new")))
	must(t, files.Replace("repo/common/fresh.yaml", []byte("fresh")))
	info, err := os.Stat("repo/common/b.yaml")
	must(t, err)
	if got, _ := os.ReadFile("repo/common/b.yaml"); string(got) != "new" || info.Mode() != 0o640 || !files.IsLink("repo/app/inside.yaml") {
		t.Errorf("the link's target holds %q with mode %v", got, info.Mode())
	}
	if entries, _ := os.ReadDir("repo/common"); len(entries) != 2 {
		t.Errorf("a draft was left behind: %v", entries)
	}
	for _, path := range []string{"repo/app/out.yaml", "repo/app/dangling.yaml", "repo/more/new", "repo/app/token.yaml"} {
		if err := files.Replace(path, nil); !confine.IsRefusal(err) {
			t.Errorf("%s: got %v, want a refusal", path, err)
		}
	}
}

func TestReplaceKeepsTheFileWhenTheDiskIsFull(t *testing.T) {
	onDisk(t)
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: limit.Max}))
	err := confine.New(false, "repo").Replace("repo/common/b.yaml", make([]byte, 2<<20))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	entries, _ := os.ReadDir("repo/common")
	if got, _ := os.ReadFile("repo/common/b.yaml"); err == nil || string(got) != "b" || len(entries) != 1 {
		t.Errorf("got %v, and the folder holds %v with %d bytes", err, entries, len(got))
	}
}
