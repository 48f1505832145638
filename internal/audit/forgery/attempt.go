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

// attacker is an actor, with a binding that lets it try a route.
type attacker struct {
	*actor
	binding *binding
}

// goal is a value to give a victim's label; nil to remove it.
type goal struct {
	label  *Label
	victim *victim
	value  *string
}

// goals returns the changes to a victim's label that something which trusts it would notice.
func goals(label *Label, v *victim) (all []goal) {
	add := func(values ...string) {
		for _, value := range values {
			all = append(all, goal{label, v, &value})
		}
	}
	add(label.values...)
	if label.Key == psa.EnforceVersionLabel {
		return all
	}
	if value, has := v.labels[label.Key]; label.anyValue || has && slices.Contains(label.values, value) || label.isPodSecurity() {
		all = append(all, goal{label, v, nil})
		add(label.otherValues...)
	}
	return all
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

// trial is the same for two attempts that must end alike.
type trial struct {
	route                         *route
	actor, victim, reach, context string
	own                           bool
}

// byWriting tries the direct routes from a foothold.
func (s *Search) byWriting(f *foothold, label *Label) (shortest *proof) {
	for _, r := range s.routes[label] {
		for _, b := range f.actor.bindings {
			if !r.isOpenTo(b) {
				continue
			}
			p := s.firstProof(f, attacker{f.actor, b}, r, label)
			if p != nil && len(p.steps) == 1 {
				return p
			}
			if p != nil && (shortest == nil || len(p.steps) < len(shortest.steps)) {
				shortest = p
			}
		}
	}
	return shortest
}

// firstProof returns that of the first victim that yields to the attacker. With no foothold, it may be that of another of its class.
func (s *Search) firstProof(f *foothold, a attacker, r *route, label *Label) *proof {
	victims, named := s.pools[label], a.binding.reach(r.right).named
	class := s.classes.ofActor(a.actor, a.binding.Namespace, r.writesRBAC())
	for _, v := range victims.within(a, r) {
		t := trial{route: r, actor: class, victim: victims.classOf(v), own: isOwn(v, a.actor)}
		if a.binding.Namespace != "" {
			t.reach = "in " + s.classes.of(a.binding.Namespace)
		}
		if f != nil {
			t.context = f.context
		}
		switch {
		case r.relay != nil && !r.local && r.verb != server.Create: // it depends on which objects are within reach
			t.reach += fmt.Sprint(named, s.nfd.homes[a.binding.Namespace])
		case r.verb != server.Create && named != nil && !slices.Contains(named, v.Name):
			continue
		}
		p, known := s.trials[t]
		if !known || p != nil && f != nil {
			p = s.attack(f, a, r, label, v)
			s.trials[t] = p
		}
		if p != nil {
			return p
		}
	}
	return nil
}

func (s *Search) attack(f *foothold, a attacker, r *route, label *Label, v *victim) *proof {
	for _, g := range goals(label, v) {
		for _, e := range r.edits(g, a.binding.Namespace) {
			request, possible := e.request(r.verb, r.subresource)
			inReach := !r.resource.Namespaced || a.binding.Namespace == "" || request.Namespace == a.binding.Namespace
			if !possible || !inReach || !a.binding.reach(r.right).includes(request.Name) {
				continue
			}
			request.User = s.identity(a.actor, s.nodeFor(v))
			p := &proof{goal: g, means: r.name, relay: r.relay, last: step{request: request, does: r.does(request.Target), through: a.binding}}
			if s.attempt(f, p) {
				return p
			}
		}
	}
	return nil
}

// nodeFor returns the Node on which an attacker who may choose would want to be.
func (s *Search) nodeFor(v *victim) string {
	if v.Kind == controller.NodeKind {
		return v.Name
	}
	return s.someNode
}

// attempt makes a proof's requests from a foothold, reports whether they reached the goal, and undoes them.
func (s *Search) attempt(f *foothold, p *proof) bool {
	defer s.cluster.Checkpoint()()
	r, ok := s.resume(f)
	return ok && r.reach(p)
}

// reach is attempt within a rehearsal.
func (r *rehearsal) reach(p *proof) bool {
	// A controller costs far more than a refusal does.
	if !r.perform(p.lead...) || p.relay != nil && len(r.helpers) == 0 && !r.send(p.last.request, true).Allowed() {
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
func (s *Search) settledLabels(p *proof) map[string]string {
	if p.relay != nil {
		p.relay.settle(p.victim, p.last.request.Target)
	}
	if object, ok := s.cluster.Stored(p.victim.Target).(workload.Object); ok {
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

func (s *Search) loosens(namespace string, before, after map[string]string) bool {
	was, now := controller.Enforced(s.cluster.Options, namespace, before), controller.Enforced(s.cluster.Options, namespace, after)
	return psa.CompareLevels(now.Level, was.Level) < 0 || now.Level == was.Level && now.Level != psa.LevelPrivileged && now.Older(was.Version)
}

// newNamespaceIsOpen reports whether a Namespace with no labels enforces nothing, and no controller will give it a level.
func (s *Search) newNamespaceIsOpen() bool {
	return controller.Enforced(s.cluster.Options, last, nil).Level == psa.LevelPrivileged && len(s.sync.state.Constraints) == 0
}
