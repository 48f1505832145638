package forgery

import (
	"fmt"
	"slices"

	psa "k8s.io/pod-security-admission/api"
	"k8s.io/utils/ptr"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

// goal is a value to give a victim's label; nil to remove it.
type goal struct {
	label  *Label
	victim *victim
	value  *string
}

// proof is the last part of a route, which reached a goal.
type proof struct {
	goal
	// means names it as a part of the route.
	means string
	// lead holds the steps that prepare for the last one.
	lead []step
	last step
	// relay is the controller that changes the label, if the last step does not.
	relay relay
	// editsTruster is set if the victim is what trusts the label, and no longer does.
	editsTruster bool

	// steps holds all that were made, with those that took guards away.
	steps []step
	// was is the label's earlier value.
	was   *string
	doubt string
	// redo is set for a proof that was made by another of the attacker's class, and makes the attacker's own.
	redo func() *proof
}

// lend returns a proof for another attacker of the same class, who has the right through another binding.
func (p *proof) lend(through *binding, redo func() *proof) *proof {
	lent := *p
	lent.steps, lent.redo = slices.Clone(p.steps), redo
	lent.last.through, lent.steps[len(p.steps)-1].through = through, through
	return &lent
}

// forItself returns a proof whose requests are the attacker's own; nil if the server refuses them.
func (p *proof) forItself() *proof {
	if p.redo == nil {
		return p
	}
	return p.redo()
}

func (p *proof) createsVictim() bool {
	return p.last.request.Verb == server.Create && p.relay == nil
}

func (p *proof) leavesLabelOut() bool {
	return p.createsVictim() && p.value == nil
}

func (p *proof) deed() string {
	switch {
	case p.editsTruster:
		return fmt.Sprintf("make %s stop going by %s", p.victim.Target, p.label.Key)
	case p.leavesLabelOut():
		return fmt.Sprintf("leave %s off a new %s, which then enforces nothing", p.label.Key, p.victim.Kind.Kind)
	case p.createsVictim():
		return fmt.Sprintf("set %s=%s on a new %s", p.label.Key, *p.value, p.victim.Kind.Kind)
	case p.value == nil:
		return fmt.Sprintf("remove %s from %s", p.label.Key, p.victim.Target)
	case p.was == nil:
		return fmt.Sprintf("set %s=%s on %s", p.label.Key, *p.value, p.victim.Target)
	}
	return fmt.Sprintf("change %s from %s to %s on %s", p.label.Key, *p.was, *p.value, p.victim.Target)
}

// nodeFor returns the Node on which an attacker who may choose would want to be.
func (w *world) nodeFor(v *victim) string {
	if v.Kind == controller.NodeKind {
		return v.Name
	}
	return w.someNode
}

// attempt makes a proof's requests from a foothold, reports whether they reached the goal, and undoes them.
func (gs *guards) attempt(f *foothold, p *proof) bool {
	defer gs.cluster.Checkpoint()()
	r, ok := gs.resume(f)
	return ok && r.reach(p)
}

// reach is attempt within a rehearsal.
func (r *rehearsal) reach(p *proof) bool {
	r.spared = p.label.Key
	// A controller costs far more than a refusal does.
	if !r.perform(p.lead...) || p.relay != nil && len(r.helpers) == 0 && !r.wouldTake(p.last) {
		return false
	}
	before := r.settledLabels(p)
	if !r.perform(p.last) {
		return false
	}
	p.steps, p.was, p.doubt = r.done, valueOf(before, p.label.Key), r.doubt
	after := r.settledLabels(p)
	now := valueOf(after, p.label.Key)
	switch {
	case p.editsTruster:
		return true
	case p.leavesLabelOut():
		return now == nil && p.label.Key == psa.EnforceLevelLabel && r.newNamespaceIsOpen()
	}
	return ptr.Equal(now, p.value) && !ptr.Equal(now, p.was) && (!p.label.isPodSecurity() || p.createsVictim() || r.loosens(p.victim.Name, before, after))
}

// settledLabels returns the victim's, once any controller of the route has caught up.
func (w *world) settledLabels(p *proof) map[string]string {
	if p.relay != nil {
		p.relay.settle(p.victim, p.last.request.Target)
	}
	if object, ok := w.cluster.Stored(p.victim.Target).(workload.Object); ok {
		return object.GetLabels()
	}
	return nil
}

func valueOf(labels map[string]string, key string) *string {
	if value, ok := labels[key]; ok {
		return &value
	}
	return nil
}

func (w *world) loosens(namespace string, before, after map[string]string) bool {
	was, now := controller.Enforced(w.cluster.Options, namespace, before), controller.Enforced(w.cluster.Options, namespace, after)
	return psa.CompareLevels(now.Level, was.Level) < 0 || now.Level == was.Level && now.Level != psa.LevelPrivileged && now.Older(was.Version)
}

// newNamespaceIsOpen reports whether a Namespace with no labels enforces nothing, and no controller will give it a level.
func (w *world) newNamespaceIsOpen() bool {
	return controller.Enforced(w.cluster.Options, last, nil).Level == psa.LevelPrivileged && len(w.sync.state.Constraints) == 0
}
