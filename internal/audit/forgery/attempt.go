package forgery

import (
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/utils/ptr"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/authz"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

const kubeletPrefix = "system:node:"

// attacker is a subject, with a binding that lets it try a route.
type attacker struct {
	subject rbacv1.Subject
	binding *authz.Binding
	// named holds the only objects that the binding lets it write, if it has such a limit.
	named []string
}

// identity returns the subject, or a member of it, as it would come to write a victim.
func (s *Search) identity(subject rbacv1.Subject, v *victim) server.Identity {
	name, node := authz.NameOf(subject), "any-node"
	if v.Kind == controller.NodeKind {
		node = v.Name
	}
	namespace, ofAccounts := strings.CutPrefix(name, serviceaccount.AllServiceAccountsGroup)
	switch {
	case subject.Kind == rbacv1.ServiceAccountKind && slices.Contains(s.classes.strings, serviceaccount.NodeNameKey):
		return server.Identity{Name: name, Extra: map[string][]string{serviceaccount.NodeNameKey: {node}}} // the token of a Pod on that Node
	case subject.Kind != rbacv1.GroupKind && strings.HasPrefix(name, kubeletPrefix):
		return server.Identity{Name: name, Groups: []string{user.NodesGroup}}
	case subject.Kind != rbacv1.GroupKind:
		return server.Identity{Name: name}
	case name == user.NodesGroup:
		return server.Identity{Name: kubeletPrefix + node, Groups: []string{name}}
	case name == user.AllUnauthenticated:
		return server.Identity{Name: user.Anonymous}
	case ofAccounts && (namespace == "" || namespace[0] == ':'):
		return server.Identity{Name: serviceaccount.MakeUsername(orDefault(strings.TrimPrefix(namespace, ":")), "default")}
	}
	return server.Identity{Name: "any-member", Groups: []string{name}}
}

// goal is a value to give a victim's label; nil to remove it.
type goal struct {
	label  *Label
	victim *victim
	value  *string
}

func goals(label *Label, v *victim) (all []goal) {
	values := []*string{&label.value, nil, new("forged")}
	switch {
	case label.Owner != labelsync.Name:
	case label.Key == psa.EnforceVersionLabel:
		values = []*string{new("v1.0")}
	default:
		values = []*string{new(string(psa.LevelPrivileged)), new(string(psa.LevelBaseline)), nil}
	}
	for _, value := range values {
		all = append(all, goal{label, v, value})
	}
	return all
}

// proof is a request that reached a goal.
type proof struct {
	goal
	route   *route
	request server.Request
	// was is the label's earlier value.
	was   *string
	doubt string
}

func (p *proof) deed() string {
	switch {
	case p.route.verb == server.Create && p.route.controller == "":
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
	subject, victim, reach string
	own                    bool
}

// firstProof returns that of the first victim that yields to the attacker, or to one of its class.
func (s *Search) firstProof(a attacker, r *route, victims *pool, tried map[trial]*proof) *proof {
	subject := s.classes.ofSubject(a.subject, a.binding.Namespace, r.resource.Group == rbacv1.GroupName)
	for _, v := range victims.within(a, r) {
		t := trial{subject, victims.classOf(v), a.binding.Kind + s.classes.of(a.binding.Namespace), isOwn(v, a.subject)}
		switch {
		case r.controller != "" && !r.local && r.verb != server.Create: // it depends on which objects are within reach
			t.reach += fmt.Sprint(a.named, s.nfd.homes[a.binding.Namespace])
		case r.verb != server.Create && a.named != nil && !slices.Contains(a.named, v.Name):
			continue
		}
		p, known := tried[t]
		if !known {
			p = s.attack(a, r, victims.label, v)
			tried[t] = p
		}
		if p != nil {
			return p
		}
	}
	return nil
}

func (s *Search) attack(a attacker, r *route, label *Label, v *victim) *proof {
	for _, g := range goals(label, v) {
		for _, e := range r.edits(g, a.binding.Namespace) {
			request, possible := r.request(e)
			inReach := !r.resource.Namespaced || a.binding.Namespace == "" || request.Namespace == a.binding.Namespace
			if !possible || !inReach || !a.binding.Allows(r.attributes(request.Name)) {
				continue
			}
			request.User = s.identity(a.subject, v)
			if p := (&proof{goal: g, route: r, request: request}); s.replay(p) {
				return p
			}
		}
	}
	return nil
}

// replay makes a proof's request, reports whether it reached the goal, and undoes it.
func (s *Search) replay(p *proof) bool {
	defer s.cluster.Checkpoint()()
	settle := func() map[string]string {
		if p.route.settle != nil {
			p.route.settle(p.victim, p.request.Target)
		}
		if object, ok := s.cluster.Stored(p.victim.Target).(workload.Object); ok {
			return object.GetLabels()
		}
		return nil
	}
	// A controller costs far more than a refusal does.
	if p.route.settle != nil && !s.send(p.request, true).Allowed() {
		return false
	}
	before := settle()
	response := s.send(p.request, false)
	if !response.Allowed() {
		return false
	}
	p.was, p.doubt = valueOf(before, p.label.Key), doubtAbout(response)
	after := settle()
	now := valueOf(after, p.label.Key)
	return ptr.Equal(now, p.value) && !ptr.Equal(now, p.was) && (p.label.Owner != labelsync.Name || before == nil || s.loosens(p.victim.Name, before, after))
}

// send gives an update the current resourceVersion, as a client that has read the object does.
func (s *Search) send(request server.Request, dryRun bool) *server.Response {
	if request.DryRun = dryRun; request.Verb == server.Update {
		request.Body = server.WithCurrentVersion(s.cluster.Do, request)
	}
	return s.cluster.Do(request)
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

func doubtAbout(response *server.Response) string {
	switch t := response.Trace; {
	case len(t.Webhooks) > 0:
		return t.Webhooks[0].String() + " refuses it"
	case len(t.MissingParams) > 0:
		return "policy " + t.MissingParams[0].Policy + " refuses it, whose parameters are not in the input"
	}
	return ""
}
