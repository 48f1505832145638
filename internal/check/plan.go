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
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace"
)

// destination is one cluster in both revisions, and what becomes of its objects.
type destination struct {
	*deployment.Cluster
	// present holds the change, and earlier the base.
	present, earlier revision
	// comparison is filled in once both are applied. It is nil if there is no base.
	comparison *rule.Earlier
	// selection is nil if all is judged.
	selection *selection
}

// revision is what one revision sends to a cluster.
type revision struct {
	sent    []placed
	batches []apply.Batch
	// objects also holds what could not be read, and is in the order of the report.
	objects []*outcome.Object
	skipped []input.Skipped
	// findings holds those that are about none of the objects.
	findings []finding.Finding
}

func (d *destination) batches() []apply.Batch {
	return slices.Concat(d.earlier.batches, d.present.batches)
}

// id is the same for a destination in two readings.
func (d *destination) id() deploymentID {
	if d.Name != "" {
		return deploymentID{cluster: d.Name}
	}
	return deploymentID{key: d.Deployments[0].Key}
}

// twin returns a present object's earlier self, or nil.
func (d *destination) twin(o *outcome.Object) *outcome.Object {
	if d.comparison == nil {
		return nil
	}
	return d.comparison.Twin[o]
}

// plan says which objects go where.
func plan(revisions Revisions, skip func(*input.Item) string) []*destination {
	present := placedIn(revisions.Current)
	var earlier []placed
	if revisions.Base != nil {
		earlier = asSucceeded(placedIn(revisions.Base), present)
	}
	var clusters []*deployment.Cluster
	sentTo := map[*deployment.Cluster]*[2][]placed{}
	for i, sent := range [][]placed{present, earlier} {
		for _, from := range sent {
			if sentTo[from.cluster] == nil {
				clusters, sentTo[from.cluster] = append(clusters, from.cluster), &[2][]placed{}
			}
			sentTo[from.cluster][i] = append(sentTo[from.cluster][i], from)
		}
	}
	destinations := make([]*destination, len(clusters))
	for i, c := range clusters {
		destinations[i] = newDestination(c, sentTo[c][1], sentTo[c][0], skip)
	}
	return destinations
}

func newDestination(c *deployment.Cluster, earlier, present []placed, skip func(*input.Item) string) *destination {
	d := &destination{Cluster: c}
	for _, from := range present {
		d.present.add(from, skip)
	}
	for _, from := range earlier {
		d.earlier.add(from, skip)
		builtNow := func(successor placed) bool { return successor.Key == from.Key && successor.IsWhole() }
		if from.Source != "" && !from.IsWhole() && slices.ContainsFunc(present, builtNow) {
			d.earlier.batches[len(d.earlier.batches)-1].Objects = nil // The missing part of the build may have shaped the rest.
		}
	}
	return d
}

// placed is a deployment and its cluster.
type placed struct {
	*deployment.Deployment
	cluster *deployment.Cluster
	// origin is the cluster that its own revision has it in.
	origin *deployment.Cluster
}

// placedIn returns the deployments that hold anything.
func placedIn(from *workspace.Workspace) (all []placed) {
	for _, c := range from.Clusters {
		for _, d := range c.Deployments {
			if len(d.Objects)+len(d.Findings) > 0 {
				all = append(all, placed{d, c, c})
			}
		}
	}
	return all
}

// add takes in the objects that a deployment sends, and lists those that are skipped.
func (r *revision) add(from placed, skip func(*input.Item) string) {
	r.sent = append(r.sent, from)
	batch := apply.Batch{Deployment: from.Deployment}
	objects := make([]*outcome.Object, len(from.Objects))
	parallel.Each(len(objects), func(i int) { objects[i] = outcome.New(from.Objects[i], from.Deployment) })
	for _, o := range objects {
		o.Result.Cluster = from.cluster.Name
		reason := o.Manifest.Skipped
		if reason == "" && o.Manifest.Object != nil && skip != nil {
			reason = skip(o.Manifest.Item)
		}
		if reason != "" {
			r.skipped = append(r.skipped, input.Skipped{File: o.Manifest.Locate(nil).File, Reason: reason})
			continue
		}
		if r.objects = append(r.objects, o); o.Manifest.Fault == nil {
			batch.Objects = append(batch.Objects, o)
		}
	}
	r.batches, r.findings = append(r.batches, batch), append(r.findings, from.Findings...)
	for i := len(r.findings) - len(from.Findings); i < len(r.findings); i++ {
		weighFinding(&r.findings[i], from.Holes)
	}
}

// weighUnsent keeps the faults of what nobody sends from failing a run.
func (r *revision) weighUnsent() {
	for _, o := range r.objects {
		holes := o.From.Holes
		if holes != nil && o.Result.Verdict == outcome.Denied {
			o.Result.SetUnknown(sight.Weigh(&o.Result.Causes[0], sight.Basis{FilesAlone: true}, holes))
		}
		for i := range o.Findings {
			weighFinding(&o.Findings[i], holes)
		}
	}
}

// weighFinding makes a note of a finding that rests on a hole.
func weighFinding(found *finding.Finding, holes sight.Holes) {
	if weighed := sight.Weigh(found, sight.Basis{FilesAlone: true}, holes); weighed.IsUnknown() {
		found.Severity, found.Doubt = finding.Note, weighed.Doubt
	}
}

// libraryOf holds every CRD of the repository. The base's count only for the kinds that the present revision lacks.
func libraryOf(revisions Revisions) cluster.Library {
	current, base := revisions.Current, revisions.Base
	library := cluster.Library{}
	for _, item := range current.Definitions {
		library.Add(item.Object)
	}
	if base != nil {
		for _, item := range base.Definitions {
			if len(library[input.DefinedKind(item.Object)]) == 0 {
				library.Add(item.Object)
			}
		}
	}
	return library
}

// items returns the state, and the manifests of both revisions.
func (d *destination) items() []*input.Item {
	items := slices.Clone(d.State)
	for _, o := range slices.Concat(d.earlier.objects, d.present.objects) {
		items = append(items, o.Manifest.Item)
	}
	return items
}
