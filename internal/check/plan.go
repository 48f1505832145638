package check

import (
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/apply"
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
	"github.com/kubeverdict/kubeverdict/internal/workspace"
)

// plan says which objects go where.
type plan struct {
	// objects holds those of the change, and its unreadable documents, in the order of the report.
	objects      []*outcome.Object
	destinations []*destination
	// library holds every CRD of the repository, the present revision's first.
	library  cluster.Library
	skipped  []input.Skipped
	findings []finding.Finding
	hasBase  bool
}

// destination is one cluster, or the copy of a cluster that a deployment has to itself.
type destination struct {
	// cluster is empty for such a copy.
	cluster       string
	base, current []apply.Batch

	// removals is filled in when the change is applied.
	removals []apply.Removal
	// earlier holds each present object's self in the base.
	earlier map[*outcome.Object]*outcome.Object
	access  []AccessChange
	// findings holds those that are about no object of the change.
	findings []finding.Finding
}

// destinationKey is the same for a destination in two revisions.
type destinationKey struct {
	cluster, deployment string
}

func keyOf(d *deployment.Deployment) destinationKey {
	if d.Cluster != "" {
		return destinationKey{cluster: d.Cluster}
	}
	return destinationKey{deployment: d.Key}
}

func newPlan(current, base *workspace.Workspace, options Options) *plan {
	p := &plan{library: cluster.Library{}, skipped: slices.Clone(current.Skipped), hasBase: base != nil}
	byKey := map[destinationKey]*destination{}
	destinationOf := func(key destinationKey) *destination {
		if byKey[key] == nil {
			byKey[key] = &destination{cluster: key.cluster}
			p.destinations = append(p.destinations, byKey[key])
		}
		return byKey[key]
	}

	present := filled(current)
	for _, from := range present {
		d := destinationOf(keyOf(from))
		d.current = append(d.current, p.batchOf(from, options, true))
		p.findings = append(p.findings, from.Findings...)
	}
	for _, item := range current.Definitions {
		p.library.Add(item.Object)
	}
	if base == nil {
		return p
	}

	for _, from := range asSucceeded(filled(base), present) {
		d := destinationOf(keyOf(from))
		batch := p.batchOf(from, options, false)
		builtNow := slices.ContainsFunc(d.current, func(successor apply.Batch) bool { return successor.Key == from.Key && successor.IsWhole() })
		if from.Source != "" && !from.IsWhole() && builtNow {
			batch.Objects = nil // The missing part of the build may have shaped the rest.
		}
		d.base = append(d.base, batch)
	}
	for _, item := range base.Definitions {
		if current := p.library[cluster.DefinedKind(item.Object)]; len(current) == 0 {
			p.library.Add(item.Object)
		}
	}
	return p
}

// filled returns the deployments that hold anything.
func filled(from *workspace.Workspace) []*deployment.Deployment {
	return slices.DeleteFunc(slices.Clone(from.Deployments), func(d *deployment.Deployment) bool {
		return len(d.Objects)+len(d.Findings) == 0
	})
}

// batchOf returns the objects that a deployment sends. If reported, they get results, and what is skipped is listed.
func (p *plan) batchOf(from *deployment.Deployment, options Options, reported bool) apply.Batch {
	batch := apply.Batch{Deployment: from}
	objects := make([]*outcome.Object, len(from.Objects))
	parallel.Each(len(objects), func(i int) { objects[i] = outcome.New(from.Objects[i], from) })
	for _, o := range objects {
		manifest := o.Manifest
		reason := manifest.Skipped
		if reason == "" && manifest.Object != nil && options.Skip != nil {
			reason = options.Skip(manifest.Item)
		}
		switch {
		case reason != "" && reported:
			p.skipped = append(p.skipped, input.Skipped{File: manifest.Locate(nil).File, Reason: reason})
		case reported:
			p.objects = append(p.objects, o)
		}
		if reason == "" && manifest.Fault == nil {
			batch.Objects = append(batch.Objects, o)
		}
	}
	return batch
}

// groups puts together the destinations that bring no CRD and start from the same state.
// They share one loan of CRDs, because serving a large one is slow to set up.
func (p *plan) groups(hasOwnState func(cluster string) bool) [][]*destination {
	var (
		groups    [][]*destination
		borrowers []*destination
	)
	for _, d := range p.destinations {
		if hasOwnState(d.cluster) || slices.ContainsFunc(slices.Concat(d.base, d.current), apply.Batch.DefinesKinds) {
			groups = append(groups, []*destination{d})
		} else {
			borrowers = append(borrowers, d)
		}
	}
	if len(borrowers) > 0 {
		groups = append(groups, borrowers)
	}
	return groups
}

// items returns the manifests of both revisions.
func (p *plan) items() []*input.Item {
	var items []*input.Item
	for _, d := range p.destinations {
		items = append(items, itemsOf(d.base)...)
	}
	for _, o := range p.objects {
		items = append(items, o.Manifest.Item)
	}
	return items
}

func objectsOf(batches []apply.Batch) []*outcome.Object {
	var objects []*outcome.Object
	for _, batch := range batches {
		objects = append(objects, batch.Objects...)
	}
	return objects
}

func itemsOf(batches []apply.Batch) []*input.Item {
	var items []*input.Item
	for _, o := range objectsOf(batches) {
		items = append(items, o.Manifest.Item)
	}
	return items
}
