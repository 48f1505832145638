package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/audit"
	"github.com/kubeverdict/kubeverdict/internal/check"
	"github.com/kubeverdict/kubeverdict/internal/finding"
)

func listAudit(findings []finding.Finding) []listed {
	list := make([]listed, len(findings))
	for i, f := range findings {
		f.File = cmp.Or(f.File, "cluster")
		if f.Witness != "" {
			f.Hint = strings.TrimSpace(f.Hint + "\nwitness: " + f.Witness)
		}
		list[i] = listed{Entry: check.Entry{Finding: f}, about: f.Rule}
	}
	return list
}

// foldAudit makes one finding of all those of administrators, and one of the indirect routes of the same identities.
func foldAudit(findings []finding.Finding) (folded []finding.Finding) {
	var groups [][]finding.Finding
	for _, f := range findings {
		i := slices.IndexFunc(groups, func(group []finding.Finding) bool {
			first := &group[0]
			return f.Administrators && first.Administrators || f.Indirect && first.Indirect && slices.Equal(f.By, first.By)
		})
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], f)
	}
	for _, group := range groups {
		var names, labels []string
		for _, f := range group {
			names, labels = append(names, f.By...), append(labels, f.Label)
		}
		first := group[0]
		switch {
		case first.Administrators:
			first.Message = fmt.Sprintf("RBAC lets %s do anything, and so forge %s", distinctNames(names), distinctNames(labels))
			first.Hint = "if that is meant, name them with --trust"
		case len(group) > 1:
			first.Message += "\nthey can also forge " + distinctNames(labels[1:])
		}
		folded = append(folded, first)
	}
	return folded
}

func distinctNames(names []string) string {
	const most = 8
	return strings.Join(cutAccess(slices.Compact(slices.Sorted(slices.Values(names))), most, "and %d more"), ", ")
}

// WriteAudit writes each finding, and then the totals.
func (t Text) WriteAudit(w io.Writer, report *audit.Report) error {
	out, shown := textWriter{Writer: bufio.NewWriter(w), colour: t.Colour}, foldAudit(report.Findings)
	for _, f := range listAudit(shown) {
		out.header(f.Finding, f.about)
		out.detail(f.Finding)
		out.WriteString("\n")
	}
	writeLines(out, "", auditSummary(report, shown))
	if limits := auditLimits(report); limits != "" {
		writeLines(out, "", limits)
	}
	return out.Flush()
}

func auditSummary(report *audit.Report, shown []finding.Finding) string {
	counts := map[finding.Severity]int{}
	for _, f := range shown {
		counts[f.Severity]++
	}
	text := fmt.Sprintf("%s audited: %s, %s, %s", count(report.Objects, "object"),
		count(counts[finding.Error], "error"), count(counts[finding.Warning], "warning"), count(counts[finding.Note], "note"))
	text += after(", in ", distinctNames(report.Clusters))
	if len(report.Suppressed) > 0 {
		text += ", " + count(len(report.Suppressed), "finding") + " suppressed"
	}
	return text + after("; left out as a label's owner: ", distinctNames(report.Owners))
}

// auditLimits says what a clean report does not cover; "" if no forgery was asked for.
func auditLimits(report *audit.Report) string {
	switch {
	case len(report.NotTried) == 0:
		return ""
	case len(report.TrustedLabels) == 0:
		return "nothing in the input trusts a label, so no forgery was tried; name one with --label"
	}
	return "not tried: " + strings.Join(report.NotTried, "; ")
}

// AuditSARIF writes a log for code scanning.
func AuditSARIF(w io.Writer, report *audit.Report) error {
	return writeSARIF(w, audit.Rules, listAudit(report.Findings))
}

// AuditRules writes the rules' texts as Markdown, which is also their page of the manual.
func AuditRules(w io.Writer, rules []*finding.Rule) error {
	out := bufio.NewWriter(w)
	out.WriteString("# Audit rules\n")
	for _, rule := range rules {
		sentencePerLine := strings.ReplaceAll(rule.Help, ". ", ".\n")
		fmt.Fprintf(out, "\n## %s\n\n%s\n\n%s\n\n```yaml\n%s```\n\nRemedy: %s\n", rule.Name, rule.Summary, sentencePerLine, rule.Example, rule.Remedy)
	}
	return out.Flush()
}
