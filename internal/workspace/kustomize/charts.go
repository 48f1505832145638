package kustomize

import (
	"cmp"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/lock"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
)

// ChartFlags holds kustomize's flags for Helm, which win over an entry's own fields.
type ChartFlags struct {
	KubeVersion string
	APIVersions []string
	// ClusterAPIs gives what the cluster serves, if APIVersions is empty. By itself kustomize asks no cluster.
	ClusterAPIs bool
}

// replaceCharts renders the entries of helmCharts, for which kustomize would run the helm program.
func (p *plan) replaceCharts(k *kustomization) {
	if !k.has("helmCharts") {
		return
	}
	p.edit(k, func(edited *types.Kustomization) {
		home := filepath.Join(k.folder(), types.HelmDefaultHome)
		if globals := edited.HelmGlobals; globals != nil && globals.ChartHome != "" {
			home = filepath.Join(k.folder(), globals.ChartHome)
		}
		for i, chart := range edited.HelmCharts {
			entry := chartEntry{HelmChart: chart, in: k, at: objpath.Of("helmCharts").Index(i)}
			if i == 0 {
				p.result.Charts = append(p.result.Charts, entry.locate(nil))
			}
			edited.Resources = append(edited.Resources, p.insert(k, "", p.render(entry, home, edited.Namespace)))
		}
		edited.HelmCharts = nil
	})
}

// chartEntry is one entry of helmCharts.
type chartEntry struct {
	types.HelmChart
	in *kustomization
	at objpath.Path
}

func (c chartEntry) locate(path objpath.Path) finding.Place {
	place, _ := c.in.document.Locate(slices.Concat(c.at, path))
	return withoutCredentials(place)
}

func (p *plan) render(entry chartEntry, home, namespace string) []*input.Item {
	release := helm.Release{
		Name: cmp.Or(entry.ReleaseName, "release-name"), NameIsAssumed: entry.ReleaseName == "",
		Namespace: cmp.Or(entry.Namespace, namespace, "default"), Declared: entry.locate(nil),
		KubeVersion: cmp.Or(p.request.Charts.KubeVersion, entry.KubeVersion), APIVersions: entry.ApiVersions, WithoutClusterAPIs: !p.request.Charts.ClusterAPIs,
	}
	if len(p.request.Charts.APIVersions) > 0 {
		release.APIVersions, release.WithoutClusterAPIs = p.request.Charts.APIVersions, true
	}
	if !entry.IncludeCRDs {
		release.OnInstall.CRDs = helm.SkipCRDs
	}
	folder := filepath.Join(home, entry.Name)
	if entry.Version != "" && entry.Repo != "" {
		folder = filepath.Join(home, entry.Name+"-"+entry.Version, entry.Name)
	}
	var fault *finding.Finding
	switch {
	case entry.in.files.IsFolder(folder):
		release.Chart, p.result.Uses = helm.Chart{Files: entry.in.files, Folder: folder}, append(p.result.Uses, entry.in.files.Real(folder))
	case entry.Repo != "":
		release.Chart.Remote = &lock.Chart{Repository: entry.Repo, Name: entry.Name, Version: entry.Version}
	default:
		fault = finding.NotBuilt.At(release.Declared, "the entry names no repo, and there is no chart at "+folder)
	}
	if fault == nil {
		release.Values, fault = p.values(entry)
	}
	if fault != nil {
		return []*input.Item{input.Unreadable(fault)}
	}
	release.NotesTo = &p.notes
	return slices.DeleteFunc(p.builder.Helm.Template(release), func(item *input.Item) bool {
		if item.Object == nil {
			return false
		}
		hook := item.Object.GetAnnotations()["helm.sh/hook"]
		return entry.SkipHooks && hook != "" || entry.SkipTests && (hook == "test" || hook == "test-success")
	})
}

// values returns an entry's layers in rising precedence.
func (p *plan) values(entry chartEntry) ([]helm.Values, *finding.Finding) {
	var layers []helm.Values
	for _, name := range slices.Concat([]string{entry.ValuesFile}, entry.AdditionalValuesFiles) {
		if name == "" {
			continue
		}
		layer, fault := p.valuesFile(entry, name)
		if fault != nil {
			return nil, fault
		}
		layers = append(layers, layer)
	}
	if len(entry.ValuesInline) == 0 {
		return layers, nil
	}
	inline := helm.InlineValues(entry.ValuesInline, func(path objpath.Path) finding.Place {
		return entry.locate(slices.Concat(objpath.Of("valuesInline"), path))
	})
	switch {
	case entry.ValuesFile == "", entry.ValuesMerge == "merge":
		return slices.Insert(layers, 0, inline), nil
	case entry.ValuesMerge == "replace":
		return slices.Replace(layers, 0, 1, inline), nil
	}
	return slices.Insert(layers, 1, inline), nil
}

func (p *plan) valuesFile(entry chartEntry, name string) (helm.Values, *finding.Finding) {
	if remote.MatchString(name) {
		text, fault := p.builder.Pulled.File(name)
		if fault != nil {
			return helm.Values{}, placed(fault, entry.locate(nil))
		}
		return helm.Values{Text: text, Locate: func(objpath.Path) finding.Place { return entry.locate(nil) }}, nil
	}
	path := filepath.Join(entry.in.folder(), name)
	text, err := entry.in.files.ReadFile(path)
	if err != nil {
		return helm.Values{}, finding.Unreadable.At(entry.locate(nil), path+": "+confine.Cause(err).Error())
	}
	return helm.ValuesFile(path, text), nil
}
