package check

import (
	"cmp"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Report is the outcome of a check. Its JSON form is part of the interface.
type Report struct {
	input.Header `json:",inline"`
	// Results has one entry for each object of the input, in file order.
	Results []outcome.Result `json:"results"`
	Effects []outcome.Effect `json:"effects"`
	// Findings holds what follows from the objects, and is no verdict on one of them.
	Findings []finding.Finding `json:"findings"`
	Skipped  []input.Skipped   `json:"skipped"`
	// Suppressed holds the entries that a waiver or the baseline accepts. They stay in Results and Findings.
	Suppressed []Entry `json:"suppressed,omitempty"`
	Summary    Summary `json:"summary"`

	// Entries lists all that needs attention: causes of denials, unknown verdicts, the server's warnings, and findings.
	Entries []Entry `json:"-"`
	// Stored holds the allowed objects as the server would store them, if Options.KeepStored is set.
	Stored []server.Object `json:"-"`
}

// Entry is a finding, and where it belongs in a report.
type Entry struct {
	finding.Finding
	// Result is the index in Report.Results of the object that it is about, or -1.
	Result int `json:"result"`
	// Source is that of the result.
	Source string `json:"-"`
}

// Summary counts results by verdict, and skipped files.
type Summary struct {
	Allowed int `json:"allowed"`
	Denied  int `json:"denied"`
	Unknown int `json:"unknown"`
	Skipped int `json:"skipped"`
}

func newReport(skipped []input.Skipped) *Report {
	return &Report{
		Header:  input.Header{APIVersion: input.OwnVersion, Kind: "CheckReport"},
		Results: []outcome.Result{}, Effects: []outcome.Effect{}, Findings: []finding.Finding{},
		Skipped: append([]input.Skipped{}, skipped...), Summary: Summary{Skipped: len(skipped)},
	}
}

// Suppress moves to Suppressed each entry for which why gives a reason.
func (r *Report) Suppress(why func(finding.Finding) string) {
	var standing []Entry
	for _, entry := range r.Entries {
		entry.SuppressedBy = why(entry.Finding)
		if entry.SuppressedBy != "" {
			r.Suppressed = append(r.Suppressed, entry)
		} else {
			standing = append(standing, entry)
		}
	}
	r.Entries = standing
}

// Standing returns the findings of the entries that are not suppressed.
func (r *Report) Standing() []finding.Finding {
	findings := make([]finding.Finding, len(r.Entries))
	for i, entry := range r.Entries {
		findings[i] = entry.Finding
	}
	return findings
}

// Fails reports whether an entry that is not suppressed has the given severity or a higher one.
func (r *Report) Fails(least finding.Severity) bool {
	return slices.ContainsFunc(r.Entries, func(entry Entry) bool { return entry.Severity.Compare(least) >= 0 })
}

// adder fills a report.
type adder struct {
	report *Report
	// severities overrides those of rules.
	severities map[string]finding.Severity
}

func (a adder) object(o *outcome.Object) {
	r, result := a.report, o.Result
	if o.Manifest.Implied && result.Verdict != outcome.Denied && len(o.Findings) == 0 {
		return
	}
	entry := func(f finding.Finding) Entry {
		f.Subject = result.Subject
		return Entry{Finding: f, Result: len(r.Results), Source: result.Source}
	}
	switch result.Verdict {
	case outcome.Allowed:
		r.Summary.Allowed++
	case outcome.Denied:
		r.Summary.Denied++
		for _, cause := range result.Causes {
			r.Entries = append(r.Entries, entry(cause))
		}
	case outcome.Unknown:
		r.Summary.Unknown++
		r.Entries = append(r.Entries, entry(*result.Doubt.At(result.Start(), result.Message)))
	}
	for _, f := range serverWarnings(&result) {
		a.list(entry(f))
	}
	slices.SortStableFunc(o.Findings, func(a, b finding.Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	for _, f := range o.Findings {
		a.finding(entry(f))
	}
	r.Results, r.Effects = append(r.Results, result), append(r.Effects, o.Effects...)
}

// findings adds some that are about no result.
func (a adder) findings(findings ...finding.Finding) {
	for _, f := range findings {
		a.finding(Entry{Finding: f, Result: -1})
	}
}

func (a adder) finding(entry Entry) {
	if listed, ok := a.list(entry); ok {
		a.report.Findings = append(a.report.Findings, listed.Finding)
	}
}

// list adds an entry with the severity that the configuration gives its rule, unless that is off.
func (a adder) list(entry Entry) (Entry, bool) {
	entry.Severity = cmp.Or(a.severities[entry.Rule], entry.Severity)
	if entry.Severity == finding.Off {
		return entry, false
	}
	a.report.Entries = append(a.report.Entries, entry)
	return entry, true
}
