package running

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/rule"
)

var danglingReference = &rule.Rule{Needs: rule.Base, Run: findDanglingReferences, Rule: &finding.Rule{
	Name:     "dangling-reference",
	Severity: finding.Warning,
	Summary:  "An object still refers to one that the change removes.",
	Help:     "It needs --base. The server accepts the reference, and what follows it fails later. A reference that is marked optional does not count.",
	Remedy:   "Remove the reference too, or keep the object.",
}}

func findDanglingReferences(pass *rule.Pass) {
	if len(pass.Base.Removals) == 0 {
		return
	}
	w := theWorld.Of(pass)
	removed := map[finding.Subject]*outcome.Object{}
	definitions := map[schema.GroupKind]*outcome.Object{}
	for _, removal := range pass.Base.Removals {
		if o := removal.Object; !o.Manifest.Kept || w.hasMoved(o) {
			removed[o.Result.Subject] = o
			if made, isOrder := newThing(o.Manifest.Item, o.Result.Namespace).promise(); isOrder {
				removed[made] = o
			}
			if o.Target.Kind.GroupKind() == cluster.DefinitionKind {
				definitions[input.DefinedKind(o.Manifest.Object)] = o
			}
		}
	}
	for _, t := range w.all {
		if t.sent == nil {
			continue
		}
		reported := sets.New[*outcome.Object](nil)
		report := func(gone *outcome.Object, at objpath.Path) {
			if !reported.Has(gone) {
				reported.Insert(gone)
				pass.Report(t.sent, at, gone.Result.About(), t.sent.Result.About()+" still needs "+gone.Result.About()+", which the change removes")
			}
		}
		report(definitions[t.kind.GroupKind()], objpath.Of("kind"))
		report(removed[finding.Subject{Kind: "Namespace", Name: t.sent.Result.Namespace}], objpath.Of("metadata", "namespace"))
		for _, ref := range t.references {
			gone := cmp.Or(removed[ref.Subject], removed[finding.Subject{Kind: ref.Kind, Name: ref.Name}])
			if gone != nil && ref.strength != optional && !w.isReplaced(ref.Subject) {
				report(gone, ref.at)
			}
		}
	}
}

// hasMoved reports whether an object's deployment now sends it to another namespace. One that is kept then lingers only where it was once sent.
func (w *world) hasMoved(o *outcome.Object) bool {
	return slices.ContainsFunc(firstFew(w.names().called[o.Result.Name]), func(s finding.Subject) bool {
		now := w.named[s]
		return s.Kind == o.Result.Kind && now != nil && now.sent != nil && now.from.Source == o.Result.Source && w.Base.Twin[now.sent] == nil
	})
}

// isReplaced reports whether something else now sends or orders an object, as an ExternalSecret does that takes the place of a Secret.
func (w *world) isReplaced(gone finding.Subject) bool {
	other := cmp.Or(w.promised[gone], w.named[gone])
	return other != nil && other.from != nil || w.isAskedFor(gone) || w.comesFromClaimTemplate(gone)
}
