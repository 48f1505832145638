package workspace

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/workspace/kustomize"
)

// assemble lists every deployment, and each file that is in none.
func (r *reader) assemble(builds []*build, roots []*root) *Workspace {
	plain := r.plainDeployments(roots)
	var deployments []deployment.Deployment
	if rest := plain[nil]; rest != nil {
		deployments = append(deployments, *rest)
	}
	for _, b := range builds {
		if !b.isRoot {
			deployments = append(deployments, r.alone(b)...)
		}
	}
	if slices.ContainsFunc(roots, (*root).deploysItself) { // Then nothing deploys these as they stand.
		for _, d := range deployments {
			r.doubtIncomplete(d)
		}
	}
	for _, t := range roots {
		var first []deployment.Deployment
		if t.build != nil {
			first = r.alone(t.build)
		} else if files := plain[t]; files != nil {
			first = append(first, *files)
		}
		if len(first) > 0 { // Any others are the same chart with other values.
			first[0].Cluster = t.cluster
			if r.mayHaveParent(t, roots) {
				r.doubtIncomplete(first[0])
			}
		}
		deployments = append(deployments, first...)
		for _, d := range t.reach.Deployments {
			deployments = append(deployments, r.withoutSkipped(d))
		}
		r.skipped = append(r.skipped, t.reach.Skipped...)
	}

	read := &Workspace{distinct: map[string]bool{}}
	for _, t := range roots {
		if len(t.reach.Uses) > 0 && !t.isLeftOver {
			read.distinct[t.cluster] = true
			for _, d := range t.reach.Deployments {
				read.distinct[d.Cluster] = true
			}
		}
	}
	for i, d := range deployments {
		read.Deployments = append(read.Deployments, &deployments[i])
		for _, object := range d.Objects {
			if d.Source != "" {
				r.addDefinition(object.Item)
			}
		}
	}
	for _, file := range r.survey.Unused {
		if !r.isClaimed(filepath.Dir(file.Path)) {
			r.skip(file.Path, kustomize.SkipUnused)
		}
	}
	slices.SortStableFunc(r.skipped, func(a, b input.Skipped) int { return cmp.Compare(a.File, b.File) })
	read.Definitions, read.Skipped = r.definitions, slices.Compact(r.skipped)
	return read
}

// plainDeployments shares out the plain files that nothing else uses. Those of no root are under nil.
func (r *reader) plainDeployments(roots []*root) map[*root]*deployment.Deployment {
	deployments := map[*root]*deployment.Deployment{}
	for _, manifest := range r.plain {
		switch {
		case r.isUsed(manifest.Path):
		case manifest.Skip != "":
			r.skip(manifest.Path, manifest.Skip)
		default:
			home := r.homeOf(manifest, roots)
			if deployments[home] == nil {
				deployments[home] = &deployment.Deployment{}
			}
			addFile(deployments[home], manifest)
		}
	}
	return deployments
}

// isUsed reports whether a file or a folder is judged in what a deployer or a kustomization makes of it.
func (r *reader) isUsed(path string) bool {
	return r.isClaimed(path) || len(r.usedByBuilds) > 0 && r.usedByBuilds[r.files.Real(path)]
}

// alone returns what a build gives by itself, unless something else uses it.
func (r *reader) alone(b *build) []deployment.Deployment {
	if r.isClaimed(b.folder()) || b.isChart && r.isUsed(b.folder()) {
		return nil
	}
	deployments := b.run().deployments
	if !slices.ContainsFunc(deployments, func(d deployment.Deployment) bool { return len(d.Objects) > 0 }) {
		r.skip(b.file.Path, "builds no object")
	}
	return slices.Clone(deployments)
}

// withoutSkipped leaves out what a deployer takes from the files that the user skips.
func (r *reader) withoutSkipped(d deployment.Deployment) deployment.Deployment {
	isSkipped := func(file string) bool {
		reason := r.whySkip(file)
		if reason != "" {
			r.skip(file, reason)
		}
		return reason != ""
	}
	d.Objects = slices.DeleteFunc(slices.Clone(d.Objects), func(object deployment.Object) bool { return isSkipped(object.Document.File) })
	d.Findings = slices.DeleteFunc(slices.Clone(d.Findings), func(found finding.Finding) bool { return isSkipped(found.File) })
	return d
}
