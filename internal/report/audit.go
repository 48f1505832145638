package report

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/audit"
	"github.com/kubeverdict/kubeverdict/internal/audit/forgery"
	"github.com/kubeverdict/kubeverdict/internal/check"
	"github.com/kubeverdict/kubeverdict/internal/finding"
)

func listAudit(findings []audit.Finding) []listed {
	list := make([]listed, len(findings))
	for i, f := range findings {
		list[i] = listed{Entry: check.Entry{Finding: f.Finding}, about: f.Rule}
		if f.File == "" {
			list[i].File = "cluster"
		}
		if f.Witness != "" {
			list[i].Hint = "witness: " + f.Witness
		}
	}
	return list
}

// WriteAudit writes each finding, and then the totals.
func (t Text) WriteAudit(w io.Writer, report *audit.Report) error {
	out := textWriter{bufio.NewWriter(w), t.Colour}
	for _, f := range listAudit(report.Findings) {
		out.header(f.Finding, f.about)
		out.detail(f.Finding)
		out.WriteString("\n")
	}
	out.WriteString(oneLine(auditSummary(report)) + "\n")
	return out.Flush()
}

func auditSummary(report *audit.Report) string {
	counts := map[finding.Severity]int{}
	for _, f := range report.Findings {
		counts[f.Severity]++
	}
	text := fmt.Sprintf("%s audited: %s, %s, %s", count(report.Objects, "object"),
		count(counts[finding.Error], "error"), count(counts[finding.Warning], "warning"), count(counts[finding.Note], "note"))
	if len(report.Suppressed) > 0 {
		text += ", " + count(len(report.Suppressed), "finding") + " suppressed"
	}
	if len(report.Owners) > 0 {
		text += "; left out as a label's owner: " + some(report.Owners)
	}
	return text
}

// AuditSARIF writes a log for code scanning.
func AuditSARIF(w io.Writer, report *audit.Report) error {
	var rules []sarifRule
	for _, rule := range audit.Rules {
		rules = append(rules, sarifRule{ID: rule.Name, Description: sarifText{rule.Summary}, Help: &sarifText{rule.Help + " " + rule.Remedy}})
	}
	return writeSARIF(w, rules, listAudit(report.Findings))
}

// AuditRules writes the rules' texts as Markdown, which is also their page of the manual.
func AuditRules(w io.Writer, rules []*audit.Rule) error {
	out := bufio.NewWriter(w)
	out.WriteString("# Audit rules\n")
	for _, rule := range rules {
		fmt.Fprintf(out, "\n## %s\n\n%s\n\n%s\n\n```yaml\n%s```\n\nRemedy: %s\n", rule.Name, rule.Summary, wrap(rule.Help), rule.Example, rule.Remedy)
	}
	return out.Flush()
}

// wrap puts each sentence on a line.
func wrap(text string) string {
	return strings.ReplaceAll(text, ". ", ".\n")
}

// FixSummary says what trying a fix showed, a line for each point.
func FixSummary(fix *forgery.Fix) []string {
	if len(fix.Objects) == 0 {
		return []string{"nothing trusts a label that can be reserved"}
	}
	lines := []string{fmt.Sprintf("tried in memory: these policies refuse %s, and let %s pass", count(fix.Closed, "forgery attempt"), count(fix.Passed, "ordinary write"))}
	for _, line := range slices.Concat(fix.Open, fix.Caveats) {
		lines = append(lines, "not closed: "+oneLine(shorten(line)))
	}
	return lines
}

// Fix writes manifests, with the summary as their opening comment.
func Fix(w io.Writer, fix *forgery.Fix) error {
	out := bufio.NewWriter(w)
	for _, line := range FixSummary(fix) {
		// To YAML these also end a line, and so a comment.
		out.WriteString("# " + strings.NewReplacer("\u2028", " ", "\u2029", " ").Replace(line) + "\n")
	}
	if err := writeObjects(out, fix.Objects); err != nil {
		return err
	}
	return out.Flush()
}
