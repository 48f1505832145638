package selector_test

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"pgregory.net/rapid"

	"github.com/kubeverdict/kubeverdict/internal/seeded"
	"github.com/kubeverdict/kubeverdict/selector"
)

var (
	keys   = []string{"a", "b"}
	values = []string{"", "x", "1", "2", "02"}
	bounds = []string{"0", "1", "2", "3", strconv.Itoa(math.MaxInt64)}
)

// universe has, for each key, every value that a selector can name, one of each class that none can, and no value.
func universe() []map[string]string {
	objects := []map[string]string{{}}
	for _, key := range keys {
		for _, object := range slices.Clone(objects) {
			for _, value := range slices.Concat(values, []string{"other", "-1", "00", "001", "002", "003", "004", strconv.Itoa(math.MaxInt64)}) {
				objects = append(objects, labels.Merge(object, labels.Set{key: value}))
			}
		}
	}
	return objects
}

// pair is one selector, as ours and as apimachinery's.
type pair struct {
	ours    selector.Selector
	matches func(map[string]string) bool
}

func drawLabels(t *rapid.T) pair {
	var requirements labels.Requirements
	for range rapid.IntRange(0, 4).Draw(t, "terms") {
		operator := rapid.SampledFrom([]selection.Operator{"in", "notin", "=", "!=", "exists", "!", "gt", "lt"}).Draw(t, "operator")
		var operands []string
		switch operator {
		case selection.In, selection.NotIn:
			operands = rapid.SliceOfN(rapid.SampledFrom(values), 1, 3).Draw(t, "values")
		case selection.Equals, selection.NotEquals:
			operands = []string{rapid.SampledFrom(values).Draw(t, "value")}
		case selection.GreaterThan, selection.LessThan:
			operands = []string{rapid.SampledFrom(bounds).Draw(t, "bound")}
		}
		requirement, err := labels.NewRequirement(rapid.SampledFrom(keys).Draw(t, "key"), operator, operands)
		if err != nil {
			t.Fatal(err)
		}
		requirements = append(requirements, *requirement)
	}
	ours, err := selector.Labels(selector.FromLabels(requirements)...)
	if err != nil {
		t.Fatal(err)
	}
	theirs := labels.NewSelector().Add(requirements...)
	return pair{ours, func(object map[string]string) bool { return theirs.Matches(labels.Set(object)) }}
}

func drawFields(t *rapid.T) pair {
	var terms []fields.Selector
	for range rapid.IntRange(0, 4).Draw(t, "terms") {
		term := rapid.SampledFrom([]func(string, string) fields.Selector{fields.OneTermEqualSelector, fields.OneTermNotEqualSelector}).Draw(t, "operator")
		terms = append(terms, term(rapid.SampledFrom(keys).Draw(t, "key"), rapid.SampledFrom(values).Draw(t, "value")))
	}
	theirs := fields.AndSelectors(terms...)
	ours, err := selector.Fields(selector.FromFields(theirs.Requirements())...)
	if err != nil {
		t.Fatal(err)
	}
	return pair{ours, func(object map[string]string) bool { return theirs.Matches(fields.Set(object)) }}
}

func TestAgreesWithBruteForce(t *testing.T) {
	objects := universe()
	for name, draw := range map[string]func(*rapid.T) pair{"labels": drawLabels, "fields": drawFields} {
		t.Run(name, func(t *testing.T) {
			seeded.Check(t, func(t *rapid.T) {
				drawn := rapid.SliceOfN(rapid.Custom(draw), 6, 6).Draw(t, "selectors")
				for _, a := range drawn {
					for _, b := range drawn {
						compare(t, a, b, objects)
					}
				}
			})
		})
	}
}

func compare(t *rapid.T, a, b pair, objects []map[string]string) {
	both := a.ours.Intersect(b.ours)
	satisfiable, covers, equal := false, true, true
	for _, object := range objects {
		inA, inB := a.matches(object), b.matches(object)
		if a.ours.Matches(object) != inA || both.Matches(object) != (inA && inB) {
			t.Fatalf("%v, or its intersection with %v, is wrong about %v", a.ours, b.ours, object)
		}
		satisfiable, covers, equal = satisfiable || inA && inB, covers && (inA || !inB), equal && inA == inB
	}
	if both.Unsatisfiable() == satisfiable {
		t.Fatalf("%v: Unsatisfiable is %t", both, !satisfiable)
	}
	if a.ours.Covers(b.ours) != covers || a.ours.Equal(b.ours) != equal || (a.ours.String() == b.ours.String()) != equal {
		t.Fatalf("%v against %v: want Covers %t and Equal %t", a.ours, b.ours, covers, equal)
	}
	if witness, found := a.ours.Witness(b.ours); found == covers || found && (a.matches(witness) || !b.matches(witness)) {
		t.Fatalf("%v is no witness that %v does not cover %v", witness, a.ours, b.ours)
	}
}

func TestMalformedRequirementsNarrowNothing(t *testing.T) {
	for _, malformed := range []selector.Requirement{
		{Operator: "Near"},
		{Operator: selector.In},
		{Operator: selector.Exists, Values: []string{"a"}},
		{Operator: selector.Gt, Values: []string{"many"}},
		{Operator: selector.Lt},
	} {
		if s, err := selector.Labels(malformed); err == nil || !s.Equal(selector.Selector{}) {
			t.Errorf("%v: got %v and error %v", malformed, s, err)
		}
	}
	if s, err := selector.Fields(selector.Requirement{Key: "a", Operator: selector.Exists}); err == nil || !s.Equal(selector.Selector{}) {
		t.Errorf("a field cannot Exist, but got %v and error %v", s, err)
	}
}
