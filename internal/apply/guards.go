package apply

import (
	"net/http"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
)

// lendGuards puts in place the policies of a cluster's later deployments, with what they need.
// A cluster that runs has them all already, so they count for each deployment, in whichever order those are written.
func (s *Session) lendGuards(passes []*pass, inCluster cluster.Library) {
	if len(passes) < 2 {
		return
	}
	params := FindParams(s.objectsAround(entriesOf(passes)))
	for _, at := range []phase{phaseParams, phasePolicies, phasePolicyBindings} {
		for _, p := range passes[1:] {
			early := &pass{session: s, cluster: p.cluster, from: p.from, sender: p.sender}
			for _, e := range p.entries {
				if guards, isGuard := p.guardPhase(e, params); isGuard && guards == at && e.Manifest.IsOrdinary() {
					early.entries = append(early.entries, &entry{Object: outcome.New(e.Manifest, p.from)})
				}
			}
			if early.entries != nil {
				early.lend(at, inCluster)
			}
		}
	}
}

// lend sends the entries of one phase. Those that are new make room again when their own deployment comes.
func (p *pass) lend(at phase, inCluster cluster.Library) {
	p.quieten()
	p.session.supplyDefinitions(p, inCluster)
	p.runPhase(at, p.entries, p.engineReads(p.entries))
	for _, e := range p.entries {
		if e.IsStored() && e.Result.Code == http.StatusCreated {
			p.session.standIns.borrowed.Insert(e.Target)
		}
	}
}
