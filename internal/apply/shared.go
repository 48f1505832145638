package apply

import (
	"fmt"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
)

// refuseShared has a client that shares nothing refuse each object which another deployment holds.
// Of two such clients, the one that had the object in the base keeps it, or else the first.
func (s *Session) refuseShared(passes []*pass) {
	if !slices.ContainsFunc(passes, func(p *pass) bool { return p.from.Client.RefusesShared }) {
		return
	}
	senders := map[identity][]*entry{}
	for _, p := range passes {
		for _, e := range p.entries {
			if !e.Manifest.Implied && e.Target.Name != "" && e.Manifest.IfPresent != deployment.Recreate {
				senders[p.identityOf(e)] = append(senders[p.identityOf(e)], e)
			}
		}
	}
	for id, rivals := range senders {
		hadIt := func(e *entry) bool {
			return slices.ContainsFunc(s.base.versions[id], func(earlier *entry) bool { return earlier.From.Key == e.From.Key })
		}
		for _, one := range rivals {
			if !one.From.Client.RefusesShared {
				continue
			}
			alike := slices.DeleteFunc(slices.Clone(rivals), func(other *entry) bool { return other.From.Declarer.Kind != one.From.Declarer.Kind })
			holder := slices.IndexFunc(alike, func(other *entry) bool { return !other.From.Client.RefusesShared })
			if holder < 0 {
				holder = max(0, slices.IndexFunc(alike, hadIt))
			}
			if other := alike[holder].From; other != one.From {
				refusal := fmt.Sprintf("Shared resource found: it is also part of %s", other.Declarer)
				one.Manifest.Refusal = func(string) string { return refusal }
			}
		}
	}
}
