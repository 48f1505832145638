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

func (c constraint) allows(value string) bool {
	_, listed := slices.BinarySearch(c.listed, value)
	return listed == c.finite && c.inBounds(value)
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

func (c constraint) intersect(other constraint) constraint {
	if other.finite && !c.finite {
		c, other = other, c
	}
	both := constraint{absent: c.absent && other.absent}
	if c.finite {
		both.finite = true
		both.listed = slices.DeleteFunc(slices.Clone(c.listed), func(value string) bool { return !other.allows(value) })
		return both
	}
	both.low, both.high = math.MinInt64, math.MaxInt64
	for _, each := range []constraint{c, other} {
		if each.bounded {
			both.bounded, both.low, both.high = true, max(both.low, each.low), min(both.high, each.high)
		}
	}
	if both.low > both.high {
		return constraint{absent: both.absent, finite: true}
	}
	excluded := slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.listed, other.listed))))
	both.listed = slices.DeleteFunc(excluded, func(value string) bool { return !both.inBounds(value) })
	return both
}

// valueOutside returns a value that c allows and other does not.
func (c constraint) valueOutside(other constraint) (string, bool) {
	candidates := c.listed
	if !c.finite {
		// What other excludes by name, and enough spellings of a value at each end that one is in neither list.
		candidates = slices.Clone(other.listed)
		for padding := range len(c.listed) + len(other.listed) + 1 {
			zeros := strings.Repeat("0", padding)
			if c.bounded {
				candidates = append(candidates, padded(c.low, zeros), padded(c.high, zeros))
			} else {
				candidates = append(candidates, "x"+strconv.Itoa(padding))
			}
		}
	}
	for _, value := range candidates {
		if c.allows(value) && !other.allows(value) {
			return value, true
		}
	}
	return "", false
}

func padded(number int64, zeros string) string {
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
