package nodefeatures

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"
	"sigs.k8s.io/node-feature-discovery/pkg/apis/nfd/nodefeaturerule"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// termList is a rule's matchFeatures, or one alternative of its matchAny.
type termList []term

type term struct {
	nfd.FeatureMatcherTerm
	// expressions has those of matchExpressions, sorted, and then matchName.
	expressions []expression
}

func newTermList(terms nfd.FeatureMatcher, path objpath.Path) termList {
	list := make(termList, len(terms))
	for i, written := range terms {
		t := term{FeatureMatcherTerm: written}
		add := func(e *nfd.MatchExpression, subject string, alone nfd.MatchExpressionSet, element string, at objpath.Path) {
			text := written.Feature + " " + subject + " " + string(e.Op)
			if len(e.Value) > 0 {
				text += " [" + strings.Join(e.Value, ", ") + "]"
			}
			t.expressions = append(t.expressions, expression{e, element, alone, at, text})
		}
		if set := written.MatchExpressions; set != nil {
			maps.DeleteFunc(*set, func(_ string, e *nfd.MatchExpression) bool { return e == nil }) // the API server prunes nulls
			for _, element := range slices.Sorted(maps.Keys(*set)) {
				e := (*set)[element]
				add(e, element, nfd.MatchExpressionSet{element: e}, element, path.Index(i).Key("matchExpressions").Key(element))
			}
		}
		if written.MatchName != nil {
			add(written.MatchName, "has a name", nil, "", path.Index(i).Key("matchName"))
		}
		list[i] = t
	}
	return list
}

func (r *Rule) hasTemplate() bool {
	return r.LabelsTemplate != "" || r.VarsTemplate != ""
}

// expression is one test in a term: of an element or, for matchName, of every element's name.
type expression struct {
	*nfd.MatchExpression
	element string
	// alone is a set of just this expression; nil for matchName.
	alone nfd.MatchExpressionSet
	path  objpath.Path
	text  string
}

// malformed returns the error that the expression is for any value. "0" is both a number and a version.
func (e expression) malformed() error {
	_, _, err := nodefeaturerule.MatchValueNames(e.MatchExpression, map[string]string{"0": ""})
	return err
}

// feature is all that a Node has under one name.
type feature struct {
	flags      map[string]nfd.Nil
	attributes map[string]string
	instances  []nfd.InstanceFeature
}

func lookUp(features *nfd.Features, name string) (feature, bool) {
	name = strings.ToLower(name)
	flags, isFlags := features.Flags[name]
	attributes, isAttributes := features.Attributes[name]
	instances, isInstances := features.Instances[name]
	return feature{flags.Elements, attributes.Elements, instances.Elements}, isFlags || isAttributes || isInstances
}

func (f feature) meets(set nfd.MatchExpressionSet) (bool, error) {
	holds, _, _, err := nodefeaturerule.MatchMulti(&set, f.flags, f.attributes, f.instances, true)
	return holds, err
}

// describe puts an expression's outcome beside the value that it met.
func (f feature) describe(e expression, outcome string) string {
	if value, ok := f.attributes[e.element]; ok && e.alone != nil {
		return e.text + " " + outcome + " for " + strconv.Quote(value)
	}
	return e.text + " " + outcome
}

// account says how a rule's predicates came out on a Node.
type account struct {
	holds bool
	// words has what held or else what failed.
	words []string
	// fault is the first expression that is an error.
	fault *finding.Finding
}

// account follows the evaluator's order. Where that takes a term's expressions
// in random order, and so may or may not reach an error, this always does.
func (r *Rule) account(features *nfd.Features) account {
	alternatives := account{holds: len(r.MatchAny) == 0}
	for _, list := range r.lists[:len(r.MatchAny)] {
		switch one := r.accountFor(list, features); {
		case one.fault != nil:
			return one
		case one.holds && !alternatives.holds:
			alternatives = one
		case !alternatives.holds:
			alternatives.words = append(alternatives.words, one.words...)
		}
		if alternatives.holds && !r.hasTemplate() {
			break
		}
	}
	if !alternatives.holds {
		return alternatives
	}
	rest := r.accountFor(r.lists[len(r.MatchAny)], features)
	if rest.holds {
		rest.words = append(alternatives.words, rest.words...)
	}
	return rest
}

func (r *Rule) accountFor(list termList, features *nfd.Features) account {
	var held []string
	for _, term := range list {
		found, exists := lookUp(features, term.Feature)
		if !exists {
			return account{words: []string{"the node has no feature " + term.Feature}}
		}
		var failed []string
		termHolds := true
		if set := term.MatchExpressions; set != nil && len(*set) != 1 { // several must hold for the same instance
			termHolds, _ = found.meets(*set) // any error shows below
		}
		for _, e := range term.expressions {
			var holds bool
			var err error
			switch {
			case e.alone != nil:
				holds, err = found.meets(e.alone)
				termHolds = termHolds && holds
			case termHolds:
				holds, err = found.hasName(e)
				termHolds = holds
			default:
				continue
			}
			switch {
			case err != nil:
				return account{fault: r.discardedFor(e, err)}
			case holds:
				held = append(held, found.describe(e, "holds"))
			default:
				failed = append(failed, found.describe(e, "fails"))
			}
		}
		switch {
		case !termHolds && len(failed) == 0:
			return account{words: []string{"no one instance of " + term.Feature + " meets every expression"}}
		case !termHolds:
			return account{words: failed}
		case len(term.expressions) == 0:
			held = append(held, "the node has "+term.Feature)
		}
	}
	return account{holds: true, words: held}
}

// hasName tries names in order, so that an error is always about the same one.
func (f feature) hasName(e expression) (found bool, err error) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(f.flags)), maps.Keys(f.attributes))
	for _, instance := range f.instances {
		names = slices.AppendSeq(names, maps.Keys(instance.Attributes))
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		holds, _, err := nodefeaturerule.MatchKeyNames(e.MatchExpression, map[string]nfd.Nil{name: {}})
		if err != nil {
			return false, err
		}
		found = found || holds
	}
	return found, nil
}
