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
	reasons := make([]string, len(skipped))
	for i, file := range skipped {
		reasons[i] = file.Reason
	}
	if len(reasons) == 0 {
		return ""
	}
	return "; " + count(len(skipped), "file") + " skipped: " + some(reasons)
}

// summary gives the totals and what they rest on, and then a line for each thing that was not checked.
func summary(report *check.Report) []string {
	lines := slices.Concat([]string{totals(report)}, unknowns(report))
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
	var webhooks []string
	for _, result := range report.Results {
		webhooks = append(webhooks, result.NotEvaluated...)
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
	assumed := assumptions(report)
	add(len(assumed), "; assumed: "+some(assumed))
	add(len(webhooks), "; not evaluated: "+some(webhooks))
	return text
}

// assumptions puts each in a few words. Several kinds whose schemas have one origin share them.
func assumptions(report *check.Report) []string {
	distinct := sets.New[finding.Assumption]()
	for _, result := range report.Results {
		distinct.Insert(result.Assumptions...)
	}
	kindsOf := map[string]int{}
	for assumption := range distinct {
		kindsOf[assumption.Schema.Origin]++
	}
	var words []string
	for assumption := range distinct {
		switch origin := assumption.Schema.Origin; {
		case origin != "" && kindsOf[origin] > 1:
			words = append(words, count(kindsOf[origin], "kind")+" have the schemas of "+origin)
		case assumption.Exists.Kind != "":
			words = append(words, assumption.Exists.String())
		default:
			words = append(words, assumption.String())
		}
	}
	return words
}

// unknowns gives the share that was judged, and for each cause of the rest its count, its commonest examples and its remedy.
func unknowns(report *check.Report) []string {
	if report.Summary.Unknown == 0 {
		return nil
	}
	var doubts []finding.Doubt
	examples := map[finding.Doubt][]string{}
	for _, result := range report.Results {
		if result.Verdict != outcome.Unknown {
			continue
		}
		class := result.Doubt.About("")
		if examples[class] == nil {
			doubts = append(doubts, class)
		}
		examples[class] = append(examples[class], result.Doubt.Example)
	}
	slices.SortStableFunc(doubts, func(a, b finding.Doubt) int { return cmp.Compare(len(examples[b]), len(examples[a])) })

	all := len(report.Results)
	judged := all - report.Summary.Unknown
	lines := []string{fmt.Sprintf("%d%% got a verdict (%d of %d). Not checked:", 100*judged/all, judged, all)}
	for _, doubt := range doubts {
		n := len(examples[doubt])
		line := fmt.Sprintf("  %d %s", n, agree(n, doubt.Label))
		if names := commonest(examples[doubt]); names != "" {
			line += " (" + names + ")"
		}
		if doubt.Remedy != "" {
			line += ": " + doubt.Remedy
		}
		lines = append(lines, line)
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

// commonest lists the few names that occur most.
func commonest(names []string) string {
	const most = 4
	counts := map[string]int{}
	for _, name := range names {
		counts[name]++
	}
	delete(counts, "")
	ranked := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	return firstFew(ranked, most)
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
