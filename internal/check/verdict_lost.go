package check

import (
	"cmp"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/apply"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/rule"
)

var verdictLost = &rule.Rule{Needs: rule.Base, Run: findLostVerdicts, Rule: &finding.Rule{
	Name:     "verdict-lost",
	Severity: finding.Warning,
	Summary:  "Something had a verdict in the base, and is unknown now.",
	Help:     "It needs --base. An unknown fails nothing by default, so a change could otherwise take objects out of the check unnoticed.",
	Remedy:   "Give what the unknown lacks, most often by running `kubeverdict pull` and committing the lock.",
}}

func findLostVerdicts(pass *rule.Pass) {
	for _, batch := range pass.Batches {
		if batch.Holes != nil {
			continue
		}
		for _, o := range batch.Objects {
			if twin := pass.Base.Twin[o]; twin != nil && hasVerdict(twin) && o.Result.Verdict == outcome.Unknown && !o.Manifest.Implied {
				pass.Report(o, nil, "", o.Result.About()+" had a verdict in the base, and is unknown now")
			}
		}
		at := slices.IndexFunc(pass.Base.Batches, func(earlier apply.Batch) bool { return earlier.Key == batch.Key })
		if at < 0 || !slices.ContainsFunc(pass.Base.Batches[at].Objects, hasVerdict) {
			continue
		}
		if before, now := unbuilt(pass.Base.Batches[at]), unbuilt(batch); len(now) > len(before) {
			last := now[len(now)-1]
			pass.Add(last.Place, batch.Declarer, cmp.Or(batch.Source, last.File)+" had verdicts in the base, and some of it is unknown now")
		}
	}
}

func hasVerdict(o *outcome.Object) bool {
	return o.Result.Verdict != outcome.Unknown && !o.Manifest.Implied
}

// unbuilt returns why parts of a deployment are unknown.
func unbuilt(batch apply.Batch) []finding.Finding {
	return slices.DeleteFunc(batch.Faults(), func(fault finding.Finding) bool { return !fault.IsUnknown() })
}
