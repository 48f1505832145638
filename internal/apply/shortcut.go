package apply

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/celreads"
	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// planShortcuts marks the entries whose field owners nothing can observe, so that the server need not track them.
func (s *Session) planShortcuts(passes []*pass) {
	if s.options.NoShortcuts || s.options.KeepStored {
		return
	}
	entries := entriesOf(passes)
	known := s.objectsAround(entries)
	if slices.ContainsFunc(known, policyReadsOwners) || s.cluster.Engines().Reads(known...).Owners {
		return
	}
	watched := sets.New[schema.GroupKind]()
	for _, c := range s.options.Controllers {
		if reader, ok := c.(controller.OwnerReader); ok {
			watched.Insert(reader.ReadsOwnersOf(s.cluster.Server, known)...)
		}
	}

	// The key has the kind's name alone, since one object may be written in two versions or groups.
	namesakes := make(map[finding.Subject]int, len(entries))
	keys := make([]finding.Subject, 0, len(entries))
	for _, p := range passes {
		p.shortcuts = true
		for _, e := range p.entries {
			key := p.targetOf(e).Subject()
			keys = append(keys, key)
			namesakes[key]++
		}
	}
	for i, e := range entries {
		if resource, served := s.cluster.Resolve(e.Target.Kind); served && !resource.Custom && e.Target.Name != "" && !watched.Has(e.groupKind()) {
			e.namesakes = namesakes[keys[i]]
			e.untracked = e.namesakes == 1
		}
	}
}

// untrackRepeats lets the copies of one object go untracked where no apply can meet the owners of another.
// A dry run leaves none behind, and neither does the only copy that is stored, which comes last.
func untrackRepeats(copies []*entry) {
	dryRuns := 0
	for _, e := range copies {
		if e.DryRun {
			dryRuns++
		}
		e.untracked = e.namesakes > 0 && (e.DryRun || e.namesakes == dryRuns+1 && e.namesakes == len(copies))
	}
}

// shareAnswers gives a lane to each run of equal dry runs, and lets one request serve it.
func (p *pass) shareAnswers(dryRuns []*entry) (lanes [][]*entry) {
	latest := map[identity]int{}
	for _, e := range dryRuns {
		if at, ok := latest[e.identity()]; ok {
			if first := lanes[at][0]; first.Manifest.Method == e.Manifest.Method && objpath.Equal(first.object().Object, e.object().Object) {
				e.answer, lanes[at] = first.answer, append(lanes[at], e)
				continue
			}
		}
		e.answer = sync.OnceValue(func() *server.Response { return p.send(e) })
		latest[e.identity()], lanes = len(lanes), append(lanes, []*entry{e})
	}
	return lanes
}

// objectsAround returns those objects of the state, the base and some entries that may configure admission or a controller.
func (s *Session) objectsAround(entries []*entry) []server.Object {
	var objects []server.Object
	add := func(object server.Object, kind schema.GroupKind) {
		if kind.Group == admissionGroup || !server.IsBuiltinGroup(kind.Group) {
			objects = append(objects, object)
		}
	}
	for _, item := range s.cluster.Items {
		add(item.Object, item.Object.GroupVersionKind().GroupKind())
	}
	for _, e := range append(entriesOf(s.base.passes), entries...) {
		add(e.object(), e.groupKind())
	}
	return objects
}

// mayHoldAggregation reports whether no entry of a phase can see the rules of an aggregated role before the phase ends.
func (p *pass) mayHoldAggregation(phase []*entry) bool {
	return p.shortcuts && p.sender.isAdministrator() && !p.cluster.AdmissionMayAuthorize() &&
		!slices.ContainsFunc(phase, func(e *entry) bool { return e.object().Object["aggregationRule"] != nil && e.namesakes != 1 })
}

// policyReadsOwners reports whether any CEL of a policy or a webhook may see managedFields.
func policyReadsOwners(object server.Object) bool {
	if object.GroupVersionKind().Group != admissionGroup {
		return false
	}
	uses, _ := celreads.In(object.Object)
	return slices.ContainsFunc([]string{celreads.Object, celreads.OldObject, celreads.Params, celreads.NamespaceObject}, func(root string) bool {
		return uses.Reads(root, objpath.Of("metadata", "managedFields"))
	})
}
