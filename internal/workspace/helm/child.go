package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// This file holds the steps that run in the child, in the order of Helm's own install.

// rendering is a job under way.
type rendering struct {
	job
	output
	files []*archive.BufferedFile
	chart *helmchart.Chart
	// given holds the merged layers, and top all that the templates see.
	given map[string]any
	top   common.Values
	// inputs knows the folder's files by their bytes, which Helm's loader does not copy.
	inputs map[*byte]string
	// templates holds every template by Helm's name.
	templates map[string][]byte
}

func (j job) run() output {
	r := &rendering{job: j, inputs: map[*byte]string{}, templates: map[string][]byte{}}
	for _, step := range []func() []failure{r.read, r.load, r.mergeValues, r.prepare, r.validate, r.render, r.findUnused} {
		if r.Failures = step(); r.Failures != nil || r.IsLibrary || r.WantsPulled {
			break
		}
	}
	if r.KeepValues && r.top != nil && (r.Failures == nil || !r.MakesSecret) { // Only its Secrets tell which values are theirs.
		r.Merged, _ = json.Marshal(r.values()) // They came from JSON.
	}
	return r.output
}

func (r *rendering) load() []failure {
	var err error
	if r.chart, err = loader.LoadFiles(r.files); err != nil {
		return []failure{r.loadFailure(err)}
	}
	sortSubcharts(r.chart)
	r.IsLibrary = r.chart.Metadata.Type == "library"
	if r.VersionMetadata != "" {
		version, _, _ := strings.Cut(r.chart.Metadata.Version, "+")
		r.chart.Metadata.Version = version + "+" + r.VersionMetadata
	}
	return r.replaceDefaults()
}

// sortSubcharts undoes the loader's order, which is that of a map.
func sortSubcharts(chart *helmchart.Chart) {
	slices.SortFunc(chart.Dependencies(), func(a, b *helmchart.Chart) int {
		return strings.Compare(a.Name()+" "+a.Metadata.Version, b.Name()+" "+b.Metadata.Version)
	})
	for _, subchart := range chart.Dependencies() {
		sortSubcharts(subchart)
	}
}

func (r *rendering) chartFile(name string) (text []byte, found bool) {
	i := slices.IndexFunc(r.chart.Raw, func(f *common.File) bool { return f.Name == path.Clean(name) })
	if i < 0 {
		return nil, false
	}
	return r.chart.Raw[i].Data, true
}

func (r *rendering) replaceDefaults() []failure {
	if len(r.ValuesFiles) == 0 {
		return nil
	}
	r.chart.Values = map[string]any{}
	for _, name := range r.ValuesFiles {
		text, found := r.chartFile(name)
		if !found && !r.IgnoreMissingValuesFiles {
			return []failure{{Message: fmt.Sprintf("no values file found at path '%s'", name)}}
		}
		values, err := readValues(text)
		if err != nil {
			return []failure{{origin: r.originOf(name, text), Line: lineIn(err.Error()), Message: err.Error()}}
		}
		r.chart.Values = loader.MergeMaps(r.chart.Values, values)
	}
	return nil
}

func (r *rendering) mergeValues() []failure {
	r.given = map[string]any{}
	for i, layer := range r.Values {
		if layer.Syntax == chartFileName || layer.Syntax == optionalChartFileName {
			text, found := r.chartFile(string(layer.Text))
			if !found && layer.Syntax == chartFileName {
				return []failure{{Layer: &i, Message: fmt.Sprintf("the chart has no file %s", layer.Text)}}
			}
			layer = Values{Text: text}
		}
		var err error
		if r.given, err = layer.mergeInto(r.given); err != nil {
			return []failure{{Layer: &i, Message: err.Error()}}
		}
	}
	return nil
}

func (r *rendering) prepare() []failure {
	version, err := common.ParseKubeVersion(r.KubeVersion)
	if err != nil {
		return []failure{{Message: "invalid kube version: " + err.Error()}}
	}
	if wanted := r.chart.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, version.String()) {
		message := fmt.Sprintf("chart requires kubeVersion: %s which is incompatible with Kubernetes %s", wanted, version.Version)
		return []failure{{Key: objpath.Of("kubeVersion"), Message: message}}
	}
	if err := chartutil.ProcessDependencies(r.chart, r.given); err != nil {
		return []failure{{Message: "chart dependencies processing failed: " + withoutQuotations(err.Error()), Cause: causeValues}}
	}
	r.survey(r.chart)
	r.Asked = r.groupsAsked()

	capabilities := &common.Capabilities{KubeVersion: *version, APIVersions: r.APIVersions, HelmVersion: common.DefaultCapabilities.HelmVersion}
	if r.InstallsCRDs && slices.ContainsFunc(slices.Collect(maps.Values(r.templates)), readsVersions.Match) {
		capabilities.APIVersions = slices.Concat(r.APIVersions, r.ownVersions())
	}
	const skipSchema = true // Helm's validator would download and read what a schema refers to
	if r.top, err = commonutil.ToRenderValuesWithSchemaValidation(r.chart, r.given, r.Release, capabilities, skipSchema); err != nil {
		return []failure{{Message: withoutQuotations(err.Error()), Cause: causeValues}}
	}
	return nil
}

// survey notes the templates of a chart and its subcharts, and the subcharts that are missing.
func (r *rendering) survey(chart *helmchart.Chart) {
	for _, template := range chart.Templates {
		r.templates[path.Join(chart.ChartFullPath(), template.Name)] = template.Data
		r.MakesSecret = r.MakesSecret || makesSecret(template.Data)
	}
	for _, wanted := range chart.Metadata.Dependencies {
		if !hasSubchart(chart, wanted.Name) && !slices.Contains(r.Missing, wanted.Name) {
			r.Missing = append(r.Missing, wanted.Name)
		}
	}
	for _, subchart := range chart.Dependencies() {
		r.survey(subchart)
	}
}

func hasSubchart(chart *helmchart.Chart, name string) bool {
	return slices.ContainsFunc(chart.Dependencies(), func(subchart *helmchart.Chart) bool { return subchart.Name() == name })
}

// ownVersions returns what the chart's crds/ serve.
func (r *rendering) ownVersions() []string {
	var served []string
	for _, crd := range r.chart.CRDObjects() {
		for _, document := range documentsOf(string(crd.File.Data)) {
			var object map[string]any
			if yaml.Unmarshal([]byte(document), &object) == nil { // otherwise the parent reports it
				served = append(served, ServedBy(object)...)
			}
		}
	}
	return served
}

func (r *rendering) render() []failure {
	texts, err := r.execute()
	reach := newReach(r.templates)
	if err != nil {
		failures := []failure{r.templateFailure(err)}
		if len(r.Missing) == 0 {
			return failures
		}
		if readsNoValue(err.Error(), r.templates) { // No subchart can mend that.
			failures[0].Cause = causeFiles
			return failures
		}
		// The templates that do without the missing subcharts can still be judged.
		r.dropTemplates(r.chart, func(name string) bool { return reach.callsUndefined(name) || r.lackedBy(reach, name) != "" })
		if texts, err = r.execute(); err != nil {
			return []failure{r.templateFailure(err)}
		}
	}

	for _, crd := range r.chart.CRDObjects() {
		from := r.originOf(filepath.ToSlash(crd.Filename), crd.File.Data)
		from.Source = nil // it is the text
		r.CRDs = append(r.CRDs, rendered{origin: from, Text: crd.File.Data})
	}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		documents := documentsOf(texts[name])
		if len(documents) == 0 || strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		r.Templates = append(r.Templates, rendered{
			origin:  r.originOf(name, r.templates[name]),
			Text:    []byte("---\n" + strings.Join(documents, "---\n")),
			Lacks:   r.lackedBy(reach, name),
			LooksUp: len(r.Unanswered) > 0 && reach.mentions(name, lookupCall),
		})
	}
	if r.Connected {
		r.RecordIsTooLarge = r.recordIsTooLarge()
	}
	return nil
}

func (r *rendering) execute() (map[string]string, error) {
	functions := RepeatableFuncs()
	if r.Connected {
		functions["lookup"] = r.lookup
	}
	return engine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(context.Background(), r.chart, r.top)
}

func (r *rendering) dropTemplates(chart *helmchart.Chart, drop func(name string) bool) {
	chart.Templates = slices.DeleteFunc(slices.Clone(chart.Templates), func(template *common.File) bool {
		return !strings.HasPrefix(path.Base(template.Name), "_") && drop(path.Join(chart.ChartFullPath(), template.Name))
	})
	for _, subchart := range chart.Dependencies() {
		r.dropTemplates(subchart, drop)
	}
}

// lackedBy returns a missing subchart whose defaults a template may have been meant to see, or "".
func (r *rendering) lackedBy(reach *reach, template string) string {
	for _, name := range r.Missing {
		imports := slices.ContainsFunc(r.chart.Metadata.Dependencies, func(d *helmchart.Dependency) bool {
			return d.Name == name && len(d.ImportValues) > 0
		})
		if imports || reach.mentions(template, valuesOf(name)) {
			return name
		}
	}
	return ""
}

// documentsOf splits text as Helm does. Each document ends with a newline.
func documentsOf(text string) []string {
	split := releaseutil.SplitManifests(text)
	documents := make([]string, len(split))
	for i := range documents {
		documents[i] = strings.TrimSuffix(split[fmt.Sprintf("manifest-%d", i)], "\n") + "\n"
	}
	return documents
}

func (r *rendering) originOf(name string, data []byte) origin {
	found := origin{Name: name}
	if r.chart != nil && r.chart.Metadata != nil {
		found.Name = strings.TrimPrefix(name, r.chart.Name()+"/")
	}
	if len(data) > 0 {
		found.Input = r.inputs[&data[0]]
	}
	if found.Input == "" {
		found.Source = data
	}
	return found
}
