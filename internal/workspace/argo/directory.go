package argo

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"github.com/gobwas/glob"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
)

const skipMarker = "+argocd:skip-file-rendering"

// readDirectory adds the plain manifests of a folder.
func (a *application) readDirectory(s placedSource, folder deployer.Folder) {
	var paths []string
	included, excluded := matcher(s.Directory.Include), matcher(s.Directory.Exclude)
	err := walk(folder, ".", func(name string, entry fs.DirEntry) error {
		extension, onDisk := path.Ext(name), filepath.Join(folder.Path, name)
		switch {
		case entry.IsDir() && !s.Directory.Recurse:
			return fs.SkipDir
		case entry.IsDir(), s.Directory.Exclude != "" && excluded(name), s.Directory.Include != "" && !included(name):
		case extension == ".jsonnet":
			a.fail(NeedsArgo.About("Jsonnet").At(finding.Place{File: onDisk}, "Jsonnet is not evaluated"))
		case slices.Contains([]string{".yaml", ".yml", ".json"}, extension):
			a.target.Uses = append(a.target.Uses, onDisk)
			if text, _ := folder.Files.ReadFile(onDisk); bytes.Contains(text, []byte(skipMarker)) { // an error comes again below
				a.target.Skipped = append(a.target.Skipped, input.Skipped{File: onDisk, Reason: "marked " + skipMarker})
			} else {
				paths = append(paths, onDisk)
			}
		}
		return nil
	})
	if err != nil {
		a.fail(walkFault(a.item.Locate(s.at.Key("path")), err))
	}
	objects, skipped := a.site.Read(folder, paths)
	a.target.Objects = append(a.target.Objects, objects...)
	a.target.Skipped = append(a.target.Skipped, skipped...)
}

// maxEntries bounds one walk.
const maxEntries = 200_000

var errTooManyEntries = fmt.Errorf("the folder holds more than %d files, which is the limit", maxEntries)

// walk visits what lies below a start within a folder, by its name in that folder. It follows no link to a folder.
func walk(folder deployer.Folder, start string, visit func(name string, entry fs.DirEntry) error) error {
	entries := 0
	return fs.WalkDir(folder.Files.FS(folder.Path), start, func(name string, entry fs.DirEntry, err error) error {
		entries++
		switch {
		case name == start && errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case entries > maxEntries:
			return errTooManyEntries
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case name == ".":
			return nil
		}
		return visit(name, entry)
	})
}

func walkFault(place finding.Place, err error) *finding.Finding {
	if errors.Is(err, errTooManyEntries) {
		return finding.NotChecked.At(place, err.Error())
	}
	return finding.Unreadable.At(place, err.Error())
}

// matcher compiles a pattern with the library that Argo CD uses. One that does not compile matches nothing, as there.
func matcher(pattern string, separators ...rune) func(string) bool {
	compiled, err := glob.Compile(pattern, separators...)
	return func(text string) bool { return err == nil && compiled.Match(text) }
}
