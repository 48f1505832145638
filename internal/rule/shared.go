package rule

import (
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Shared is a result that several rules use. Each pass works it out once, when a rule first asks.
type Shared[T any] struct {
	compute func(*Pass) T
}

// Share returns the result of a function. With nil, it is one that whoever makes the pass must Set.
func Share[T any](compute func(*Pass) T) *Shared[T] {
	return &Shared[T]{compute}
}

// Of returns the result in a pass.
func (s *Shared[T]) Of(pass *Pass) T {
	if _, known := pass.shared[s]; !known {
		s.Set(pass, s.compute(pass))
	}
	return pass.shared[s].(T)
}

// Set gives a pass the result.
func (s *Shared[T]) Set(pass *Pass, result T) {
	if pass.shared == nil {
		pass.shared = map[any]any{}
	}
	pass.shared[s] = result
}

// State holds the items that the cluster was loaded with, by what they are stored as. Of two with one name, it has the later.
var State = Share(func(pass *Pass) map[server.Target]*input.Item {
	items := map[server.Target]*input.Item{}
	for _, item := range pass.Cluster.Items {
		items[pass.Cluster.Canonical(server.TargetOf(item.Object))] = item
	}
	return items
})

// ReportState is Report for an object of the State, and returns the finding to be completed. It has no place if no file holds the object.
func (p *Pass) ReportState(target server.Target, at objpath.Path, reason, message string) *finding.Draft {
	found := p.Add(finding.Place{}, target.Subject(), message)
	if item := State.Of(p)[target]; item != nil {
		found.Place = item.Locate(at)
	}
	found.Path, found.Reason = at, reason
	return found
}
