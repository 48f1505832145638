package check

import (
	"cmp"
	"path/filepath"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/apply"
	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// This file compares what the two revisions built, so it need not know by which file, variable or base a change has come.

// touched returns the keys of the deployments that differ, and the objects that do, of either revision.
func (d *destination) touched(files rule.Files) (keys sets.Set[string], objects []*outcome.Object) {
	keys = sets.New[string]()
	earlier, present := batchesByKey(d.earlier.batches), batchesByKey(d.present.batches)
	isAnother := slices.ContainsFunc(d.earlier.sent, func(from placed) bool { return !sameGround(from.origin, d.Cluster) })
	for key := range sets.KeySet(earlier).Union(sets.KeySet(present)) {
		before, after := earlier[key], present[key]
		if isAnother || len(before) != 1 || len(after) != 1 || !sameSender(before[0].Deployment, after[0].Deployment) {
			keys.Insert(key)
			objects = append(objects, apply.ObjectsOf(slices.Concat(before, after))...)
			continue
		}
		differing := differingObjects(before[0], after[0])
		if objects = append(objects, differing...); differing != nil || !sameOrigin(before[0].Deployment, after[0].Deployment, files) {
			keys.Insert(key)
		}
	}
	return keys, objects
}

func batchesByKey(batches []apply.Batch) map[string][]apply.Batch {
	byKey := map[string][]apply.Batch{}
	for _, batch := range batches {
		byKey[batch.Key] = append(byKey[batch.Key], batch)
	}
	return byKey
}

// sameGround reports whether two revisions take a cluster for the same kind of place.
func sameGround(a, b *deployment.Cluster) bool {
	return a.Name == b.Name && a.Platform == b.Platform && a.IsDistinct == b.IsDistinct && a.IsBootstrapped == b.IsBootstrapped && slices.EqualFunc(a.Lent, b.Lent, sameItem)
}

func sameSender(a, b *deployment.Deployment) bool {
	return reflect.DeepEqual(a.Client, b.Client) && a.Prunes == b.Prunes && a.IsLoose == b.IsLoose && sameHoles(a.Holes, b.Holes)
}

// sameOrigin compares all of two deployments that is no object: what asks for them, their files, and their faults.
func sameOrigin(a, b *deployment.Deployment, files rule.Files) bool {
	sameFinding := func(a, b finding.Finding) bool {
		return a.Key() == b.Key() && a.Severity == b.Severity && a.Message == b.Message
	}
	return files != nil && sameItem(a.Declared, b.Declared) && slices.Equal(a.WaitsFor, b.WaitsFor) &&
		slices.EqualFunc(a.Findings, b.Findings, sameFinding) && slices.EqualFunc(a.Faults(), b.Faults(), sameFinding) &&
		!slices.ContainsFunc(b.Strays, files.IsNew) && !inputsDiffer(b, files)
}

// inputsDiffer reports whether the change edits what a deployment is built from.
// A folder whose files are named one by one is no input itself, unless the build has failed and so may not have named them all.
func inputsDiffer(d *deployment.Deployment, files rule.Files) bool {
	holders := sets.New[string]()
	if d.IsWhole() {
		for _, path := range d.Uses {
			for ; path != filepath.Dir(path) && !holders.Has(filepath.Dir(path)); path = filepath.Dir(path) {
				holders.Insert(filepath.Dir(path))
			}
		}
	}
	return slices.ContainsFunc(d.Uses, func(path string) bool { return !holders.Has(path) && files.Differs(path) })
}

func sameItem(a, b *input.Item) bool {
	return a == b || a != nil && b != nil && objpath.Equal(a.Object.Object, b.Object.Object)
}

func sameHoles(a, b sight.Holes) bool {
	names := func(holes sight.Holes) sets.Set[string] {
		all := sets.New[string]()
		for _, hole := range holes {
			all.Insert(hole.What)
		}
		return all
	}
	return len(a)+len(b) == 0 || names(a).Equal(names(b))
}

// differingObjects returns those of two revisions of a batch that have no equal in the other.
func differingObjects(before, after apply.Batch) (differing []*outcome.Object) {
	unmatched := map[finding.Subject][]*outcome.Object{}
	for _, o := range before.Objects {
		unmatched[o.Manifest.Subject()] = append(unmatched[o.Manifest.Subject()], o)
	}
	for _, o := range after.Objects {
		namesakes := unmatched[o.Manifest.Subject()]
		if len(namesakes) > 0 && sameRequest(namesakes[0], o) {
			unmatched[o.Manifest.Subject()] = namesakes[1:]
		} else if !isRecord(o) {
			differing = append(differing, o)
		}
	}
	for _, object := range after.Deployment.Objects {
		if object.Skipped != "" { // It stays as it is, as a hook of the install does in an upgrade.
			delete(unmatched, object.Subject())
		}
	}
	for _, o := range before.Objects {
		if slices.Contains(unmatched[o.Manifest.Subject()], o) && !isRecord(o) {
			differing = append(differing, o)
		}
	}
	return differing
}

// isRecord reports whether an object is a client's own record of what it sent, which is new each time. Its size is that of the rest.
func isRecord(o *outcome.Object) bool {
	return o.Manifest.Implied && o.Target.Kind.Kind == "Secret"
}

func sameRequest(a, b *outcome.Object) bool {
	refusals := func(o *outcome.Object) [2]string {
		if o.Manifest.Refusal == nil {
			return [2]string{}
		}
		return [2]string{o.Manifest.Refusal(""), o.Manifest.Refusal(cmp.Or(o.Target.Namespace, b.From.Client.Namespace, metav1.NamespaceDefault))}
	}
	return !differs(a, b) && a.Manifest.Method == b.Manifest.Method && sameHoles(a.Manifest.Holes, b.Manifest.Holes) && refusals(a) == refusals(b)
}
