package expr

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"
)

// Condition compares a key with a value.
type Condition struct {
	Key      any    `json:"key,omitempty"`
	Operator string `json:"operator,omitempty"`
	Value    any    `json:"value,omitempty"`
	Message  string `json:"message,omitempty"`
}

// Conditions hold if one of Any does, unless that is nil, and all of All do.
type Conditions struct {
	Any []Condition `json:"any,omitempty"`
	All []Condition `json:"all,omitempty"`
}

// UnmarshalJSON also takes the older form, a plain list of which all must hold.
func (c *Conditions) UnmarshalJSON(text []byte) error {
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) {
		return json.Unmarshal(text, &c.All)
	}
	type fields Conditions
	return json.Unmarshal(text, (*fields)(c))
}

// Outcome is how some conditions come out.
type Outcome struct {
	Holds bool
	// Decisive holds the conditions that made it so.
	Decisive []Comparison
}

// Comparison is a condition with what its key and its value came to.
type Comparison struct {
	Condition
	key, value any
	holds      bool
}

// String is for explanations. It quotes values.
func (c Comparison) String() string {
	show := func(value any) string {
		text, _ := json.Marshal(value) // it is a JSON value
		return string(text)
	}
	compared := fmt.Sprintf("%s %s %s is %t", show(c.key), c.Operator, show(c.value), c.holds)
	if written, isText := c.Key.(string); isText && len(Variables(written)) > 0 {
		return strings.Join(strings.Fields(written), " ") + ": " + compared
	}
	return compared
}

// Message joins those of the decisive conditions, after any that are given. Their variables are not yet substituted.
func (o Outcome) Message(messages ...string) string {
	for _, comparison := range o.Decisive {
		messages = append(messages, comparison.Message)
	}
	return strings.Join(slices.DeleteFunc(messages, func(message string) bool { return message == "" }), "; ")
}

// Evaluate takes nil for no conditions, which hold. It goes through All even if none of Any holds, so an error there counts.
func (s Scope) Evaluate(conditions *Conditions) (Outcome, error) {
	if conditions == nil {
		return Outcome{Holds: true}, nil
	}
	anyTried, oneHolds, err := s.compareUntil(true, conditions.Any)
	if err != nil {
		return Outcome{}, err
	}
	allTried, oneFails, err := s.compareUntil(false, conditions.All)
	if err != nil {
		return Outcome{}, err
	}
	holds := (oneHolds || conditions.Any == nil) && !oneFails
	return Outcome{holds, slices.DeleteFunc(append(anyTried, allTried...), func(c Comparison) bool { return c.holds != holds })}, nil
}

// HoldForException evaluates conditions as those of a PolicyException are: All comes first, and an empty Any holds.
func (s Scope) HoldForException(conditions *Conditions) (bool, error) {
	if conditions == nil {
		return true, nil
	}
	if _, oneFails, err := s.compareUntil(false, conditions.All); oneFails || err != nil {
		return false, err
	}
	_, oneHolds, err := s.compareUntil(true, conditions.Any)
	return oneHolds || len(conditions.Any) == 0, err
}

// compareUntil stops at the first condition that has some result, and says whether there was one.
func (s Scope) compareUntil(result bool, conditions []Condition) (tried []Comparison, found bool, err error) {
	for _, condition := range conditions {
		comparison, err := s.compare(condition)
		if err != nil {
			return nil, false, err
		}
		if tried = append(tried, comparison); comparison.holds == result {
			return tried, true, nil
		}
	}
	return tried, false, nil
}

func (s Scope) compare(condition Condition) (c Comparison, err error) {
	c.Condition = condition
	if c.key, err = s.operand(condition.Key); err != nil {
		return c, fmt.Errorf("failed to substitute variables in condition key: %w", err)
	}
	if c.value, err = s.operand(condition.Value); err != nil {
		return c, fmt.Errorf("failed to substitute variables in condition value: %w", err)
	}
	c.holds, err = apply(condition.Operator, c.key, c.value)
	return c, err
}

// operand makes a float of a number that stands alone. Kyverno leaves those in lists and maps as they are.
func (s Scope) operand(written any) (any, error) {
	if number, isWhole := written.(int64); isWhole {
		return float64(number), nil
	}
	return s.Substitute(written)
}
