package workspace

import (
	"cmp"
	"path/filepath"
	"slices"
	"sync"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
	"github.com/kubeverdict/kubeverdict/internal/workspace/kustomize"
	"github.com/kubeverdict/kubeverdict/internal/workspace/substitute"
)

// builder finds the folders that one tool builds. It returns the files that are left for the next.
type builder func(r *reader, files []input.File) (own []*build, rest []input.File)

// builders lists them in the order in which they take their files. What is left is plain files.
var builders = []builder{(*reader).findOtherTools, (*reader).findCharts, (*reader).findKustomizations}

// build is a folder that a builder makes objects of, and that no other includes. It is judged by itself unless a deployer uses it.
type build struct {
	// file is its kustomization.yaml or Chart.yaml.
	file input.File
	// resources holds the real paths of a kustomization's manifests.
	resources []string
	// run builds it, once.
	run func() built
	// isFile is set if the file is all that it takes, and its folder may be another build.
	isFile bool
	// isRoot is set once its objects are followed.
	isRoot bool
	// ownRoots holds the Key of each further deployment, a chart with other values, that is a root by itself.
	ownRoots []string
}

type built struct {
	deployments []deployment.Deployment
	// uses holds the real paths of what went into them.
	uses []string
	// whyEmpty, if set, is the reason for giving no object.
	whyEmpty string
}

// folder is what another build or a deployer would use of it.
func (b *build) folder() string {
	if b.isFile {
		return b.file.Path
	}
	return filepath.Dir(b.file.Path)
}

// findBuilds returns those that the user does not skip, in order of path, and the plain files. It runs none.
func (r *reader) findBuilds(files []input.File) (builds []*build, plain []input.File) {
	for _, find := range builders {
		var own []*build
		own, files = find(r, files)
		builds = append(builds, own...)
	}
	builds = slices.DeleteFunc(builds, func(b *build) bool { return r.isSkipped(b.file.Path) })
	slices.SortStableFunc(builds, func(a, b *build) int { return cmp.Compare(a.file.Path, b.file.Path) })
	return builds, files
}

func (r *reader) findKustomizations(files []input.File) (own []*build, rest []input.File) {
	r.survey = r.tools.Kustomize.Survey(r.files, files)
	for _, root := range r.survey.Roots {
		own = append(own, &build{file: root.File, resources: root.Resources, run: sync.OnceValue(func() built { return r.buildKustomization(root.File) })})
	}
	return own, r.survey.Others
}

func (r *reader) findCharts(files []input.File) (own []*build, rest []input.File) {
	charts, rest, skipped := helm.Claim(files)
	r.skipped = append(r.skipped, skipped...)
	for _, chart := range charts {
		own = append(own, &build{file: chart, run: sync.OnceValue(func() built { return r.buildChart(chart, len(charts) == 1) })})
	}
	return own, rest
}

func (r *reader) buildKustomization(file input.File) built {
	folder := filepath.Dir(file.Path)
	result := r.tools.Kustomize.Build(kustomize.Request{Files: r.files, Folder: folder})
	items := slices.DeleteFunc(result.Items, r.configuresTool)
	objects := make([]deployment.Object, len(items))
	for i, item := range items {
		item.SetAsideCiphertext()
		substitute.Fill(item, r.options.Variables, result.IsQuoted)
		objects[i] = treated(deployment.Object{Item: item})
	}
	return built{uses: result.Uses, deployments: []deployment.Deployment{{
		Source: "kustomization " + folder, Key: "kustomization " + filepath.Dir(file.Relative),
		Objects: objects, Findings: slices.Concat(result.Unrestricted, result.Findings), Uses: result.Uses,
	}}}
}

func (r *reader) buildChart(file input.File, isOnly bool) built {
	flags := r.options.Chart
	flags.Namespace, flags.IsOnlyChart = r.options.Namespace, isOnly
	if tool := r.installedBy[r.files.Real(filepath.Dir(file.Path))]; tool != "" {
		flags.Holes = sight.Holes{sight.Without(notFollowed, "the values that "+tool+" gives")}
		return built{deployments: certainFaults(r.tools.Helm.Alone(file, flags)), whyEmpty: "installed by " + tool}
	}
	deployments := r.tools.Helm.Alone(file, flags)
	if r.options.IsState {
		deployments = deployments[:1] // The others are the same objects with values for tests.
	}
	for i := range deployments {
		deployments[i] = r.prepared(deployments[i])
		deployments[i].Uses = []string{filepath.Dir(file.Path)}
	}
	return built{deployments: deployments}
}

// prepared does to a chart's objects what the tools on the way to the cluster would.
func (r *reader) prepared(d deployment.Deployment) deployment.Deployment {
	d.Objects = slices.DeleteFunc(d.Objects, func(object deployment.Object) bool { return r.configuresTool(object.Item) })
	for _, object := range d.Objects {
		substitute.Fill(object.Item, r.options.Variables, substitute.AsWritten)
	}
	return d
}

func (r *reader) configuresTool(item *input.Item) bool {
	return item.ToolConfiguration() != "" && (!r.options.IsState || !item.DescribesCluster())
}

// runBuilds runs those that no deployer uses. A kustomization in turn claims its charts, and the files that its plugins read.
func (r *reader) runBuilds(builds []*build) {
	builds = slices.DeleteFunc(slices.Clone(builds), func(b *build) bool { return r.isClaimed(b.folder()) })
	parallel.Each(len(builds), func(i int) { builds[i].run() })
	for _, b := range builds {
		own := r.files.Real(b.folder())
		hasObjects := slices.ContainsFunc(b.run().deployments[0].Objects, func(object deployment.Object) bool { return object.Object != nil })
		for _, path := range b.run().uses {
			// One that fails speaks for no other folder, or two that include each other would both go unreported.
			r.usedByBuilds[path] = r.usedByBuilds[path] || path != own && (hasObjects || !r.files.IsFolder(path))
		}
	}
}
