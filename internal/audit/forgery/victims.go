package forgery

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

// victim is a Node or a Namespace whose label may be forged.
type victim struct {
	server.Target
	labels map[string]string
	// values holds its name and the values of its labels and annotations, any of which may name who owns it.
	values []string
	// class is the same for two that admission and the controllers treat alike.
	class string
}

func (s *Search) readVictims(kind schema.GroupVersionKind) (victims []*victim) {
	for _, object := range server.All[workload.Object](s.cluster.Server, kind) {
		v := &victim{Target: server.Target{Kind: kind, Name: object.GetName()}, labels: object.GetLabels()}
		v.values = slices.Concat([]string{v.Name}, slices.Collect(maps.Values(v.labels)), slices.Collect(maps.Values(object.GetAnnotations())))
		v.class = s.classes.of(v.Name) + "|" + s.classes.ofEntries(v.labels) + "|" + s.classes.ofEntries(object.GetAnnotations())
		if kind == controller.NamespaceKind {
			v.class += fmt.Sprint(controller.Enforced(s.cluster.Options, v.Name, v.labels), s.sync.classes[v.Name])
		}
		victims = append(victims, v)
	}
	return victims
}

// population holds the victims of one kind.
type population struct {
	all    []*victim
	byName map[string]*victim
	// byValue holds the first victim that has each value. It is empty if no policy could compare one with a user.
	byValue map[string]*victim
}

func (s *Search) newPopulation(kind schema.GroupVersionKind) *population {
	p := &population{all: s.readVictims(kind), byName: map[string]*victim{}, byValue: map[string]*victim{}}
	for _, v := range p.all {
		p.byName[v.Name] = v
		for _, value := range v.values {
			if len(s.classes.strings) > 0 && value != "" {
				p.byValue[value] = cmp.Or(p.byValue[value], v)
			}
		}
	}
	return p
}

// pool holds the victims for one label.
type pool struct {
	*population
	label *Label
	// samples has one of each class. The telling ones come first: Nodes that could gain the label, and Namespaces that could lose it.
	samples []*victim
}

func newPool(label *Label, victims *population) *pool {
	p := &pool{population: victims, label: label}
	seen := map[string]bool{}
	var rest []*victim
	for _, v := range victims.all {
		class := p.classOf(v)
		if seen[class] {
			continue
		}
		seen[class] = true
		if _, has := v.labels[label.Key]; has == (label.Kind == controller.NodeKind) {
			rest = append(rest, v)
		} else {
			p.samples = append(p.samples, v)
		}
	}
	p.samples = append(p.samples, rest...)
	return p
}

func (p *pool) classOf(v *victim) string {
	value, has := v.labels[p.label.Key]
	return v.class + strconv.FormatBool(has) + strconv.Itoa(slices.Index(p.label.values, value))
}

// isOwn reports whether a victim names an actor, its account's namespace, or its Node.
func isOwn(v *victim, a *actor) bool {
	return slices.ContainsFunc([]string{a.name(), a.subject.Namespace, a.node}, func(text string) bool { return text != "" && slices.Contains(v.values, text) })
}

// within returns the victims to try for an attacker on a route.
func (p *pool) within(a attacker, r *route) []*victim {
	var victims []*victim
	switch {
	case r.verb == server.Create && r.relay == nil:
		return []*victim{{Target: server.Target{Kind: p.label.Kind, Name: "forged"}}}
	case a.binding.Namespace != "" && r.local:
		victims = []*victim{p.byName[a.binding.Namespace]}
	default:
		victims = append(slices.Clone(p.samples), p.byValue[a.name()], p.byValue[a.subject.Namespace], p.byName[a.node])
		for _, name := range a.binding.reach(r.right).named {
			victims = append(victims, p.byName[name])
		}
	}
	return slices.DeleteFunc(victims, func(v *victim) bool { return v == nil })
}
