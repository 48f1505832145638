// Package suggest finds the name that a misspelt one was meant to be.
package suggest

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Closest returns the candidate nearest to name, ignoring case, or "" if none
// is near enough to be a slip. Of equals, the first in sort order wins.
func Closest(name string, candidates []string) string {
	best, least := "", min(max(len(name)/3, 1), 3)
	for _, candidate := range candidates {
		if candidate == name || max(len(name)-len(candidate), len(candidate)-len(name)) > least {
			continue
		}
		distance := slips(strings.ToLower(name), strings.ToLower(candidate))
		if distance < least || distance == least && (best == "" || candidate < best) {
			best, least = candidate, distance
		}
	}
	return best
}

// IsSlip reports whether two names differ by one edit at most.
func IsSlip(a, b string) bool {
	return slips(strings.ToLower(a), strings.ToLower(b)) <= 1
}

// slips is the edit distance, with two swapped letters counting as one edit.
func slips(a, b string) int {
	distance := levenshtein.ComputeDistance(a, b)
	if distance == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b)))) {
		return 1
	}
	return distance
}
