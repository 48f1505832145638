package apply

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/server"
)

// history is the base revision, once it is applied.
type history struct {
	passes []*pass
	// versions holds the entries of each object. Several files may hold one.
	versions map[identity][]*entry
}

func newHistory(passes []*pass) history {
	h := history{passes: passes, versions: map[identity][]*entry{}}
	for _, e := range entriesOf(passes) {
		h.versions[e.identity()] = append(h.versions[e.identity()], e)
	}
	return h
}

// lastSent returns the manifest that an entry's deployment had for its object in the base, or nil.
func (h history) lastSent(e *entry) server.Object {
	for _, earlier := range slices.Backward(h.versions[e.identity()]) {
		if earlier.From.Key == e.From.Key {
			return earlier.object()
		}
	}
	return nil
}

// judgeAgainstOwnBase takes out and judges the objects that several files hold.
// Each is an update of what its own file held in the base, and of nothing else.
func (p *pass) judgeAgainstOwnBase(phase []*entry) (rest []*entry) {
	versions := p.session.base.versions
	if len(versions) == 0 {
		return phase
	}
	repeated := map[identity]bool{}
	for _, e := range phase {
		id := e.identity()
		repeated[id] = repeated[id] || e.DryRun || slices.ContainsFunc(versions[id], func(earlier *entry) bool { return earlier.DryRun && earlier.Stored != nil })
	}
	for _, e := range phase {
		id := e.identity()
		if len(versions[id]) == 0 || !repeated[id] {
			rest = append(rest, e)
			continue
		}
		p.cluster.Drop(e.Target)
		for _, earlier := range versions[id] {
			stored := &unstructured.Unstructured{}
			if earlier.Manifest.File.Relative == e.Manifest.File.Relative && stored.UnmarshalJSON(earlier.Stored) == nil {
				_ = p.cluster.Load(stored) // The server wrote it.
			}
		}
		p.judge(e)
	}
	return rest
}
