package apply

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// DefinesKinds reports whether the batch brings a CRD.
func (b Batch) DefinesKinds() bool {
	return slices.ContainsFunc(b.Objects, func(o *outcome.Object) bool { return o.Target.Kind.GroupKind() == cluster.DefinitionKind })
}

// UsedKinds returns the kinds of the batch's objects, and those of its policies' parameters.
func (b Batch) UsedKinds() []schema.GroupVersionKind {
	var kinds []schema.GroupVersionKind
	seen := sets.New(schema.GroupVersionKind{})
	for _, o := range b.Objects {
		used := []schema.GroupVersionKind{o.Target.Kind}
		if phaseOfKind[o.Target.Kind.GroupKind()] == phasePolicies {
			used = append(used, paramKindOf(o.Manifest.Object))
		}
		for _, kind := range used {
			if !seen.Has(kind) {
				seen.Insert(kind)
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

func definitionsOf(entries []*entry) cluster.Library {
	library := cluster.Library{}
	for _, e := range entries {
		if e.groupKind() == cluster.DefinitionKind {
			library.Add(e.object())
		}
	}
	return library
}

// supplyDefinitions borrows the CRDs that a pass uses and does not bring, and gives back those that it does bring.
func (s *Session) supplyDefinitions(p *pass, inCluster cluster.Library) {
	var batch Batch
	for _, e := range p.entries {
		batch.Objects = append(batch.Objects, e.Object)
		if e.groupKind() == cluster.DefinitionKind {
			kind := input.DefinedKind(e.object())
			s.defined.Insert(kind)
			s.loan.Return(kind)
			s.sight.Learn(sight.Fact{Topic: sight.Scope, Kind: kind})
			s.sight.Learn(sight.Fact{Topic: sight.AllFields, Kind: kind})
		}
	}
	borrowed := slices.DeleteFunc(batch.UsedKinds(), func(kind schema.GroupVersionKind) bool { return s.defined.Has(kind.GroupKind()) })
	s.loan.Supply(borrowed, inCluster)
	for _, kind := range borrowed {
		if s.loan.IsSupplied(kind.GroupKind()) {
			s.sight.Assume(sight.Fact{Topic: sight.Scope, Kind: kind.GroupKind()}, assumedScope.About(kind.Kind), "the scope of its kind, which we take to be cluster-scoped")
		}
		if s.loan.IsFromCatalog(kind.GroupKind()) {
			s.sight.Assume(sight.Fact{Topic: sight.AllFields, Kind: kind.GroupKind()}, catalogsAge.About(kind.Kind), "the operator's version, since the schema is a catalogue's")
		}
	}
}
