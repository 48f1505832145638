package check

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/apply"
	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/running"
)

// This file is --changed. A deployment is judged if it differs from the base, or is tied to an object that does.
// The server also gets what those need. The rules still see every manifest, and a new finding on one brings in its deployment.

// selection is the part of a destination that is judged.
type selection struct {
	// leftOut holds the keys of the deployments that get no results.
	leftOut sets.Set[string]
	// unsent holds those of their manifests that the server does not get either.
	unsent sets.Set[*input.Item]
}

// web is the ties among the objects of both revisions of a destination.
type web struct {
	*apply.Ties
	objects       []*outcome.Object
	offers, needs map[*outcome.Object][]apply.Tie
}

func (r *run) webOf(d *destination) *web {
	w := &web{
		Ties:    apply.NewTies(slices.Concat(d.items(), d.Lent), r.servers.Engines(d.Cluster), controller.All(r.Controllers), d.Platform != ""),
		objects: apply.ObjectsOf(d.batches()),
		offers:  map[*outcome.Object][]apply.Tie{}, needs: map[*outcome.Object][]apply.Tie{},
	}
	isPrivileged := r.User.IsPrivileged()
	for _, o := range w.objects {
		byAdministrator := o.From.Client.User == "" && (o.From.Client.Administrator != "" || isPrivileged)
		w.offers[o], w.needs[o] = w.Of(o.Manifest.Object, r.namespaceOf(o), byAdministrator)
	}
	return w
}

// namespaceOf returns where an object goes if its kind has namespaces.
func (r *run) namespaceOf(o *outcome.Object) string {
	return cmp.Or(o.Target.Namespace, o.From.Client.Namespace, r.Kubectl.Namespace, metav1.NamespaceDefault)
}

// spread returns some objects, and all that they lead to: from a tie that one has in from, to each object that has it in to.
func (w *web) spread(start []*outcome.Object, from, to map[*outcome.Object][]apply.Tie) sets.Set[*outcome.Object] {
	holders := map[apply.Tie][]*outcome.Object{}
	for _, o := range w.objects {
		for _, tie := range to[o] {
			holders[tie] = append(holders[tie], o)
		}
	}
	reached := sets.New[*outcome.Object]()
	for queue := slices.Clone(start); len(queue) > 0; queue = queue[1:] {
		if o := queue[0]; !reached.Has(o) {
			reached.Insert(o)
			for _, tie := range from[o] {
				queue = append(queue, holders[tie]...)
				delete(holders, tie)
			}
		}
	}
	return reached
}

// selectChanged leaves out of each destination what the change cannot affect, and returns those of which anything is left.
func (r *run) selectChanged(all []*destination) (affected []*destination, _ error) {
	for _, d := range all {
		if r.files == nil || slices.ContainsFunc(d.State, func(item *input.Item) bool { return r.files.Differs(item.Document.File) }) {
			affected = append(affected, d)
			continue
		}
		judged, changed := d.touched(r.files)
		leftOut := sets.KeySet(batchesByKey(d.present.batches))
		if len(judged) == 0 {
			if d.selection = (&selection{leftOut: leftOut}); len(d.State) > 0 {
				if _, err := r.servers.For(d.Cluster); err != nil { // State that cannot be loaded stops every run.
					return nil, err
				}
			}
			continue
		}
		w := r.webOf(d)
		for o := range w.spread(changed, w.offers, w.needs) {
			judged.Insert(o.From.Key)
		}
		r.leaveOut(d, w, leftOut.Difference(judged))
		affected = append(affected, d)
	}
	return affected, nil
}

// leaveOut sets a destination's selection. What a judged deployment waits for is sent too, since a fault there blocks it.
func (r *run) leaveOut(d *destination, w *web, leftOut sets.Set[string]) {
	byKey := batchesByKey(d.batches())
	whole := sets.KeySet(byKey).Difference(leftOut)
	for queue := whole.UnsortedList(); len(queue) > 0; queue = queue[1:] {
		for _, batch := range byKey[queue[0]] {
			queue = append(queue, slices.DeleteFunc(slices.Clone(batch.WaitsFor), whole.Has)...)
			whole.Insert(batch.WaitsFor...)
		}
	}
	start := slices.DeleteFunc(slices.Clone(w.objects), func(o *outcome.Object) bool { return !whole.Has(o.From.Key) && !w.IsGround(o.Manifest.Object) })
	sent := w.spread(start, w.needs, w.offers)
	d.selection = &selection{leftOut: leftOut, unsent: sets.New[*input.Item]()}
	for _, o := range w.objects {
		if !sent.Has(o) {
			d.selection.unsent.Insert(o.Manifest.Item)
		}
	}
}

// toSend returns batches with only the objects that the server gets.
func (d *destination) toSend(batches []apply.Batch) []apply.Batch {
	if d.selection == nil {
		return batches
	}
	batches = slices.Clone(batches)
	for i := range batches {
		batches[i].Objects = slices.DeleteFunc(slices.Clone(batches[i].Objects), func(o *outcome.Object) bool { return d.selection.unsent.Has(o.Manifest.Item) })
	}
	return batches
}

// nameUnsent gives a namespace to the objects that the server will not, so that namesakes keep their findings apart.
func (r *run) nameUnsent(d *destination) {
	if d.selection == nil {
		return
	}
	for _, o := range apply.ObjectsOf(d.batches()) {
		if d.selection.unsent.Has(o.Manifest.Item) {
			o.Result.Namespace = r.namespaceOf(o)
		}
	}
}

// widen starts a destination anew with more of it, and reports whether it did. A deployment that was left out is brought in if it has
// a new problem. And a new finding about what does not run is tried with every object sent, since the refusal of one may explain it.
func (r *run) widen(d *destination) bool {
	if d.selection == nil {
		return false
	}
	leftOut, needsAll := d.selection.leftOut.Clone(), false
	d.present.eachProblem(func(p problem, _ finding.Severity, existing *bool, o *outcome.Object) {
		if o != nil && !*existing {
			leftOut.Delete(o.From.Key)
		}
		needsAll = needsAll || !*existing && slices.ContainsFunc(running.Rules, func(r *rule.Rule) bool { return r.Name == p.Rule })
	})
	if len(leftOut) == len(d.selection.leftOut) && (!needsAll || len(d.selection.unsent) == 0) {
		return false
	}
	hadAll := len(d.selection.unsent) == 0
	*d = *newDestination(d.Cluster, d.earlier.sent, d.present.sent, r.Skip)
	if d.selection = (&selection{leftOut: leftOut}); !needsAll && !hadAll {
		r.leaveOut(d, r.webOf(d), leftOut)
	}
	return true
}

// dropLeftOut takes out of the report the objects of the deployments that were left out, and returns how many those are.
func (d *destination) dropLeftOut() int {
	if d.selection == nil {
		return 0
	}
	dropped := sets.New[string]()
	d.present.objects = slices.DeleteFunc(d.present.objects, func(o *outcome.Object) bool {
		key := o.From.Key
		if d.selection.leftOut.Has(key) {
			dropped.Insert(key)
		}
		return dropped.Has(key)
	})
	return len(dropped)
}
