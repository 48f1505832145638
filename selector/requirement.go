package selector

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Operator relates a key to values. The names are those of the Kubernetes API,
// so the operator of a LabelSelectorRequirement or FieldSelectorRequirement converts directly.
type Operator string

// The operators. Fields have only In and NotIn.
const (
	In           Operator = "In"
	NotIn        Operator = "NotIn"
	Exists       Operator = "Exists"
	DoesNotExist Operator = "DoesNotExist"
	Gt           Operator = "Gt"
	Lt           Operator = "Lt"
)

// Requirement is one term of a selector.
type Requirement struct {
	Key      string
	Operator Operator
	Values   []string
}

// Labels returns the selector of the objects whose labels meet every requirement.
// It leaves out any that is malformed or has an unknown operator, and names those in the error.
func Labels(requirements ...Requirement) (Selector, error) {
	return build(requirements, Requirement.ofLabel)
}

// Fields is Labels for field selectors, in which a field that is missing has the empty value.
func Fields(requirements ...Requirement) (Selector, error) {
	return build(requirements, Requirement.ofField)
}

func build(requirements []Requirement, constrain func(Requirement) (constraint, bool)) (Selector, error) {
	var errs []error
	byKey := map[string][]constraint{}
	for _, requirement := range requirements {
		if c, ok := constrain(requirement); ok {
			byKey[requirement.Key] = append(byKey[requirement.Key], c)
		} else {
			errs = append(errs, fmt.Errorf("unsupported requirement: %s %s %q", requirement.Key, requirement.Operator, requirement.Values))
		}
	}
	return meeting(byKey), errors.Join(errs...)
}

func (r Requirement) ofLabel() (constraint, bool) {
	values := slices.Compact(slices.Sorted(slices.Values(r.Values)))
	switch r.Operator {
	case In:
		return constraint{finite: true, listed: values}, len(values) > 0
	case NotIn:
		return constraint{absent: true, listed: values}, len(values) > 0
	case Exists:
		return constraint{}, len(values) == 0
	case DoesNotExist:
		return constraint{absent: true, finite: true}, len(values) == 0
	case Gt, Lt:
		if len(r.Values) != 1 {
			break
		}
		bound, err := strconv.ParseInt(r.Values[0], 10, 64)
		switch {
		case r.Operator == Gt && bound < math.MaxInt64:
			return constraint{bounded: true, low: bound + 1, high: math.MaxInt64}, err == nil
		case r.Operator == Lt && bound > math.MinInt64:
			return constraint{bounded: true, low: math.MinInt64, high: bound - 1}, err == nil
		}
		return constraint{finite: true}, err == nil
	}
	return constraint{}, false
}

func (r Requirement) ofField() (constraint, bool) {
	c, ok := r.ofLabel()
	c.absent = c.allows("")
	return c, ok && (r.Operator == In || r.Operator == NotIn)
}

var operators = map[selection.Operator]Operator{
	selection.In: In, selection.Equals: In, selection.DoubleEquals: In, selection.NotIn: NotIn, selection.NotEquals: NotIn,
	selection.Exists: Exists, selection.DoesNotExist: DoesNotExist, selection.GreaterThan: Gt, selection.LessThan: Lt,
}

// FromLabels converts what labels.ParseToRequirements and authorizer attributes give.
func FromLabels(requirements labels.Requirements) []Requirement {
	converted := make([]Requirement, len(requirements))
	for i, requirement := range requirements {
		converted[i] = Requirement{requirement.Key(), operators[requirement.Operator()], requirement.ValuesUnsorted()}
	}
	return converted
}

// FromFields converts the requirements of a fields.Selector.
func FromFields(requirements fields.Requirements) []Requirement {
	converted := make([]Requirement, len(requirements))
	for i, requirement := range requirements {
		converted[i] = Requirement{requirement.Field, operators[requirement.Operator], []string{requirement.Value}}
	}
	return converted
}
