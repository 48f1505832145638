package report

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/check"
)

// CheckText writes a report as a compiler would: the place, the source line, the server's words, what to do.
func CheckText(w io.Writer, report *check.Report) error {
	out := textWriter{bufio.NewWriter(w)}
	for i := range report.Results {
		out.result(&report.Results[i])
	}
	for _, finding := range report.Findings {
		out.header(finding.Place, string(finding.Severity), finding.Rule)
		out.detail(finding.Place, finding.Message)
		out.WriteString("\n")
	}
	out.WriteString(summary(report))
	return out.Flush()
}

type textWriter struct {
	*bufio.Writer
}

func (w textWriter) result(result *check.Result) {
	start := check.Place{File: result.File, Line: result.Line}
	for i, cause := range result.Causes {
		if i == 0 || cause.Place != result.Causes[i-1].Place {
			w.header(cause.Place, string(result.Verdict), result.Subject())
		} else {
			cause.Excerpt = ""
		}
		w.detail(cause.Place, describe(cause))
	}
	if len(result.Warnings) > 0 {
		w.header(start, "warning", result.Subject())
		for _, warning := range result.Warnings {
			w.detail(start, warning)
		}
	}
	if len(result.Causes)+len(result.Warnings) > 0 {
		w.WriteString("\n")
	}
}

// describe is a cause in words, with its hint on a second line.
func describe(cause check.Cause) string {
	text := cause.Message
	if cause.Field != "" {
		text = cause.Field + ": " + text
	}
	if cause.Hint != "" {
		text += "\n" + cause.Hint
	}
	return text
}

func (w textWriter) header(place check.Place, label, subject string) {
	fmt.Fprintf(w, "%s: %s: %s\n", oneLine(location(place)), label, oneLine(subject))
}

func location(place check.Place) string {
	switch {
	case place.Line == 0:
		return place.File
	case place.Column == 0:
		return fmt.Sprintf("%s:%d", place.File, place.Line)
	}
	return fmt.Sprintf("%s:%d:%d", place.File, place.Line, place.Column)
}

const (
	gutter = "      | "
	// maxExcerpt and maxMessage keep a minified file, or a value that the server quotes whole, from flooding the screen.
	maxExcerpt = 120
	maxMessage = 2000
)

func (w textWriter) detail(place check.Place, message string) {
	if runes := []rune(message); len(runes) > maxMessage {
		message = string(runes[:maxMessage/2]) + " … " + string(runes[len(runes)-maxMessage/2:])
	}
	if place.Excerpt == "" {
		fmt.Fprintf(w, "%s%s\n", gutter, indent(message, gutter))
		return
	}
	line := []rune(strings.ReplaceAll(place.Excerpt, "\t", " "))
	column := min(max(place.Column-1, 0), len(line))
	if start := column - maxExcerpt/4; start > maxExcerpt/4 {
		line, column = append([]rune("…"), line[start:]...), column-start+1
	}
	if len(line) > maxExcerpt {
		line = append(line[:maxExcerpt], '…')
	}
	margin := gutter + strings.Repeat(" ", column)
	fmt.Fprintf(w, "%5d | %s\n%s^ %s\n", place.Line, oneLine(string(line)), margin, indent(message, margin+"  "))
}

// summary gives the totals, and then what they rest on.
func summary(report *check.Report) string {
	var unknown, noCRD, assumed, webhooks []string
	warnings := 0
	for _, result := range report.Results {
		if kind, ok := strings.CutPrefix(result.Message, "no CRD for "); ok && result.Verdict == check.Unknown && kind == result.Kind {
			noCRD = append(noCRD, kind)
		} else if result.Verdict == check.Unknown {
			unknown = append(unknown, fmt.Sprintf("%s: unknown: %s: %s", location(check.Place{File: result.File, Line: result.Line}), result.Subject(), result.Message))
		}
		for _, assumption := range result.Assumptions {
			assumed = append(assumed, strings.TrimSuffix(assumption, " exists"))
		}
		webhooks = append(webhooks, result.NotEvaluated...)
		warnings += len(result.Warnings)
	}
	failures := 0
	for _, finding := range report.Findings {
		if finding.Severity == check.Error {
			failures++
		} else {
			warnings++
		}
	}

	var text strings.Builder
	for _, line := range unknown {
		text.WriteString(oneLine(line) + "\n")
	}
	if len(unknown) > 0 {
		text.WriteString("\n")
	}
	totals := report.Summary
	fmt.Fprintf(&text, "%d allowed, %d denied", totals.Allowed, totals.Denied)
	if totals.Unknown > 0 {
		fmt.Fprintf(&text, ", %d unknown", totals.Unknown)
	}
	if len(noCRD) > 0 {
		fmt.Fprintf(&text, " (no CRD for %s)", some(noCRD))
	}
	if failures > 0 {
		text.WriteString(", " + count(failures, "error"))
	}
	if warnings > 0 {
		text.WriteString(", " + count(warnings, "warning"))
	}
	if totals.Skipped > 0 {
		text.WriteString(", " + count(totals.Skipped, "file") + " skipped")
	}
	if len(assumed) > 0 {
		text.WriteString("; assumed: " + some(assumed))
	}
	if len(webhooks) > 0 {
		text.WriteString("; not evaluated: " + some(webhooks))
	}
	return text.String() + "\n"
}

// some lists the first few distinct names. The JSON report has them all.
func some(names []string) string {
	const most = 8
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > most {
		return oneLine(fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1))
	}
	return oneLine(strings.Join(names, ", "))
}
