package render

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	"helm.sh/helm/v4/pkg/strvals"
)

// releaseName is what `helm template` calls a release.
const releaseName = "release-name"

// values merges --values and --set as Helm does.
func (c *Chart) values() (map[string]any, error) {
	merged := map[string]any{}
	for _, text := range c.Values {
		values, err := loader.LoadValues(bytes.NewReader(text))
		if err != nil {
			return nil, fmt.Errorf("--values: %w", err)
		}
		merged = loader.MergeMaps(merged, values)
	}
	for _, assignment := range c.Set {
		if err := strvals.ParseInto(assignment, merged); err != nil {
			return nil, fmt.Errorf("--set: %w", err)
		}
	}
	return merged, nil
}

// Validate reports values that cannot be read.
func (c *Chart) Validate() error {
	_, err := c.values()
	return err
}

func renderChart(folder string, how *Chart) Output {
	chart, err := loader.LoadDir(folder)
	if err != nil {
		return Output{Failure: &Failure{Message: err.Error(), Uncertain: true}}
	}
	if chart.Metadata.Type == "library" {
		return Output{}
	}
	rendered, err := renderTemplates(chart, how)
	if err != nil {
		return Output{Failure: chartFailure(err)}
	}

	var output Output
	withinChart := func(name string) string { return strings.TrimPrefix(name, chart.Name()+"/") }
	for _, crd := range chart.CRDObjects() {
		output.Files = append(output.Files, File{Name: withinChart(filepath.ToSlash(crd.Filename)), Text: crd.File.Data, Template: crd.File.Data})
	}
	sources := map[string][]byte{}
	collectTemplates(chart, sources)
	for _, name := range slices.Sorted(maps.Keys(rendered)) {
		if !strings.HasSuffix(name, "NOTES.txt") {
			text := joinedSeparator.ReplaceAllString(rendered[name], "---\n$1")
			output.Files = append(output.Files, File{Name: withinChart(name), Text: []byte(text), Template: sources[name]})
		}
	}
	return output
}

// joinedSeparator is a `---` that a `{{-` has run into the next line. Helm splits there all the same.
var joinedSeparator = regexp.MustCompile(`(?m)^---[ \t]*([^\s#-])`)

func renderTemplates(chart *helmchart.Chart, how *Chart) (map[string]string, error) {
	if wanted := chart.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, how.KubeVersion) {
		return nil, fmt.Errorf("the chart needs Kubernetes %s, and this is %s", wanted, how.KubeVersion)
	}
	var missing []string
	for _, dependency := range chart.Metadata.Dependencies {
		if !slices.ContainsFunc(chart.Dependencies(), func(present *helmchart.Chart) bool { return present.Name() == dependency.Name }) {
			missing = append(missing, dependency.Name)
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("charts/ lacks the dependency %s, and %w: run `helm dependency build`", strings.Join(slices.Compact(missing), ", "), errOffline)
	}

	values, err := how.values()
	if err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependencies(chart, values); err != nil {
		return nil, err
	}
	version, err := common.ParseKubeVersion(how.KubeVersion)
	if err != nil {
		return nil, err
	}
	capabilities := &common.Capabilities{KubeVersion: *version, APIVersions: how.APIVersions, HelmVersion: common.DefaultCapabilities.HelmVersion}
	release := common.ReleaseOptions{Name: releaseName, Namespace: how.Namespace, Revision: 1, IsInstall: true}
	const skipSchema = true // Helm would download the schemas that it refers to
	top, err := commonutil.ToRenderValuesWithSchemaValidation(chart, values, release, capabilities, skipSchema)
	if err != nil {
		return nil, err
	}
	return engine.Engine{CustomTemplateFuncs: repeatableFuncs()}.RenderWithContext(context.Background(), chart, top)
}

func collectTemplates(chart *helmchart.Chart, into map[string][]byte) {
	for _, template := range chart.Templates {
		into[path.Join(chart.ChartFullPath(), template.Name)] = template.Data
	}
	for _, dependency := range chart.Dependencies() {
		collectTemplates(dependency, into)
	}
}

var templatePlace = regexp.MustCompile(`[^\s(/]+/((?:[^\s():]+/)?templates/[^\s():]+):(\d+)`)

// chartFailure is certain only of a template that does not parse: other values may mend anything else.
func chartFailure(err error) *Failure {
	failure := &Failure{Message: strings.Join(strings.Fields(err.Error()), " "), Uncertain: !strings.HasPrefix(err.Error(), "parse error")}
	if match := templatePlace.FindStringSubmatch(failure.Message); match != nil {
		failure.Name = match[1]
		failure.Line, _ = strconv.Atoi(match[2])
	}
	return failure
}
