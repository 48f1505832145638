package apply

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// standIns puts in the cluster what objects refer to and nobody has given us. What is not in the input may exist all the same.
type standIns struct {
	cluster *server.Server
	// sight is told of the objects that we make up.
	sight *sight.Sight
	// borrowed holds those that we loaded early from a later deployment. A deployer tries again until they exist.
	borrowed sets.Set[server.Target]
	// later holds the objects of the deployments that have not begun.
	later map[server.Target]*entry
	// laterWaves holds the wave of each object of the present deployment. Those of a later wave do not exist yet.
	laterWaves map[server.Target]int
	// pruned holds the objects that a client has deleted.
	pruned sets.Set[server.Target]
}

func newStandIns(target *server.Server, seen *sight.Sight) *standIns {
	return &standIns{cluster: target, sight: seen, borrowed: sets.New[server.Target](), pruned: sets.New[server.Target]()}
}

func (s *standIns) isAssumed(target server.Target) bool {
	return s.sight.IsAssumed(factOf(target))
}

// expect notes the objects of a cluster's deployments that others may need.
func (s *standIns) expect(passes []*pass) {
	s.later = map[server.Target]*entry{}
	for _, p := range passes[min(1, len(passes)):] {
		for _, e := range p.entries {
			if canBeReferredTo(e.groupKind()) {
				s.later[p.targetOf(e)] = e
			}
		}
	}
}

func (s *standIns) begin(p *pass) {
	s.laterWaves = map[server.Target]int{}
	for _, e := range p.entries {
		if !canBeReferredTo(e.groupKind()) {
			continue
		}
		target := p.targetOf(e)
		delete(s.later, target)
		if wave, seen := s.laterWaves[target]; !seen || e.Manifest.Wave < wave {
			s.laterWaves[target] = e.Manifest.Wave
		}
	}
}

// provide makes room for the entries of a phase, and loads what they refer to.
func (s *standIns) provide(phase []*entry) {
	for _, e := range phase {
		if (s.isAssumed(e.Target) || s.borrowed.Has(e.Target)) && !e.DryRun {
			s.sight.Learn(factOf(e.Target))
			s.borrowed.Delete(e.Target)
			s.cluster.Drop(e.Target)
		}
	}
	missing := make([][]reference, len(phase))
	parallel.Each(len(phase), func(i int) {
		missing[i] = slices.DeleteFunc(referencesOf(phase[i].Object), func(ref reference) bool { return !s.mayExistUnseen(ref.Target, phase[i]) })
	})
	for i, e := range phase {
		for _, ref := range missing[i] {
			if s.load(ref) {
				e.Result.Assume(finding.Assumption{Exists: ref.Subject()})
			}
		}
	}
}

func (s *standIns) mayExistUnseen(target server.Target, referrer *entry) bool {
	if s.isAssumed(target) {
		return true
	}
	wave, inDeployment := s.laterWaves[target]
	comesLater := inDeployment && wave > referrer.Manifest.Wave && !isRole(target.Kind.GroupKind())
	if comesLater || s.pruned.Has(target) || s.cluster.Has(target) {
		return false
	}
	return s.later[target] != nil || !s.sight.IsComplete(target.Kind.GroupKind())
}

// load reports whether the object is only assumed.
func (s *standIns) load(ref reference) bool {
	if s.isAssumed(ref.Target) || s.borrowed.Has(ref.Target) {
		return s.isAssumed(ref.Target)
	}
	if own := s.later[ref.Target]; own != nil && s.cluster.Load(inNamespace(own.object(), ref.Namespace)) == nil {
		s.borrowed.Insert(ref.Target)
		return false
	}
	s.sight.AssumeObject(factOf(ref.Target))
	if ref.fields != nil {
		// It fails only for a field copied from a malformed Pod, which is then refused for that field.
		_ = s.cluster.Load(ref.standIn())
	}
	return true
}
