package helm

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/kubeverdict/kubeverdict/internal/confine"
)

// This file and dependency.go run in the child, since a folder can make its reading last for ever.

// maxEntries bounds a walk, which links to folders can make grow exponentially.
const maxEntries = 100_000

var errTooLarge = fmt.Errorf("the chart has more than %d MiB or %d files, which is the limit", archive.MaxDecompressedChartSize>>20, maxEntries)

// folderReader reads a chart's folder as Helm does: it follows links, and honours .helmignore.
type folderReader struct {
	inventory
	disk       *confine.Files
	skipsLinks bool
	without    []string
	// files are named from the top of the chart, with slashes.
	files   []*archive.BufferedFile
	size    int64
	entries int
}

// read takes in the job's chart with the archives that it was given. If it wants more, the parent must answer first.
func (r *rendering) read() []failure {
	if r.Archive != nil {
		var err error
		if r.files, err = archive.LoadArchiveFiles(bytes.NewReader(r.Archive)); err != nil {
			return []failure{{Message: err.Error()}}
		}
		return nil
	}
	reader := &folderReader{disk: r.Files, skipsLinks: r.SkipsLinks, without: r.Without, inventory: inventory{Paths: map[string]string{}, Dependencies: map[string]dependency{}}}
	switch err := reader.addChart(r.Folder, "", nil); {
	case errors.Is(err, errTooLarge):
		return []failure{{Message: err.Error(), Cause: causeTooLarge}}
	case err != nil:
		return []failure{{Message: err.Error(), Cause: causeUnreadable}}
	}
	r.inventory, r.files = reader.inventory, reader.files
	for _, wanted := range reader.Remote {
		if data := r.Pulled[wanted.File]; data != nil {
			r.files = append(r.files, &archive.BufferedFile{Name: wanted.File, Data: data})
		}
	}
	for _, file := range r.files {
		if len(file.Data) > 0 {
			r.inputs[&file.Data[0]] = file.Name
		}
	}
	r.WantsPulled = r.Pulled == nil && len(reader.Remote) > 0
	return nil
}

// addChart adds a folder's files under a prefix, and then what they depend on. dependents holds the charts that led to it.
func (f *folderReader) addChart(folder, prefix string, dependents []string) error {
	rules, err := f.ignoreRules(folder)
	if err != nil {
		return err
	}
	first := len(f.files)
	if err := f.addFolder(walk{top: folder, prefix: prefix, rules: rules}, "", nil); err != nil {
		return err
	}
	dependents = append(slices.Clip(dependents), f.disk.Real(folder))
	for _, added := range slices.Clone(f.files[first:]) {
		if isChartFile(added.Name) {
			if err := f.addDependencies(added.Name[:len(added.Name)-len(chartFile)], dependents); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *folderReader) ignoreRules(folder string) (*ignore.Rules, error) {
	rules := ignore.Empty()
	if name := filepath.Join(folder, ignore.HelmIgnore); f.disk.Exists(name) {
		text, err := f.disk.ReadFile(name)
		if err != nil {
			return nil, err
		}
		if rules, err = ignore.Parse(bytes.NewReader(text)); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	rules.AddDefaults()
	return rules, nil
}

// walk is what stays the same throughout one chart's folder.
type walk struct {
	top, prefix string
	rules       *ignore.Rules
}

func (f *folderReader) addFolder(w walk, folder string, parents []string) error {
	onDisk := filepath.Join(w.top, folder)
	resolved := f.disk.Real(onDisk)
	if slices.Contains(parents, resolved) {
		return fmt.Errorf("%s is a link to a folder that holds it", onDisk)
	}
	entries, err := f.disk.ReadDir(onDisk)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() == ".git" { // it may hold a token, and no deployer's copy of the chart has it
			continue
		}
		if f.skipsLinks && entry.Type()&fs.ModeSymlink != 0 || slices.Contains(f.without, filepath.Join(onDisk, entry.Name())) {
			continue
		}
		if err := f.addEntry(w, path.Join(folder, entry.Name()), append(slices.Clip(parents), resolved)); err != nil {
			return err
		}
	}
	return nil
}

func (f *folderReader) addEntry(w walk, name string, parents []string) error {
	onDisk := filepath.Join(w.top, name)
	info, err := f.disk.Stat(onDisk)
	f.entries++
	switch {
	case err != nil:
		return err
	case f.entries > maxEntries:
		return errTooLarge
	case w.rules.Ignore(name, info):
		return nil
	case info.IsDir():
		return f.addFolder(w, name, parents)
	}
	f.size += info.Size()
	if f.size > archive.MaxDecompressedChartSize {
		return errTooLarge
	}
	data, err := f.disk.ReadFile(onDisk)
	if err != nil {
		return err
	}
	f.files = append(f.files, &archive.BufferedFile{Name: w.prefix + name, Data: withoutMark(data)})
	f.Paths[w.prefix+name] = onDisk
	return nil
}

// text returns the bytes of a file of the chart, or nil.
func (f *folderReader) text(name string) []byte {
	if i := slices.IndexFunc(f.files, func(read *archive.BufferedFile) bool { return read.Name == name }); i >= 0 {
		return f.files[i].Data
	}
	return nil
}

// withoutMark drops a byte order mark, as Helm's loader does.
func withoutMark(data []byte) []byte {
	return bytes.TrimPrefix(data, []byte("\ufeff"))
}
