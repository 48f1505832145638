package workspace

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
)

// Release says how people, or a tool that we do not follow, install a chart in one cluster.
type Release struct {
	Cluster, Name, Namespace string
	// Chart is its folder, and Values holds the paths of files.
	Chart  string
	Values []string
	// Set holds KEY=VALUE pairs.
	Set []string
	// Files can read those paths.
	Files *confine.Files
	// Declared is where all this is written.
	Declared finding.Place
}

// followReleases makes a root of each cluster that has releases of the charts under the paths.
func (r *reader) followReleases() []*root {
	var roots []*root
	for _, release := range r.options.Configured {
		chart := r.files.Real(release.Chart)
		if !r.isAskedFor(chart) && !r.isAskedFor(r.files.Real(release.Declared.File)) {
			continue
		}
		name := cmp.Or(release.Cluster, defaultCluster)
		at := slices.IndexFunc(roots, func(t *root) bool { return t.cluster == name })
		if at < 0 {
			at, roots = len(roots), append(roots, &root{cluster: name, folder: release.Chart, realFolder: chart})
		}
		installed := r.install(release)
		roots[at].releases = append(roots[at].releases, installed)
		for _, path := range installed.Uses {
			r.claimed[r.files.Real(path)] = true
		}
	}
	r.follow(roots)
	return roots
}

func (r *reader) install(configured Release) deployment.Deployment {
	namespace := cmp.Or(configured.Namespace, r.options.Namespace, "default")
	name := cmp.Or(configured.Name, filepath.Base(r.files.Real(configured.Chart)))
	source := "release " + namespace + "/" + name
	release := helm.Release{
		Key: configured.Cluster + ": " + source, Name: name, Namespace: namespace, Declared: configured.Declared,
		Chart: helm.Chart{Files: configured.Files, Folder: configured.Chart},
	}
	var missing []deployment.Object
	for _, path := range append([]string{filepath.Join(configured.Chart, "Chart.yaml")}, configured.Values...) {
		if text, err := configured.Files.ReadFile(path); err != nil {
			fault := finding.Refusal(configured.Declared, path+": "+confine.Cause(err).Error())
			missing = append(missing, deployment.Object{Item: input.Unreadable(sight.Weigh(fault, sight.Basis{}, input.NotCheckedOut(configured.Files, path)))})
		} else if slices.Contains(configured.Values, path) {
			release.Values = append(release.Values, helm.ValuesFile(path, text))
		}
	}
	for _, assignment := range configured.Set {
		layer := helm.Set(assignment)
		layer.Locate = func(objpath.Path) finding.Place { return configured.Declared }
		release.Values = append(release.Values, layer)
	}
	installed := deployment.Deployment{Objects: missing}
	if missing == nil {
		installed = r.prepared(r.tools.Helm.Install(release))
		installed.Uses = append([]string{configured.Chart}, configured.Values...)
	}
	installed.Source, installed.Key, installed.Declarer = source, source, finding.Subject{Kind: "Release", Namespace: namespace, Name: name}
	return installed
}
