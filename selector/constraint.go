package selector

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// constraint is what a selector asks of one key.
type constraint struct {
	// absent allows the key to be missing.
	absent bool
	// If finite, the allowed values are those listed. If not, they are all others, within any bounds.
	finite bool
	listed []string // sorted and distinct
	// bounded allows only integers from low to high. Each has endless spellings: 7, 07, 007.
	bounded   bool
	low, high int64
}

func (c constraint) lists(value string) bool {
	_, listed := slices.BinarySearch(c.listed, value)
	return listed
}

func (c constraint) allows(value string) bool {
	return c.lists(value) == c.finite && c.inBounds(value)
}

func (c constraint) inBounds(value string) bool {
	if !c.bounded {
		return true
	}
	number, err := strconv.ParseInt(value, 10, 64)
	return err == nil && c.low <= number && number <= c.high
}

func (c constraint) isEmpty() bool {
	return !c.absent && c.finite && len(c.listed) == 0
}

// intersection returns what all the constraints allow. It sorts once, so that many of them cost n log n.
func intersection(all ...constraint) constraint {
	both := constraint{absent: true, low: math.MinInt64, high: math.MaxInt64}
	var finite []constraint
	for _, c := range all {
		both.absent = both.absent && c.absent
		if c.finite {
			finite = append(finite, c)
		} else {
			both.listed = append(both.listed, c.listed...)
		}
		if c.bounded {
			both.bounded, both.low, both.high = true, max(both.low, c.low), min(both.high, c.high)
		}
	}
	if both.low > both.high {
		return constraint{absent: both.absent, finite: true}
	}
	slices.Sort(both.listed)
	both.listed = slices.DeleteFunc(slices.Compact(both.listed), func(value string) bool { return !both.inBounds(value) })
	if len(finite) == 0 {
		return both
	}
	allowed := slices.Clone(finite[0].listed)
	for _, c := range append(finite[1:], both) {
		allowed = slices.DeleteFunc(allowed, func(value string) bool { return !c.allows(value) })
	}
	return constraint{absent: both.absent, finite: true, listed: allowed}
}

// valueOutside returns a value that c allows and other does not.
func (c constraint) valueOutside(other constraint) (string, bool) {
	// unlisted returns the first spelling that neither constraint names.
	unlisted := func(spell func(n int) string) string {
		for n := 0; ; n++ {
			if value := spell(n); !c.lists(value) && !other.lists(value) {
				return value
			}
		}
	}
	candidates := c.listed
	switch {
	case c.finite:
	case c.bounded:
		low := unlisted(func(zeros int) string { return padded(c.low, zeros) })
		high := unlisted(func(zeros int) string { return padded(c.high, zeros) })
		candidates = append(slices.Clip(other.listed), low, high)
	default:
		candidates = append(slices.Clip(other.listed), unlisted(func(n int) string { return "x" + strconv.Itoa(n) }))
	}
	for _, value := range candidates {
		if c.allows(value) && !other.allows(value) {
			return value, true
		}
	}
	return "", false
}

func padded(number int64, padding int) string {
	zeros := strings.Repeat("0", padding)
	if digits, negative := strings.CutPrefix(strconv.FormatInt(number, 10), "-"); negative {
		return "-" + zeros + digits
	}
	return zeros + strconv.FormatInt(number, 10)
}

func (c constraint) String() string {
	text := "is present"
	switch {
	case c.finite && len(c.listed) == 0:
		return "is absent"
	case c.finite:
		text = fmt.Sprintf("is in %q", c.listed)
	case c.bounded:
		text = fmt.Sprintf("is from %d to %d", c.low, c.high)
	}
	if !c.finite && len(c.listed) > 0 {
		text += fmt.Sprintf(" and not in %q", c.listed)
	}
	if c.absent {
		text += ", or absent"
	}
	return text
}
