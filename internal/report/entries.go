package report

import (
	"cmp"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/check"
	"github.com/kubeverdict/kubeverdict/internal/finding"
)

// label is the word before a finding: its verdict, or else its severity.
func label(f finding.Finding) string {
	if f.IsVerdict() {
		return f.Rule
	}
	return string(f.Severity)
}

// listed is an entry with the words that say what it is about.
type listed struct {
	check.Entry
	about string
}

// distinct gives one entry for a fault that several builds share, such as a base's.
func distinct(entries []check.Entry) []listed {
	type sameFault struct {
		finding.Place
		rule, kind, text string
	}
	var (
		firsts []check.Entry
		builds [][]string
	)
	index := map[sameFault]int{}
	for _, entry := range entries {
		key := sameFault{entry.Place, entry.Rule, entry.Subject.Kind, entry.Text()}
		if i, seen := index[key]; seen && (entry.Result < 0 || entry.Source != "" && !slices.Contains(builds[i], entry.Source)) {
			builds[i] = append(builds[i], entry.Source)
			continue
		}
		index[key] = len(firsts)
		firsts, builds = append(firsts, entry), append(builds, []string{entry.Source})
	}

	list := make([]listed, len(firsts))
	for i, entry := range firsts {
		about := entry.Rule
		if entry.IsVerdict() || entry.Rule == check.ServerWarning.Name {
			about = cmp.Or(entry.Subject.String(), entry.Source, "the document")
		}
		if entry.Source != "" && about != entry.Source {
			about += ", in " + entry.Source
		}
		if more := len(builds[i]) - 1; more > 0 && entry.Source != "" {
			about += " and " + count(more, "other build")
		}
		list[i] = listed{entry, about}
	}
	return list
}

// worthListing leaves out the routine unknowns, which the summary names, unless they fail the run.
func worthListing(report *check.Report) []listed {
	return distinct(slices.DeleteFunc(slices.Clone(report.Entries), func(entry check.Entry) bool {
		return entry.Doubt.Routine && report.FailOn != finding.Note
	}))
}

// groupBy gathers the items that share a key. The groups are in the order of their first items.
func groupBy[T any, K comparable](items []T, keyOf func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, seen := index[key]; !seen {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], item)
	}
	return groups
}

// alike is an entry, and the others that say just the same of other places.
type alike struct {
	listed
	others []listed
}

// groupAlike folds each fault that occurs three times or more into its first occurrence.
func groupAlike(entries []listed) []alike {
	const fewest = 3
	// Many unknowns with one remedy are one cause, whatever each one lacks.
	const fewestUnknowns = 9
	remedies := map[finding.Doubt]int{}
	for _, entry := range entries {
		remedies[entry.Doubt.About("")]++
	}
	keyOf := func(entry listed) [3]string {
		if doubt := entry.Doubt.About(""); doubt.Label != "" && remedies[doubt] >= fewestUnknowns {
			return [3]string{"", string(entry.Severity), doubt.Label}
		}
		return [3]string{entry.Rule, string(entry.Severity), cmp.Or(entry.Cause, entry.Text())}
	}
	counts := map[[3]string]int{}
	for _, entry := range entries {
		counts[keyOf(entry)]++
	}
	var groups []alike
	index := map[[3]string]int{}
	for _, entry := range entries {
		key := keyOf(entry)
		if i, seen := index[key]; seen && counts[key] >= fewest {
			groups[i].others = append(groups[i].others, entry)
			continue
		}
		index[key] = len(groups)
		groups = append(groups, alike{listed: entry})
	}
	return groups
}
