package helm

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/lock"
)

// maxEntries bounds a walk, which links to folders can make grow exponentially.
const maxEntries = 100_000

var errTooLarge = fmt.Errorf("the chart has more than %d MiB or %d files, which is the limit", archive.MaxDecompressedChartSize>>20, maxEntries)

// source is a chart as bytes. It is read here, so that the child opens no file.
type source struct {
	files   []file
	archive []byte
	// paths leads from the name of a file to where the user has it.
	paths map[string]string
	// dependencies holds those that charts/ lacks, by the name that their templates render under.
	dependencies map[string]dependency
}

// file is named from the top of its chart, with slashes.
type file struct {
	Name string
	Data []byte
}

// folderReader reads a chart's folder as Helm does: it follows links, and honours .helmignore.
type folderReader struct {
	source
	disk    *confine.Files
	pulled  *lock.Store
	size    int64
	entries int
}

// load returns the chart, or why it is not to be had.
func (r *Renderer) load(release *Release) (*source, *finding.Finding) {
	chart := &release.Chart
	switch {
	case chart.Archive != nil:
		return &source{archive: chart.Archive}, nil
	case chart.Remote != nil:
		packaged, missing := r.Pulled.Chart(*chart.Remote)
		if missing != nil {
			missing.Place = release.Declared
			return nil, missing
		}
		return &source{archive: packaged.Data}, nil
	}

	reader := &folderReader{disk: chart.Files.For(chart.Folder), pulled: r.Pulled}
	reader.paths, reader.dependencies = map[string]string{}, map[string]dependency{}
	err := reader.addChart(chart.Folder, "", nil)
	switch {
	case errors.Is(err, errTooLarge):
		return nil, finding.NotChecked.At(release.place(), err.Error())
	case err != nil:
		return nil, finding.Unreadable.At(release.place(), err.Error())
	case chart.IsPulled:
		reader.paths = nil
	}
	return &reader.source, nil
}

// place is where a fault of the whole release is reported.
func (r *Release) place() finding.Place {
	if r.isDeclared() {
		return r.Declared
	}
	return finding.Place{File: filepath.Join(r.Chart.Folder, chartFile)}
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
	f.files = append(f.files, file{Name: w.prefix + name, Data: bytes.TrimPrefix(data, []byte("\ufeff"))})
	f.paths[w.prefix+name] = onDisk
	return nil
}

// text returns the bytes of a file of the chart, or nil.
func (s *source) text(name string) []byte {
	if i := slices.IndexFunc(s.files, func(f file) bool { return f.Name == name }); i >= 0 {
		return s.files[i].Data
	}
	return nil
}
