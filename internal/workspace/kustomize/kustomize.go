// Package kustomize builds kustomizations with kustomize's own library, within what
// may be read, and leads from each built value back to the line that gave it.
package kustomize

import (
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/lock"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/secret"
	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
	"github.com/kubeverdict/kubeverdict/internal/workspace/render"
)

// Builder builds the kustomizations of one revision. It is safe for concurrent use.
type Builder struct {
	Pool *render.Pool
	// Repository holds the files of the objects that declare edits.
	Repository *confine.Files
	// Helm renders the entries of helmCharts.
	Helm *helm.Renderer
	// Pulled holds remote bases and files.
	Pulled *lock.Store
	Veil   *secret.Veil
	// Shelf, if set, holds the files that builds start from.
	Shelf *input.Shelf
	graph graph
}

// Request says what to build.
type Request struct {
	Files  *confine.Files
	Folder string
	// Edit, if set, changes the folder's kustomization as a deployer does before it builds.
	// If the folder has none, Edit is given an empty one.
	Edit func(*types.Kustomization)
	// Declared is the object that asks for the edits. Faults in them point at it.
	Declared *input.Item
	// Lenient drops the unknown fields of the folder's own kustomization, and lets it be empty.
	Lenient bool
	// Restricted makes it a fault to break kustomize's load restrictions, and not a warning.
	Restricted bool
	// AsCommitted is set if nothing runs between the checkout and the build, so that no file is made later.
	AsCommitted bool
	// Within, if set, is a folder that the build may not leave.
	Within string
	// Charts is what the command line says of helmCharts.
	Charts ChartFlags

	// depth counts the remote bases that led here.
	depth int
}

// Result is what a build gave.
type Result struct {
	// Items holds the objects, and a fault for each part that could not be built.
	Items []*input.Item
	// Uses holds the real paths of the files and of the kustomizations' and charts' folders.
	Uses []string
	// Unrestricted warns of what only a build without load restrictions can read, and Findings of patches and values that do nothing.
	Unrestricted, Findings []finding.Finding
	// Charts holds the place of each helmCharts, which kustomize refuses without --enable-helm.
	Charts []finding.Place

	// tree is nil if the folder has no kustomization to start from.
	tree    *tree
	origins map[*input.Item]*origin
}

// IsQuoted reports whether a value of one of the items is written as a string, whatever it spells.
func (r *Result) IsQuoted(item *input.Item, path objpath.Path) bool {
	origin := r.origins[item]
	return origin != nil && origin.isQuoted(path)
}

// Has reports whether a folder has a kustomization.
func (b *Builder) Has(files *confine.Files, folder string) bool {
	return b.graph.find(files, folder) != nil
}

// Omits reports whether a folder has a kustomization, and that does not lead to a real path.
func (b *Builder) Omits(files *confine.Files, folder, resolved string) bool {
	root := b.graph.find(files, folder)
	return root != nil && !slices.Contains(b.newTree(root, Request{}).uses(), resolved)
}

// Build runs kustomize on a folder. Whatever goes wrong is an item with a Fault.
func (b *Builder) Build(request Request) Result {
	root, fault := b.rootOf(request)
	if fault != nil {
		return Result{Items: []*input.Item{input.Unreadable(fault)}, Uses: []string{request.Files.Real(request.Folder)}}
	}
	t := b.newTree(root, request)
	result := Result{tree: t, Uses: t.uses(), Unrestricted: t.unrestrictedLoads()}
	fault = t.whyNotBuilt()
	if fault == nil && request.Restricted && len(result.Unrestricted) > 0 {
		fault = finding.Refusal(result.Unrestricted[0].Place, result.Unrestricted[0].Message)
	}
	if fault != nil {
		result.Items = []*input.Item{input.Unreadable(fault)}
		return result
	}
	newPlan(t, &result).run()
	return result
}

// Transform passes objects through a kustomization of patches and images, which an object declares.
// The objects keep their positions. Items that hold a fault are passed on as they are.
func (b *Builder) Transform(items []*input.Item, edits types.Kustomization, declared *input.Item) []*input.Item {
	root := &kustomization{path: filepath.Join(string(filepath.Separator), "kustomization.yaml"), files: &confine.Files{}}
	root.realFolder = root.folder()
	b.graph.adopt(root, &edits)
	var result Result
	p := newPlan(b.newTree(root, Request{Declared: declared}), &result)
	p.edit(root, func(k *types.Kustomization) { k.Resources = append(k.Resources, p.insert(root, "", items)) })
	p.run()
	return result.Items
}

// rootOf returns the folder's kustomization, or an edited copy of it.
func (b *Builder) rootOf(request Request) (*kustomization, *finding.Finding) {
	found := b.graph.find(request.Files, request.Folder)
	switch {
	case request.Edit == nil && found == nil:
		return nil, finding.Refusal(finding.Place{File: request.Folder}, "the folder has no kustomization.yaml")
	case request.Edit == nil || found != nil && found.fault != nil:
		return found, nil //nolint:nilerr // The fault is reported with the build.
	}
	root := &kustomization{
		path:       filepath.Join(request.Folder, "kustomization.yaml"),
		realFolder: request.Files.Real(request.Folder),
		files:      request.Files.For(request.Folder),
	}
	edited := &types.Kustomization{}
	if found != nil {
		var fault *finding.Finding
		if edited, fault = found.typed(request.Lenient); fault != nil {
			return nil, fault
		}
		root.path, root.document = found.path, found.document
	}
	request.Edit(edited)
	b.graph.adopt(root, edited)
	return root, nil
}

// execute runs a job behind the veil only if that makes a difference, so that the two readings share all other builds.
func (b *Builder) execute(j job) (output, *finding.Finding) {
	out, stopped := Task.Run(b.Pool, j, finding.Place{})
	if j.Veiled = out.ReadsSecret && b.Veil.IsDrawn(); j.Veiled {
		out, stopped = Task.Run(b.Pool, j, finding.Place{})
	}
	for i, path := range out.Read {
		out.Read[i] = filepath.Join(j.Folder, path)
	}
	return out, stopped
}

func (t *tree) uses() []string {
	var uses []string
	for _, k := range t.kustomizations {
		uses = append(uses, k.realFolder)
	}
	for _, ref := range t.references {
		if ref.isFile() {
			uses = append(uses, ref.real)
		}
	}
	slices.Sort(uses)
	return slices.Compact(uses)
}
