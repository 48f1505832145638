package workspace

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server/release"
	"github.com/kubeverdict/kubeverdict/internal/workspace/render"
)

// chartFolders are those of a chart whose files mean something only to the chart.
var chartFolders = []string{"templates", "crds", "charts", "files", "ci", "tests"}

// claimCharts returns the Chart.yaml of each chart that is no subchart, and the files that belong to none.
func (r *reader) claimCharts(files []input.File) (charts, rest []input.File) {
	folders := map[string]bool{}
	for _, file := range files {
		if filepath.Base(file.Path) == "Chart.yaml" {
			folders[filepath.Dir(file.Path)] = true
		}
	}
	if len(folders) == 0 {
		return nil, files
	}
	for _, file := range files {
		switch part := partOfChart(file.Path, folders); {
		case part == "templates" || part == "crds": // judged in the chart's output
		case part != "":
			r.skip(file.Path, "part of a chart")
		case filepath.Base(file.Path) == "Chart.yaml":
			charts = append(charts, file)
		default:
			rest = append(rest, file)
		}
	}
	return charts, rest
}

// partOfChart returns the outermost of chartFolders that holds a file, or "".
func partOfChart(path string, charts map[string]bool) string {
	part := ""
	for folder := filepath.Dir(path); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if name := filepath.Base(folder); charts[filepath.Dir(folder)] && slices.Contains(chartFolders, name) {
			part = name
		}
	}
	return part
}

func (r *reader) chartBuilds(charts []input.File) []build {
	if len(charts) == 0 {
		return nil
	}
	how := r.Chart
	how.APIVersions = slices.Concat(r.APIVersions(), definedVersions(r.repository.Definitions))
	how.KubeVersion = fmt.Sprintf("v1.%d.0", release.Minor()) // APIVersions has fixed the release
	builds := make([]build, len(charts))
	for i, file := range charts {
		builds[i] = build{file: file, kind: "chart", run: func() []*input.Item {
			folder := filepath.Dir(file.Path)
			output := r.Renderer.Run(render.Job{Folder: input.RealPath(folder), Chart: &how})
			if output.Failure != nil {
				return failed(file, output.Failure)
			}
			var items []*input.Item
			for _, rendered := range output.Files {
				items = append(items, input.ParseRendered(filepath.Join(folder, rendered.Name), rendered.Template, rendered.Text)...)
			}
			r.prepare(items)
			return items
		}}
	}
	return builds
}

// definedVersions lists what CRDs serve, in both forms that .Capabilities.APIVersions has.
func definedVersions(definitions []*input.Item) []string {
	var served []string
	for _, definition := range definitions {
		group, _, _ := unstructured.NestedString(definition.Object.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(definition.Object.Object, "spec", "names", "kind")
		listed, _, _ := unstructured.NestedFieldNoCopy(definition.Object.Object, "spec", "versions")
		versions, _ := listed.([]any)
		for _, version := range versions {
			fields, _ := version.(map[string]any)
			if name, ok := fields["name"].(string); ok && fields["served"] == true {
				served = append(served, group+"/"+name, strings.Join([]string{group, name, kind}, "/"))
			}
		}
	}
	return served
}
