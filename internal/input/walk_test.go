package input

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/kubeverdict/kubeverdict/internal/confine"
)

// fakeDisk takes "-> target" for a link.
func fakeDisk(files map[string]string) fstest.MapFS {
	disk := fstest.MapFS{}
	for path, text := range files {
		disk[path] = &fstest.MapFile{Data: []byte(text)}
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			disk[path] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		}
	}
	return disk
}

// walked lists each file, with a ! if it cannot be read, and then what was skipped.
func walked(t *testing.T, files *confine.Files, paths ...string) string {
	t.Helper()
	walker := Walker{From: files, Repository: true}
	if err := walker.Walk(paths); err != nil {
		t.Fatal(err)
	}
	var found []string
	for _, file := range walker.Files {
		if _, err := file.Read(nil); err != nil {
			file.Path += "!"
		}
		found = append(found, file.Path)
	}
	for _, skipped := range walker.Skipped {
		found = append(found, skipped.File+" ("+skipped.Reason+")")
	}
	return filepath.ToSlash(strings.Join(found, ", "))
}

func TestWalk(t *testing.T) {
	for name, test := range map[string]struct {
		files map[string]string
		want  string
	}{
		"other files":          {map[string]string{"r/a.yaml": "", "r/b.txt": "", "r/c/D.JSON": ""}, "r/a.yaml, r/c/D.JSON"},
		"hidden":               {map[string]string{"r/.github/a.yaml": ""}, "r/.github (hidden)"},
		"ignored":              {map[string]string{"r/.gitignore": "*.yaml\r\n!b.yaml\r\n", "r/a.yaml": "", "r/b.yaml": ""}, "r/b.yaml, r/a.yaml (named in .gitignore)"},
		"a linked .gitignore":  {map[string]string{"r/.gitignore": "-> patterns", "r/patterns": "a.yaml", "r/a.yaml": ""}, "r/a.yaml"},
		"one file by two ways": {map[string]string{"r/a.yaml": "", "r/b.yaml": "-> a.yaml"}, "r/a.yaml"},
		"a loop":               {map[string]string{"r/a/up": "-> .."}, "r/a/up (" + SkipLoop + ")"},
		"a broken link":        {map[string]string{"r/a.yaml": "-> none", "r/b": "-> none"}, "r/a.yaml!"},
		"links that leave": {
			map[string]string{"out/a.yaml": "", "r/file.yaml": "-> ../out/a.yaml", "r/folder": "-> ../out", "r/tool": "-> ../out/a.yaml"},
			"r/file.yaml!, r/folder!",
		},
		"vendored code": {map[string]string{"r/vendor/modules.txt": "", "r/x/vendor/a.yaml": ""}, "r/x/vendor/a.yaml, r/vendor (holds other projects' code)"},
	} {
		t.Run(name, func(t *testing.T) {
			test.files["r/.git/HEAD"] = ""
			if got := walked(t, confine.Fake(fakeDisk(test.files), false, "r"), "r"); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestWhatGitTracksIsNotIgnored(t *testing.T) {
	t.Chdir(t.TempDir())
	files := fakeDisk(map[string]string{
		".gitignore": "*secret*\nbuild/\n", "secret.yaml": "", "my-secret.yaml": "", "build/a/kept.yaml": "", "build/a/made.yaml": "", "x/build/made.yaml": "",
	})
	if err := os.CopyFS(".", files); err != nil {
		t.Fatal(err)
	}
	for _, args := range []string{"init -q", "add -f secret.yaml build/a/kept.yaml", "update-index --index-version 4"} {
		if output, err := exec.Command("git", strings.Fields(args)...).CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", args, err, output)
		}
	}
	want := "build/a/kept.yaml, secret.yaml, build/a/made.yaml (named in .gitignore), my-secret.yaml (named in .gitignore), x/build (named in .gitignore)"
	if got := walked(t, confine.New(false, "."), "."); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyANamedFileThatCannotBeReadEndsTheRun(t *testing.T) {
	disk := fakeDisk(map[string]string{"r/.git/HEAD": "", "r/a.yaml": "-> ../out.yaml", "out.yaml": ""})
	for path, incomplete := range map[string]bool{"r": false, "r/a.yaml": true} {
		walker := Walker{From: confine.Fake(disk, true, path)}
		if err := walker.Walk([]string{path}); err != nil {
			t.Fatal(err)
		}
		fault := ReadManifests(walker.Files, nil)[0].Items[0].Fault
		if !fault.IsUnknown() || fault.Doubt.Incomplete != incomplete || fault.Message != confine.ErrOutside.Error() {
			t.Errorf("%s: got %+v", path, fault)
		}
	}
}
