// Package selector reduces label and field selectors to a canonical form, in
// which they can be compared: whether one selects nothing, whether two are the
// same, whether one covers another.
//
// A request and a grant must treat a requirement that they do not understand
// differently. Leaving it out widens a selector, which is safe for a request
// and unsafe for a grant. So the constructors return both the selector without
// it and an error: use the first for a request, and refuse a grant on the second.
package selector

import (
	"maps"
	"slices"
	"strings"
)

// Selector is a set of objects, told apart by their labels or by their fields.
// It is immutable, and the zero value selects everything.
type Selector struct {
	// keys holds no constraint that allows everything, and is nil if nothing is set.
	keys    map[string]constraint
	nothing bool
}

// Matches reports whether an object with these labels or fields is selected.
func (s Selector) Matches(values map[string]string) bool {
	for key, c := range s.keys {
		if value, present := values[key]; present && !c.allows(value) || !present && !c.absent {
			return false
		}
	}
	return !s.nothing
}

// Unsatisfiable reports whether no object can be selected.
func (s Selector) Unsatisfiable() bool {
	return s.nothing
}

// Equal reports whether two selectors select the same objects.
func (s Selector) Equal(other Selector) bool {
	return s.Covers(other) && other.Covers(s)
}

// Covers reports whether s selects every object that other selects.
func (s Selector) Covers(other Selector) bool {
	_, found := s.Witness(other)
	return !found
}

// Witness returns an object that other selects and s does not. There is one exactly when s does not cover other.
func (s Selector) Witness(other Selector) (values map[string]string, found bool) {
	if other.nothing {
		return nil, false
	}
	example := func() map[string]string {
		values := map[string]string{}
		for key, c := range other.keys {
			if !c.absent {
				values[key], _ = c.valueOutside(constraint{finite: true})
			}
		}
		return values
	}
	if s.nothing {
		return example(), true
	}
	// Keys are independent, so one key that can escape is enough.
	for _, key := range slices.Sorted(maps.Keys(s.keys)) {
		ours, theirs := s.keys[key], other.at(key)
		if theirs.absent && !ours.absent {
			return example(), true
		}
		if value, ok := theirs.valueOutside(ours); ok {
			values = example()
			values[key] = value
			return values, true
		}
	}
	return nil, false
}

// Intersect returns the selector of the objects that both select.
func (s Selector) Intersect(other Selector) Selector {
	if s.nothing || other.nothing {
		return Selector{nothing: true}
	}
	byKey := map[string][]constraint{}
	for _, each := range []Selector{s, other} {
		for key, c := range each.keys {
			byKey[key] = append(byKey[key], c)
		}
	}
	return meeting(byKey)
}

// String writes the canonical form: the same text exactly for selectors that are Equal. It is for people, not for parsing.
func (s Selector) String() string {
	switch {
	case s.nothing:
		return "nothing"
	case len(s.keys) == 0:
		return "everything"
	}
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(s.keys)) {
		parts = append(parts, key+" "+s.keys[key].String())
	}
	return strings.Join(parts, "; ")
}

func (s Selector) at(key string) constraint {
	if c, ok := s.keys[key]; ok {
		return c
	}
	return constraint{absent: true}
}

// meeting returns the selector of the objects that meet every constraint of every key.
func meeting(byKey map[string][]constraint) Selector {
	if len(byKey) == 0 {
		return Selector{}
	}
	keys := make(map[string]constraint, len(byKey))
	for key, all := range byKey {
		keys[key] = intersection(all...)
		if keys[key].isEmpty() {
			return Selector{nothing: true}
		}
	}
	return Selector{keys: keys}
}
