// Package workspace reads a repository as people keep it: plain manifests,
// kustomizations and Helm charts, among files that are none of these.
package workspace

import (
	"cmp"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
	"github.com/kubeverdict/kubeverdict/internal/workspace/render"
)

// Workspace is what some paths hold.
type Workspace struct {
	Deployments []*deployment.Deployment
	// units starts with the plain files, and then has each build in order of path.
	units []*Unit
	// Definitions holds every CRD that was found, also in files that are not judged.
	Definitions []*input.Item
	Skipped     []input.Skipped
}

// Unit is a set of objects that are applied to one cluster together.
type Unit struct {
	// Source names a build: "kustomization overlays/prod". It is empty for the plain files.
	Source string
	// Folder is where a build is. Key is that from the path which the user gave, and so the same in two checkouts.
	Folder, Key string
	Items       []*input.Item
	// Files holds the plain files, by path.
	Files map[string]input.File
}

// Options says how to read a repository.
type Options struct {
	Stdin io.Reader
	// Skip gives the reason to leave out a file or a build's folder, or "".
	Skip      func(path string) string
	Variables map[string]string
	// IsState takes the files as a cluster's state, which has no limit on one document and may describe the cluster.
	IsState bool

	Renderer *render.Pool
	Chart    render.Chart
	// APIVersions returns what the cluster serves, for .Capabilities. It is called only if there is a chart.
	APIVersions func() []string
	// Progress is told of each build that is done.
	Progress func(done, total int)
}

type reader struct {
	Options
	repository     Workspace
	kustomizations *kustomizations
	assertions     assertions
}

// build is a kustomization or a chart to render.
type build struct {
	file input.File
	kind string
	run  func() []*input.Item
}

// Read fails only for a path that does not exist. Any other trouble is an item with a Fault.
func Read(paths []string, options Options) (*Workspace, error) {
	walker := input.Walker{Repository: true}
	if err := walker.Walk(paths); err != nil {
		return nil, err
	}
	r := &reader{Options: options, repository: Workspace{Skipped: walker.Skipped}, kustomizations: newKustomizations()}
	charts, files := r.claimCharts(walker.Files)
	roots, files := r.claimKustomizations(files)

	plain := &Unit{Files: map[string]input.File{}}
	r.repository.units = []*Unit{plain}
	for i := range files {
		files[i].IsState = r.IsState
	}
	manifests := input.ReadManifests(files, r.Stdin)
	parallel.Each(len(manifests), func(i int) { r.prepare(manifests[i].Items) })
	r.assertions = findAssertions(manifests)
	for i := range manifests {
		r.addPlain(plain, &manifests[i])
	}

	r.runBuilds(slices.Concat(r.kustomizationBuilds(roots), r.chartBuilds(charts)))
	slices.SortStableFunc(r.repository.Skipped, func(a, b input.Skipped) int { return cmp.Compare(a.File, b.File) })
	r.repository.Deployments = deploymentsOf(&r.repository)
	return &r.repository, nil
}

func (r *reader) skip(path, reason string) {
	r.repository.Skipped = append(r.repository.Skipped, input.Skipped{File: path, Reason: reason})
}

// prepare does to objects what the tools between the repository and the cluster would.
func (r *reader) prepare(items []*input.Item) {
	for _, item := range items {
		item.SetAsideCiphertext()
		item.Substitute(r.Variables, func(path objpath.Path) bool { return item.Document.IsQuoted(slices.Concat(item.Root, path)) })
	}
}

func (r *reader) addPlain(unit *Unit, manifest *input.Manifest) {
	if r.assertions.holds(manifest.File) && !r.kustomizations.builds(manifest.Path) {
		r.skip(manifest.Path, "a test's assertion")
		return
	}
	r.addDefinitions(manifest.Items)
	if r.kustomizations.builds(manifest.Path) {
		return
	}
	reason := cmp.Or(r.Skip(manifest.Path), r.kustomizations.whyNotAlone(manifest), manifest.Skip)
	if !r.IsState && len(manifest.Items) > 0 && manifest.Items[0].IsSnapshot() {
		reason = cmp.Or(reason, "a snapshot, which is for --cluster-state")
	}
	if reason != "" {
		r.skip(manifest.Path, reason)
		return
	}
	if fault := asTemplate(manifest); fault != nil {
		unit.Items = append(unit.Items, input.Unreadable(fault))
		return
	}
	before := len(unit.Items)
	for _, item := range manifest.Items {
		if kind := item.ToolConfiguration(); kind != "" && (!r.IsState || !item.DescribesCluster()) {
			reason = "configures a tool (" + kind + ")"
		} else {
			unit.Items = append(unit.Items, item)
		}
	}
	if len(unit.Items) == before {
		r.skip(manifest.Path, reason)
	}
	unit.Files[manifest.Path] = manifest.File
}

func (r *reader) addDefinitions(items []*input.Item) {
	for _, item := range items {
		if item.Object != nil && item.Object.GetKind() == "CustomResourceDefinition" {
			r.repository.Definitions = append(r.repository.Definitions, item)
		}
	}
}

func (r *reader) runBuilds(builds []build) {
	builds = slices.DeleteFunc(builds, func(b build) bool {
		reason := r.Skip(b.file.Path)
		if reason != "" {
			r.skip(b.file.Path, reason)
		}
		return reason != ""
	})
	slices.SortStableFunc(builds, func(a, b build) int { return cmp.Compare(a.file.Path, b.file.Path) })
	units := make([]*Unit, len(builds))
	var done atomic.Int64
	parallel.Each(len(builds), func(i int) {
		b := builds[i]
		folder := filepath.Dir(b.file.Path)
		items := slices.DeleteFunc(b.run(), func(item *input.Item) bool { return item.ToolConfiguration() != "" })
		units[i] = &Unit{Source: b.kind + " " + folder, Folder: folder, Key: b.kind + " " + filepath.Dir(b.file.Relative), Items: items}
		r.Progress(int(done.Add(1)), len(builds))
	})
	for i, unit := range units {
		if len(unit.Items) == 0 {
			r.skip(builds[i].file.Path, "builds no object")
			continue
		}
		r.addDefinitions(unit.Items)
		r.repository.units = append(r.repository.units, unit)
	}
}

// failed returns the one item of a build that gave no object.
func failed(b input.File, failure *render.Failure) []*input.Item {
	position := finding.Place{File: b.Path}
	if failure.Name != "" {
		position = finding.Place{File: filepath.Join(filepath.Dir(b.Path), failure.Name), Line: failure.Line}
	}
	// The libraries name files by their absolute paths, which differ from one checkout to the next.
	message := failure.Message
	if here, err := filepath.Abs("."); err == nil && len(here) > 1 {
		message = strings.ReplaceAll(message, input.RealPath(here)+string(filepath.Separator), "")
	}
	return []*input.Item{input.Unreadable(newFault(position, message, failure.Uncertain))}
}

func newFault(place finding.Place, message string, mayBuildElsewhere bool) *finding.Finding {
	if mayBuildElsewhere {
		return finding.NotBuilt.At(place, message)
	}
	return finding.Refusal(place, message)
}
