package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/check"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
)

// label is the word before a problem: its verdict, or else its severity.
func label(problem check.Problem) string {
	if problem.Rule == check.RuleDenied || problem.Rule == check.RuleUnknown {
		return problem.Rule
	}
	return string(problem.Severity)
}

// listed is a problem with the words that say what it is about.
type listed struct {
	check.Problem
	about string
}

// distinct gives one entry for a fault that several builds share, such as a base's.
func distinct(report *check.Report, problems []check.Problem) []listed {
	type sameFault struct {
		finding.Place
		rule, kind, text string
	}
	var firsts []check.Problem
	var builds [][]string
	index := map[sameFault]int{}
	for _, problem := range problems {
		result := &report.Results[problem.Result]
		key := sameFault{problem.Place, problem.Rule, result.Kind, problem.Text()}
		if i, seen := index[key]; seen && result.Source != "" && !slices.Contains(builds[i], result.Source) {
			builds[i] = append(builds[i], result.Source)
			continue
		}
		index[key] = len(firsts)
		firsts, builds = append(firsts, problem), append(builds, []string{result.Source})
	}
	list := make([]listed, len(firsts))
	for i, problem := range firsts {
		result := &report.Results[problem.Result]
		about := result.Subject()
		if label(problem) != problem.Rule && problem.Rule != check.RuleServerWarning {
			about = problem.Rule
		}
		if result.Source != "" && about != result.Source {
			about += ", in " + result.Source
		}
		if more := len(builds[i]) - 1; more > 0 {
			about += " and " + count(more, "other build")
		}
		list[i] = listed{problem, about}
	}
	return list
}

// lacksDefinition reports whether a problem is only that its kind has no CRD, which is common and says little.
func lacksDefinition(problem check.Problem, report *check.Report) bool {
	return problem.Rule == check.RuleUnknown && problem.Message == "no CRD for "+report.Results[problem.Result].Kind
}

// worthListing leaves out the kinds with no CRD, which the totals name.
func worthListing(report *check.Report) []listed {
	return distinct(report, slices.DeleteFunc(slices.Clone(report.Problems), func(problem check.Problem) bool { return lacksDefinition(problem, report) }))
}

// WhySkipped goes after the news that nothing was judged.
func WhySkipped(skipped []input.Skipped) string {
	reasons := make([]string, len(skipped))
	for i, file := range skipped {
		reasons[i] = file.Reason
	}
	if len(reasons) == 0 {
		return ""
	}
	return "; " + count(len(skipped), "file") + " skipped: " + some(reasons)
}

// summary gives the totals, and then what they rest on.
func summary(report *check.Report) string {
	var noCRD, assumed, webhooks []string
	for _, result := range report.Results {
		for _, assumption := range result.Assumptions {
			assumed = append(assumed, strings.TrimSuffix(assumption, " exists"))
		}
		webhooks = append(webhooks, result.NotEvaluated...)
	}
	others := map[finding.Severity]int{}
	for _, problem := range report.Problems {
		if lacksDefinition(problem, report) {
			noCRD = append(noCRD, report.Results[problem.Result].Kind)
		} else if label(problem) != problem.Rule {
			others[problem.Severity]++
		}
	}

	totals := report.Summary
	text := fmt.Sprintf("%d allowed, %d denied", totals.Allowed, totals.Denied)
	add := func(n int, words string) {
		if n > 0 {
			text += words
		}
	}
	add(totals.Unknown, fmt.Sprintf(", %d unknown", totals.Unknown))
	add(len(noCRD), " (no CRD for "+some(noCRD)+")")
	add(others[finding.Error], ", "+count(others[finding.Error], "error"))
	add(others[finding.Warning], ", "+count(others[finding.Warning], "warning"))
	add(len(report.Suppressed), ", "+count(len(report.Suppressed), "problem")+" suppressed")
	add(totals.Skipped, ", "+count(totals.Skipped, "file")+" skipped")
	add(len(assumed), "; assumed: "+some(assumed))
	add(len(webhooks), "; not evaluated: "+some(webhooks))
	return text
}

// some lists the first few distinct names. The JSON report has them all.
func some(names []string) string {
	const most = 8
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	}
	return strings.Join(names, ", ")
}
