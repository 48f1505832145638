package report

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/check"
	"github.com/kubeverdict/kubeverdict/internal/finding"
)

// Text writes a report as a compiler would: the place, the source line, the server's words, what to do.
type Text struct {
	Colour bool
}

// Write writes each problem, and then the totals.
func (t Text) Write(w io.Writer, report *check.Report) error {
	out := textWriter{Writer: bufio.NewWriter(w), colour: t.Colour}
	if lines := onTheChange(report); lines != nil {
		lines[0] = "The change " + verdictOf(report) + ": " + lines[0]
		writeLines(out, "", lines...)
		out.WriteString("\n")
	}
	for _, result := range report.Results {
		if len(result.Explanation) > 0 {
			fmt.Fprintf(out, "%s: %s: %s\n", oneLine(result.Start().String()), result.Verdict, oneLine(result.About()))
			writeSteps(out, result.Explanation)
			out.WriteString("\n")
		}
	}
	out.failsOnUnknown = report.FailOn == finding.Note
	problems := groupAlike(worthListing(report))
	for i, problem := range problems {
		sameObject := i > 0 && problem.Result >= 0 && problem.Result == problems[i-1].Result
		if i > 0 && !sameObject {
			out.WriteString("\n")
		}
		if sameObject && problem.Place == problems[i-1].Place && problem.Rule == problems[i-1].Rule {
			problem.Excerpt = ""
		} else {
			out.header(problem.Finding, problem.about)
		}
		out.detail(problem.Finding)
		out.others(problem)
	}
	if len(problems) > 0 {
		out.WriteString("\n")
	}
	if sentences := effects(report); len(sentences) > 0 {
		writeLines(out, "effect: ", sentences...)
		out.WriteString("\n")
	}
	writeChangesText(out, report.Changes)
	writeAccessText(out, accessEntries(report.Access))
	writeLines(out, "", summary(report)...)
	return out.Flush()
}

type textWriter struct {
	*bufio.Writer
	colour bool
	// failsOnUnknown is set if each unknown must be resolved, so that all their places matter.
	failsOnUnknown bool
}

var colours = map[finding.Severity]string{finding.Error: "31", finding.Warning: "33", finding.Note: "36"}

func (w textWriter) paint(severity finding.Severity, text string) string {
	if !w.colour {
		return text
	}
	return "\x1b[1;" + colours[severity] + "m" + text + "\x1b[0m"
}

func (w textWriter) header(problem finding.Finding, about string) {
	fmt.Fprintf(w, "%s: %s: %s\n", oneLine(problem.Location()), w.paint(problem.Severity, label(problem)), oneLine(about))
}

const (
	gutter = "      | "
	// maxExcerpt and maxMessage keep a minified file, or a value that the server quotes whole, from flooding the screen.
	maxExcerpt = 120
	maxMessage = 2000
)

func (w textWriter) detail(problem finding.Finding) {
	place, message := problem.Place, shorten(problem.Text())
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
	fmt.Fprintf(w, "%5d | %s\n%s%s %s\n", place.Line, oneLine(string(line)), margin, w.paint(problem.Severity, "^"), indent(message, margin+"  "))
}

// others names the further places of a fault: a few with their objects, and any more as tightly as they go.
func (w textWriter) others(group alike) {
	const few, width = 8, 100
	entries, same := group.others, "the same"
	if slices.ContainsFunc(entries, func(entry listed) bool { return entry.Text() != group.Text() }) {
		same = "the like"
	}
	if len(entries) <= few {
		for _, entry := range entries {
			fmt.Fprintf(w, "%s%s at %s: %s\n", gutter, same, oneLine(entry.Location()), oneLine(entry.about))
		}
		return
	}
	line := same + " at " + count(len(entries), "more place") + ":"
	if group.Severity == finding.Note && !w.failsOnUnknown { // One remedy resolves them all, so their places matter little.
		w.WriteString(gutter + line + " -o json lists them\n")
		return
	}
	for _, entry := range entries {
		place := oneLine(finding.Place{File: entry.File, Line: entry.Line}.String())
		if len(line)+len(place) > width {
			w.WriteString(gutter + line + "\n")
			line = " "
		}
		line += " " + place
	}
	w.WriteString(gutter + line + "\n")
}
