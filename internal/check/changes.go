package check

import (
	"bytes"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/apply"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// Change is an object that differs between the base and the present revision.
type Change struct {
	finding.Subject
	Cluster string     `json:"cluster,omitempty"`
	Source  string     `json:"source,omitempty"`
	Change  ChangeKind `json:"change"`
	// Pruned is set for a removed object that its deployer deletes. Any other stays in the cluster.
	Pruned bool `json:"pruned,omitempty"`
	// Fields holds what differs in a changed object's manifest.
	Fields []FieldChange `json:"fields,omitempty"`
}

// ChangeKind says how an object differs.
type ChangeKind string

// The kinds of change.
const (
	Added   ChangeKind = "added"
	Changed ChangeKind = "changed"
	Removed ChangeKind = "removed"
)

// FieldChange is one value that differs. A value is JSON, and is empty where the field is absent.
type FieldChange struct {
	Field  string `json:"field"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// objectKey is the same for an object in two revisions, whichever version it is written in.
type objectKey struct {
	group string
	finding.Subject
}

func keyOfObject(o *outcome.Object) objectKey {
	return objectKey{o.Target.Kind.Group, o.Result.Subject}
}

// twins finds each present object's earlier self. Of several, the one that the same deployment took from the same file counts.
func (d *destination) twins() map[*outcome.Object]*outcome.Object {
	earlier := map[objectKey][]*outcome.Object{}
	for _, o := range apply.ObjectsOf(d.earlier.batches) {
		earlier[keyOfObject(o)] = append(earlier[keyOfObject(o)], o)
	}
	twins := map[*outcome.Object]*outcome.Object{}
	for _, o := range apply.ObjectsOf(d.present.batches) {
		candidates := earlier[keyOfObject(o)]
		at := slices.IndexFunc(candidates, func(twin *outcome.Object) bool {
			return twin.From.Key == o.From.Key && twin.Manifest.File.Relative == o.Manifest.File.Relative
		})
		if at >= 0 {
			twins[o] = candidates[at]
		} else if len(candidates) > 0 {
			twins[o] = candidates[len(candidates)-1]
		}
		if at >= 0 && len(candidates) > 1 { // A file that holds it twice pairs them in order.
			earlier[keyOfObject(o)] = slices.Delete(candidates, at, at+1)
		}
	}
	return twins
}

// changes lists what is added and changed in the order of the files, and then what is removed.
func (d *destination) changes(veiled veiled) []Change {
	var changes []Change
	for _, batch := range d.present.batches {
		knowsBase := !slices.ContainsFunc(d.earlier.batches, func(earlier apply.Batch) bool { return earlier.Key == batch.Key && !earlier.IsWhole() })
		for _, o := range batch.Objects {
			change := Change{Subject: o.Result.Subject, Cluster: d.Name, Source: batch.Source}
			switch twin := d.comparison.Twin[o]; {
			case o.Manifest.Implied:
			case twin == nil && knowsBase:
				change.Change = Added
				changes = append(changes, change)
			case twin != nil && differs(twin, o):
				change.Change, change.Fields = Changed, changedFields(twin, o, veiled)
				changes = append(changes, change)
			}
		}
	}
	for _, removal := range d.comparison.Removals {
		result := removal.Object.Result
		changes = append(changes, Change{Subject: result.Subject, Cluster: d.Name, Source: result.Source, Change: Removed, Pruned: removal.Pruned})
	}
	return changes
}

func differs(before, after *outcome.Object) bool {
	// The stand-ins for ciphertext are always alike, so there the text decides.
	encrypted := slices.ContainsFunc(after.Manifest.Holes, func(hole sight.Hole) bool { return hole.Doubt == finding.Encrypted && hole.Sort == sight.Value })
	return !objpath.Equal(before.Manifest.Object.Object, after.Manifest.Object.Object) ||
		encrypted && !bytes.Equal(before.Manifest.Document.Text, after.Manifest.Document.Text)
}

func changedFields(before, after *outcome.Object, veiled veiled) []FieldChange {
	shownBefore, shownAfter := veiled.manifest(before), veiled.manifest(after)
	var fields []FieldChange
	within := sets.New[string]()
	for _, change := range objpath.Diff(before.Manifest.Object.Object, after.Manifest.Object.Object) {
		at := partIn(change.Path, shownBefore, shownAfter)
		if len(at) < len(change.Path) { // A value has gone into a key, and decides the order too.
			within.Insert(at.String())
			continue
		}
		show := func(actual any, of *unstructured.Unstructured) string {
			switch value, found := change.Path.Get(of.Object); {
			case actual == nil:
				return ""
			case found && value != input.Redacted:
				return trace.Brief(objpath.Show(value))
			}
			return input.Redacted
		}
		fields = append(fields, FieldChange{Field: at.String(), Before: show(change.Before, shownBefore), After: show(change.After, shownAfter)})
	}
	for _, field := range sets.List(within) {
		fields = append(fields, FieldChange{Field: field, Before: input.Redacted, After: input.Redacted})
	}
	return fields
}
