package audit

import (
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/audit/forgery"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Report is the outcome of an audit. Its JSON form is part of the interface.
type Report struct {
	input.Header `json:",inline"`
	// Findings has the gravest first, and then goes by file and line.
	Findings []Finding `json:"findings"`
	// Suppressed holds those that a waiver accepts.
	Suppressed []Finding `json:"suppressed,omitempty"`
	// Owners holds the controllers that were not reported for writing their own labels.
	Owners []string `json:"owners,omitempty"`
	// Objects counts those of the input that were audited.
	Objects int `json:"objects"`
}

// Finding is as in a check's report. The further fields are those of a forgeable label.
type Finding struct {
	finding.Finding

	// Object is the one that the finding points at.
	Object  server.Target `json:"-"`
	forgery *forgery.Forgery
}

// Suppress moves to Suppressed each finding for which why gives a reason.
func (r *Report) Suppress(why func(Finding) string) {
	r.Findings = slices.DeleteFunc(r.Findings, func(f Finding) bool {
		if f.SuppressedBy = why(f); f.SuppressedBy != "" {
			r.Suppressed = append(r.Suppressed, f)
		}
		return f.SuppressedBy != ""
	})
}

// Fails reports whether a finding has the given severity or a higher one. Information fails nothing.
func (r *Report) Fails(least finding.Severity) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool {
		return f.Severity.Compare(least) >= 0 && (f.Severity != finding.Note || f.Label == "")
	})
}
