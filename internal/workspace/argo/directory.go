package argo

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
	"github.com/kubeverdict/kubeverdict/internal/workspace/substitute"
)

const (
	skipMarker     = "+argocd:skip-file-rendering"
	kustomizeGroup = "kustomize.config.k8s.io"
)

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
		case !slices.Contains([]string{".yaml", ".yml", ".json", ".jsonnet"}, extension):
		case isMarked(folder, onDisk):
			a.target.Uses = append(a.target.Uses, onDisk)
			a.target.Skipped = append(a.target.Skipped, input.Skipped{File: onDisk, Reason: "marked " + skipMarker})
		case extension == ".jsonnet":
			a.evaluate(s, folder, onDisk)
		default:
			a.target.Uses = append(a.target.Uses, onDisk)
			paths = append(paths, onDisk)
		}
		return nil
	})
	if err != nil {
		a.target.Fail(walkFault(a.item.Locate(s.at.Key("path")), err))
	}
	objects, skipped := a.site.Read(folder, paths)
	for i, object := range objects {
		switch {
		case object.Object == nil:
		case i > 0 && isSecondInJSON(objects[i-1], object):
			a.failTool(s, folder, finding.Refusal(object.Locate(nil), "only single objects are allowed in JSON files"))
		case kindOf(object.Object).Group == kustomizeGroup && a.sendsKustomizeFile(object):
			refusal := finding.Refusal(object.Locate(objpath.Of("kind")), "the Kubernetes API could not find "+kustomizeGroup+"/"+object.Object.GetKind())
			refusal.Hint = "a directory source sends every file as it is; exclude this one, or give its folder an Application"
			a.failTool(s, folder, refusal)
			continue
		}
		a.add(substitute.AsWritten, object)
	}
	for _, file := range skipped {
		if filepath.Ext(file.File) != ".json" || input.Ignored(folder.Files, file.File) {
			a.target.Skipped = append(a.target.Skipped, file)
			continue
		}
		refusal := finding.Refusal(finding.Place{File: file.File, Line: 1}, "Object 'Kind' is missing")
		refusal.Hint = "a directory source takes every JSON file for an object; name this one in directory.exclude"
		a.failTool(s, folder, refusal)
	}
}

func isMarked(folder deployer.Folder, path string) bool {
	text, _ := folder.Files.ReadFile(path) // An error comes again when the file is read for its objects.
	return bytes.Contains(text, []byte(skipMarker))
}

func isSecondInJSON(before, item *input.Item) bool {
	return before.Object != nil && before.Document != item.Document && before.Document.File == item.Document.File && filepath.Ext(item.Document.File) == ".json"
}

// sendsKustomizeFile is false if Argo CD is told to leave out such an object.
func (a *application) sendsKustomizeFile(item *input.Item) bool {
	_, skipped := marksOf(item.Object).step()
	exclusions, _ := setting(a.site, "resource.exclusions")
	inclusions, _ := setting(a.site, "resource.inclusions")
	return skipped == "" && inclusions == "" && !strings.Contains(exclusions, kustomizeGroup)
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
