package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/check"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
)

// WhySkipped goes after the news that nothing was judged.
func WhySkipped(skipped []input.Skipped) string {
	if len(skipped) == 0 {
		return ""
	}
	return "; " + count(len(skipped), "file") + " skipped: " + some(each(skipped, func(file input.Skipped) string { return file.Reason }))
}

// summary gives the totals and what they rest on, and then a line for each thing that was not checked.
func summary(report *check.Report) []string {
	lines := []string{totals(report)}
	if len(report.Existing) > 0 {
		lines = append(lines, "existing: "+count(len(report.Existing), "problem")+" that the base has too; --include-existing lists them")
	}
	if report.Summary.LeftOut > 0 {
		lines = append(lines, "left out: "+count(report.Summary.LeftOut, "deployment")+" that the change cannot affect")
	}
	lines = slices.Concat(lines, audited(report), assumptions(report), unknowns(report))
	for _, stale := range report.Stale[:min(len(report.Stale), mostNames)] {
		lines = append(lines, "stale: "+stale.Location()+": "+shortenTo(stale.Message, maxExcerpt))
	}
	if rest := len(report.Stale) - mostNames; rest > 0 {
		lines = append(lines, fmt.Sprintf("stale: %d more, which -o json lists", rest))
	}
	return lines
}

// totals leaves a verdict out of its count if all that it says is suppressed.
func totals(report *check.Report) string {
	denied, unknown, others := sets.New[int](), sets.New[int](), map[finding.Severity]int{}
	var noDefinition []string
	for _, entry := range report.Entries {
		switch entry.Rule {
		case finding.Denied.Name:
			denied.Insert(entry.Result)
		case finding.Unknown.Name:
			unknown.Insert(entry.Result)
		default:
			others[entry.Severity]++
		}
		if entry.Doubt.Routine {
			noDefinition = append(noDefinition, entry.Subject.Kind)
		}
	}
	text := fmt.Sprintf("%d allowed, %d denied", report.Summary.Allowed, len(denied))
	add := func(n int, words string) {
		if n > 0 {
			text += words
		}
	}
	add(len(unknown), fmt.Sprintf(", %d unknown", len(unknown)))
	add(len(noDefinition), " (no CRD for "+some(noDefinition)+")")
	add(others[finding.Error], ", "+count(others[finding.Error], "error"))
	add(others[finding.Warning], ", "+count(others[finding.Warning], "warning"))
	add(len(report.Suppressed), ", "+count(len(report.Suppressed), "problem")+" suppressed")
	add(report.Summary.Skipped, ", "+count(report.Summary.Skipped, "file")+" skipped")
	return text
}

// onTheChange returns the lines that open the report on a change: its verdict, and whether it edits the check itself.
func onTheChange(report *check.Report) []string {
	if report.Changes == nil {
		return nil
	}
	counts := map[finding.Severity]int{}
	for _, entry := range report.Entries {
		if !entry.Existing {
			counts[entry.Severity]++
		}
	}
	var problems []string
	for i, severity := range []finding.Severity{finding.Error, finding.Warning, finding.Note} {
		if counts[severity] > 0 {
			problems = append(problems, count(counts[severity], "new "+[]string{"error", "warning", "unknown"}[i]))
		}
	}
	lines := []string{cmp.Or(strings.Join(problems, ", "), "no new problem") + "; " + cmp.Or(heading(report.Changes, ""), "no object changes")}
	if len(report.ChangedSettings) > 0 {
		lines = append(lines, "the change edits "+strings.Join(report.ChangedSettings, " and ")+", and so what this check finds; review that too")
	}
	return lines
}

// audited counts, by policy, the objects that those in audit mode would refuse.
func audited(report *check.Report) []string {
	counts, unsure := map[string]int{}, map[string]int{}
	for _, result := range report.Results {
		for _, policy := range result.WouldRefuse {
			counts[policy]++
		}
		for _, policy := range result.MightRefuse {
			unsure[policy]++
		}
	}
	if len(counts)+len(unsure) == 0 {
		return nil
	}
	lines := []string{"in audit mode; --enforce shows these as denials:"}
	for _, policy := range ranked(counts) {
		lines = append(lines, "  "+policy+" would refuse "+count(counts[policy], "object"))
	}
	for _, policy := range slices.Sorted(maps.Keys(unsure)) {
		lines = append(lines, "  "+policy+" might refuse "+count(unsure[policy], "object")+", which would be unknown")
	}
	return lines
}

// assumptions gives a line to each thing that would resolve some. In the report on a change, those of untouched objects are left out.
func assumptions(report *check.Report) []string {
	touched := sets.New[finding.Subject]()
	for _, change := range report.Changes {
		touched.Insert(change.Subject)
	}
	var objects, kinds, claims, webhooks []string
	origins := sets.New[string]()
	for _, result := range report.Results {
		if report.Changes != nil && !touched.Has(result.Subject) {
			continue
		}
		webhooks = append(webhooks, result.NotEvaluated...)
		for _, assumption := range result.Assumptions {
			switch {
			case assumption.Exists.Kind != "":
				objects = append(objects, assumption.Exists.String())
			case assumption.Schema.Kind != "":
				kinds = append(kinds, assumption.Schema.Kind)
				origins.Insert(assumption.Schema.Origin)
			default:
				claims = append(claims, assumption.Claim)
			}
		}
	}
	var lines []string
	add := func(names []string, format string, args ...any) {
		if names != nil {
			lines = append(lines, fmt.Sprintf(format, append([]any{some(names)}, args...)...))
		}
	}
	add(objects, "assumed: %s; to be sure, give what exists with --cluster-state")
	add(kinds, "assumed for %s: the schema of %s; to be sure, give the CRDs with --cluster-state", firstFew(sets.List(origins), 2))
	add(claims, "assumed: %s")
	add(webhooks, "not evaluated: %s")
	return lines
}

// unknowns gives the share that was judged, and for each cause of the rest its count, its commonest examples and its remedy.
func unknowns(report *check.Report) []string {
	if report.Summary.Unknown == 0 {
		return nil
	}
	var doubts []finding.Doubt
	for _, result := range report.Results {
		if result.Verdict == outcome.Unknown && (!result.Existing || report.Existing == nil) {
			doubts = append(doubts, result.Doubt)
		}
	}
	causes := groupBy(doubts, func(doubt finding.Doubt) finding.Doubt { return doubt.About("") })
	slices.SortStableFunc(causes, func(a, b []finding.Doubt) int { return cmp.Compare(len(b), len(a)) })

	all := len(report.Results)
	judged := all - report.Summary.Unknown
	lines := []string{fmt.Sprintf("%d%% got a verdict (%d of %d).", 100*judged/all, judged, all)}
	if doubts != nil {
		lines[0] += " Not checked:"
	}
	for _, same := range causes {
		line := fmt.Sprintf("  %d %s", len(same), agree(len(same), same[0].Label))
		if names := commonestExamples(same); names != "" {
			line += " (" + names + ")"
		}
		lines = append(lines, line+after(": ", same[0].Remedy))
	}
	return lines
}

// singulars holds the verbs that start a doubt's label and change with its count.
var singulars = map[string]string{"are": "is", "have": "has", "rest": "rests", "meet": "meets", "need": "needs", "use": "uses", "come": "comes", "lack": "lacks"}

func agree(n int, label string) string {
	verb, rest, _ := strings.Cut(label, " ")
	if n == 1 && singulars[verb] != "" {
		return singulars[verb] + " " + rest
	}
	return label
}

// commonestExamples lists the few that occur most.
func commonestExamples(doubts []finding.Doubt) string {
	const most = 4
	counts := map[string]int{}
	for _, doubt := range doubts {
		counts[doubt.Example]++
	}
	delete(counts, "")
	return firstFew(ranked(counts), most)
}

// ranked puts the names with the highest counts first.
func ranked(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
}

const mostNames = 8

// some lists the first few distinct names. The JSON report has them all.
func some(names []string) string {
	return firstFew(slices.Compact(slices.Sorted(slices.Values(names))), mostNames)
}

func firstFew(names []string, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	}
	return strings.Join(names, ", ")
}
