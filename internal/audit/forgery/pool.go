package forgery

import (
	"slices"
	"strings"

	psa "k8s.io/pod-security-admission/api"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// fewValues is how many of a label's values are simply all tried.
const fewValues = 4

// pool holds the victims for one label.
type pool struct {
	*population
	label *Label
	// samples has one of each class. The telling ones come first: Nodes that could gain the label, and Namespaces that could lose it.
	samples []*victim
	values  *lexicon
	// sampleValues holds the places of some values of each class, of which one is likely to be tied to no name.
	sampleValues []int
	triesAll     bool
	// fresh stands for an object that the attacker creates.
	fresh *victim
	aims  map[meeting]aim
}

type meeting struct {
	actor  *actor
	victim *victim
}

// aim holds the changes to a victim's label that something which trusts it would notice, with one value of each class.
type aim struct {
	goals []goal
	// ties is the same for two attempts whose names stand alike to each other.
	ties string
}

func newPool(label *Label, victims *population) *pool {
	p := &pool{population: victims, label: label, values: newLexicon(victims.classes, label.values), aims: map[meeting]aim{}}
	p.fresh = &victim{Target: server.Target{Kind: label.Kind, Name: "forged"}}
	p.triesAll = len(label.values) <= fewValues || p.classes.readsAnyKind || p.classes.plain
	byClass := map[string][]int{}
	for i, value := range label.values {
		byClass[p.classes.of(value)] = append(byClass[p.classes.of(value)], i)
	}
	for _, places := range byClass {
		if p.triesAll || len(places) <= fewValues {
			p.sampleValues = append(p.sampleValues, places...)
			continue
		}
		for i := range fewValues {
			p.sampleValues = append(p.sampleValues, places[i*(len(places)-1)/(fewValues-1)])
		}
	}

	p.samples = preferring(oneOfEach(victims.all, p.classOf), func(v *victim) bool {
		_, has := v.labels[label.Key]
		return has != (label.Kind == controller.NodeKind)
	})
	return p
}

func (p *pool) classOf(v *victim) string {
	value, has := v.labels[p.label.Key]
	_, selected := p.values.places[value]
	switch {
	case !has:
		return v.class
	case !selected:
		return v.class + " has another"
	case p.triesAll:
		return v.class + " has " + value
	}
	return v.class + " has one like " + p.classes.of(value) + tiesTo(value, v.names)
}

func (p *pool) aimAt(a *actor, v *victim) aim {
	return remember(p.aims, meeting{a, v}, func() aim { return p.findAim(a, v) })
}

func (p *pool) findAim(a *actor, v *victim) aim {
	label := p.label
	value, has := v.labels[label.Key]
	_, selected := p.values.places[value]
	if label.onlyLoosens && has && selected {
		return aim{}
	}
	own := p.classes.namesOf(a)
	names, places := slices.Concat(own, v.names, []name{{"now", value}}), slices.Clone(p.sampleValues)
	if !p.triesAll {
		for _, n := range names {
			places = append(places, p.values.kin(n.text)...)
		}
	}
	slices.Sort(places)
	var all []goal
	var sorts []string
	seen := map[string]bool{}
	for _, i := range slices.Compact(places) {
		if sort := p.classes.of(label.values[i]) + "/" + tiesTo(label.values[i], names); p.triesAll || !seen[sort] {
			seen[sort], sorts, all = true, append(sorts, sort), append(all, goal{label, v, &label.values[i]})
		}
	}
	slices.Sort(sorts)
	for _, n := range own {
		sorts = append(sorts, tiesTo(n.text, v.names))
	}
	if label.Key != psa.EnforceVersionLabel && !label.onlyLoosens && (label.anyValue || has && selected || label.isPodSecurity()) {
		all = append(all, goal{label, v, nil})
		for i := range label.otherValues {
			all = append(all, goal{label, v, &label.otherValues[i]})
		}
	}
	return aim{all, strings.Join(sorts, ";")}
}

// tiesOf is the same for two actors with the same bindings, if their names stand alike to the victims and the values.
func (p *pool) tiesOf(a *actor) string {
	var sorts []string
	for _, n := range p.classes.namesOf(a) {
		for _, i := range p.values.kin(n.text) {
			sorts = append(sorts, n.role+tie(n.text, p.label.values[i])+p.classes.of(p.label.values[i]))
		}
		for _, b := range a.bindings {
			if v := p.byName[b.Namespace]; v != nil {
				sorts = append(sorts, n.role+" in "+v.Name+tiesTo(n.text, v.names))
			}
		}
		for _, i := range p.texts().kin(n.text) {
			for _, v := range p.byText[p.texts().texts[i]] {
				sorts = append(sorts, n.role+" to "+v.class+tiesTo(n.text, v.names))
			}
		}
	}
	slices.Sort(sorts)
	return strings.Join(slices.Compact(sorts), "\n")
}

// within returns the victims to try for an attacker on a route.
func (p *pool) within(a attacker, r *route) []*victim {
	var victims []*victim
	switch {
	case r.verb == server.Create && r.relay == nil:
		return []*victim{p.fresh}
	case a.binding.Namespace != "" && r.local:
		victims = []*victim{p.byName[a.binding.Namespace]}
	default:
		victims = slices.Concat(p.samples, p.kinOf(a.actor), []*victim{p.byName[a.node]})
		for _, name := range a.binding.reach(r.right).named {
			victims = append(victims, p.byName[name])
		}
	}
	return slices.DeleteFunc(victims, func(v *victim) bool { return v == nil })
}
