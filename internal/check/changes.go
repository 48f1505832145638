package check

import (
	"bytes"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/apply"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/redact"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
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

// pairWithBase finds each present object's earlier self. Of several files that hold an object, its own file counts.
func (d *destination) pairWithBase() {
	earlier := map[objectKey][]*outcome.Object{}
	for _, o := range objectsOf(d.base) {
		earlier[keyOfObject(o)] = append(earlier[keyOfObject(o)], o)
	}
	d.earlier = map[*outcome.Object]*outcome.Object{}
	for _, o := range objectsOf(d.current) {
		for _, twin := range earlier[keyOfObject(o)] {
			if best := d.earlier[o]; best == nil || best.Manifest.File.Relative != o.Manifest.File.Relative {
				d.earlier[o] = twin
			}
		}
	}
}

// changes lists what is added and changed in the order of the files, and then what is removed.
func (d *destination) changes(censor *redact.Censor) []Change {
	var changes []Change
	for _, batch := range d.current {
		knowsBase := !slices.ContainsFunc(d.base, func(earlier apply.Batch) bool { return earlier.Key == batch.Key && !earlier.IsWhole() })
		for _, o := range batch.Objects {
			change := Change{Subject: o.Result.Subject, Cluster: d.cluster, Source: batch.Source}
			switch twin := d.earlier[o]; {
			case o.Manifest.Implied:
			case twin == nil && knowsBase:
				change.Change = Added
				changes = append(changes, change)
			case twin != nil && differs(twin, o):
				change.Change, change.Fields = Changed, changedFields(twin, o, censor)
				changes = append(changes, change)
			}
		}
	}
	for _, removal := range d.removals {
		result := removal.Object.Result
		changes = append(changes, Change{Subject: result.Subject, Cluster: d.cluster, Source: result.Source, Change: Removed, Pruned: removal.Pruned})
	}
	return changes
}

func differs(before, after *outcome.Object) bool {
	// The stand-ins for ciphertext are always alike, so there the text decides.
	encrypted := slices.ContainsFunc(after.Manifest.Gaps, func(gap input.Gap) bool { return gap.Doubt == finding.Encrypted })
	return !objpath.Equal(before.Manifest.Object.Object, after.Manifest.Object.Object) ||
		encrypted && !bytes.Equal(before.Manifest.Document.Text, after.Manifest.Document.Text)
}

func changedFields(before, after *outcome.Object, censor *redact.Censor) []FieldChange {
	isSecret := before.Manifest.Document.HoldsSecret() || after.Manifest.Document.HoldsSecret() || after.Result.Kind == "Secret"
	show := func(value any, of *outcome.Object) string {
		switch {
		case value == nil:
			return ""
		case isSecret:
			return input.Redacted
		}
		return trace.Brief(censor.For(of.Result.Subject, of.Manifest.Object)(objpath.Show(value)))
	}
	var fields []FieldChange
	for _, change := range objpath.Diff(before.Manifest.Object.Object, after.Manifest.Object.Object) {
		fields = append(fields, FieldChange{Field: change.Path.String(), Before: show(change.Before, before), After: show(change.After, after)})
	}
	return fields
}

// hadAlready reports whether an object's earlier self had the same finding.
func hadAlready(twin *outcome.Object, f finding.Finding) bool {
	if twin == nil {
		return false
	}
	if f.IsUnknown() {
		return twin.Result.Verdict == outcome.Unknown && twin.Result.Message == f.Message
	}
	return slices.ContainsFunc(slices.Concat(twin.Result.Causes, twin.Findings, serverWarnings(&twin.Result)), func(earlier finding.Finding) bool {
		return earlier.Rule == f.Rule && earlier.Statement() == f.Statement()
	})
}
