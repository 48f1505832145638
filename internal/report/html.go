package report

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/audit"
	"github.com/kubeverdict/kubeverdict/internal/finding"
)

//go:embed audit.html
var auditPage string

// htmlList is the first few of some names, and the rest to unfold.
type htmlList struct{ First, Rest []string }

// AuditHTML writes one page that needs no other file, and runs no script.
func AuditHTML(w io.Writer, report *audit.Report) error {
	shown := foldAudit(report.Findings)
	forged := slices.DeleteFunc(slices.Clone(report.Findings), func(f finding.Finding) bool { return f.Label == "" })
	page := struct {
		Summary, Limits string
		Findings        []finding.Finding
		// Labels holds a picture for each: identities and their routes, the label, and what trusts it.
		Labels [][]finding.Finding
	}{auditSummary(report, shown), auditLimits(report), shown, groupBy(forged, func(f finding.Finding) [2]string { return [2]string{f.Label, f.On} })}
	parsed, err := template.New("page").Funcs(template.FuncMap{
		"location": finding.Place.String,
		"rule":     audit.RuleNamed,
		"fold": func(names []string) htmlList {
			shown := min(len(names), 4)
			return htmlList{names[:shown], names[shown:]}
		},
	}).Parse(strings.ReplaceAll(auditPage, "\r", "")) // A checkout on Windows may have added them.
	if err != nil {
		return err
	}
	var text strings.Builder
	if err := parsed.Execute(&text, page); err != nil {
		return err
	}
	_, err = io.WriteString(w, Printable(text.String())) // Its escapes hold no markup.
	return err
}
