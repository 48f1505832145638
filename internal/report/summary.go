package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/check"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
)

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
			assumed = append(assumed, cmp.Or(assumption.Claim, assumption.Exists.String()))
		}
		webhooks = append(webhooks, result.NotEvaluated...)
	}
	others := map[finding.Severity]int{}
	for _, problem := range report.Entries {
		if problem.Doubt.Routine {
			noCRD = append(noCRD, problem.Subject.Kind)
		} else if !problem.IsVerdict() {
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
