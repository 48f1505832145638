package helm

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/lock"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// This file does in memory what `helm dependency build` does to charts/.

const chartFile = chartutil.ChartfileName

// isChartFile matches the Chart.yaml of a chart, and of its subcharts at any depth.
var isChartFile = regexp.MustCompile(`^(?:charts/[^/_.][^/]*/)*Chart\.yaml$`).MatchString

// dependency is one that a chart asks for, and that its charts/ lacks.
type dependency struct {
	// place is its entry in the chart's list.
	place    finding.Place
	isRemote bool
	// missing is nil if we found it elsewhere.
	missing *finding.Finding
}

// listing is the part that Chart.yaml, requirements.yaml and their lock files have in common.
type listing struct {
	Name         string                 `json:"name"`
	Dependencies []helmchart.Dependency `json:"dependencies"`
}

// listed returns the last of the named files that has dependencies, and its name.
// A file that does not parse lists none; Helm's loader reports it.
func (s *source) listed(prefix string, names ...string) (found listing, name string) {
	for _, candidate := range names {
		var parsed listing
		if yaml.Unmarshal(s.text(prefix+candidate), &parsed) == nil && (name == "" || len(parsed.Dependencies) > 0) {
			found, name = parsed, prefix+candidate
		}
	}
	return found, name
}

// addDependencies completes the charts/ of the chart whose files start with the prefix.
func (f *folderReader) addDependencies(prefix string, dependents []string) error {
	wanted, listName := f.listed(prefix, chartFile, "requirements.yaml")
	if len(wanted.Dependencies) == 0 {
		return nil
	}
	locked, _ := f.listed(prefix, "Chart.lock", "requirements.lock")
	vendored := f.vendored(prefix)
	list := ValuesFile(f.paths[listName], f.text(listName))
	for i, want := range wanted.Dependencies {
		if vendored[want.Name] {
			continue
		}
		found := dependency{place: list.Locate(objpath.Of("dependencies").Index(i))}
		found.place.Excerpt = "" // a URL may hold a password
		name := fmt.Sprintf("%scharts/dependency-%d", prefix, i)
		if relative, isLocal := strings.CutPrefix(want.Repository, "file://"); isLocal {
			folder := filepath.Join(filepath.Dir(f.paths[listName]), relative)
			if found.missing = f.whyNotLocal(folder, dependents); found.missing == nil {
				if err := f.addChart(folder, name+"/", dependents); err != nil {
					return err
				}
			}
		} else {
			found.isRemote, found.missing = true, f.addRemote(name+".tgz", want, locked)
		}
		if found.missing != nil {
			found.missing.Place = found.place
		}
		f.dependencies[cmp.Or(want.Alias, want.Name)] = found
	}
	return nil
}

var archiveName = regexp.MustCompile(`^(.+?)(?:-v?\d+(?:\.\d+)+\S*)?\.tgz$`)

// vendored returns the names of the charts in charts/. For an archive it goes by the file's name, which Helm wrote.
func (s *source) vendored(prefix string) map[string]bool {
	names := map[string]bool{}
	for _, candidate := range s.files {
		within, ok := strings.CutPrefix(candidate.Name, prefix+"charts/")
		if !ok {
			continue
		}
		folder, rest, inFolder := strings.Cut(within, "/")
		if match := archiveName.FindStringSubmatch(within); match != nil && !inFolder {
			names[match[1]] = true
		} else if rest == chartFile {
			subchart, _ := s.listed(prefix+"charts/"+folder+"/", chartFile)
			names[subchart.Name] = true
		}
	}
	return names
}

func (f *folderReader) whyNotLocal(folder string, dependents []string) *finding.Finding {
	if _, err := f.disk.Stat(filepath.Join(folder, chartFile)); err != nil {
		return finding.NotBuilt.At(finding.Place{}, "the dependency is not available: "+err.Error())
	}
	if slices.Contains(dependents, f.disk.Real(folder)) {
		return finding.NotBuilt.At(finding.Place{}, "the dependency "+folder+" depends on this chart in turn")
	}
	return nil
}

// addRemote adds the pulled archive of a dependency, or returns why there is none.
func (f *folderReader) addRemote(name string, want helmchart.Dependency, locked listing) *finding.Finding {
	if !strings.Contains(want.Repository, "://") {
		const format = "charts/ lacks the dependency %s, and its repository is no URL: run `helm dependency build`"
		return finding.NotBuilt.At(finding.Place{}, fmt.Sprintf(format, want.Name))
	}
	reference := lock.Chart{Repository: want.Repository, Name: want.Name, Version: want.Version}
	for _, pinned := range locked.Dependencies {
		if pinned.Name == want.Name && pinned.Repository == want.Repository && chartutil.IsCompatibleRange(want.Version, pinned.Version) {
			reference.Version = pinned.Version
		}
	}
	packaged, missing := f.pulled.Chart(reference)
	if missing == nil {
		f.files = append(f.files, file{Name: name, Data: packaged.Data})
	}
	return missing
}
