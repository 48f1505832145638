package apply

import (
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// addComposed adds the CRDs that Crossplane makes of the entries' XRDs. A kind that several define differently gets none.
func (s *Session) addComposed(entries []*entry, inCluster cluster.Library) {
	composed := cluster.Library{}
	for _, e := range entries {
		if e.groupKind() == cluster.CompositeKind && len(e.Manifest.Holes.Of(sight.Value, sight.Input)) == 0 {
			for _, definition := range cluster.Composed(e.object()) {
				composed.Add(definition)
			}
		}
	}
	for kind, definitions := range composed {
		if len(definitions) == 1 && len(inCluster[kind]) == 0 {
			inCluster[kind] = definitions
			s.loan.Forget(kind) // The base may have had another schema.
			s.sight.Learn(sight.Fact{Topic: sight.Scope, Kind: kind})
			s.sight.Learn(sight.Fact{Topic: sight.AllFields, Kind: kind})
		}
	}
}
