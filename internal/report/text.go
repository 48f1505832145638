package report

import (
	"bufio"
	"fmt"
	"io"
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
	out := textWriter{bufio.NewWriter(w), t.Colour}
	for _, result := range report.Results {
		if len(result.Explanation) > 0 {
			fmt.Fprintf(out, "%s: %s: %s\n", oneLine(location(finding.Place{File: result.File, Line: result.Line})), result.Verdict, oneLine(result.About()))
			writeSteps(out, result.Explanation)
			out.WriteString("\n")
		}
	}
	problems := worthListing(report)
	for i, problem := range problems {
		sameObject := i > 0 && problem.Result == problems[i-1].Result
		if i > 0 && !sameObject {
			out.WriteString("\n")
		}
		if sameObject && problem.Place == problems[i-1].Place && problem.Rule == problems[i-1].Rule {
			problem.Excerpt = ""
		} else {
			out.header(problem.Finding, problem.about)
		}
		out.detail(problem.Finding)
	}
	if len(problems) > 0 {
		out.WriteString("\n")
	}
	if sentences := effects(report); len(sentences) > 0 {
		for _, sentence := range sentences {
			out.WriteString("effect: " + oneLine(sentence) + "\n")
		}
		out.WriteString("\n")
	}
	out.WriteString(oneLine(summary(report)) + "\n")
	return out.Flush()
}

type textWriter struct {
	*bufio.Writer
	colour bool
}

var colours = map[finding.Severity]string{finding.Error: "31", finding.Warning: "33", finding.Note: "36"}

func (w textWriter) paint(severity finding.Severity, text string) string {
	if !w.colour {
		return text
	}
	return "\x1b[1;" + colours[severity] + "m" + text + "\x1b[0m"
}

func (w textWriter) header(problem finding.Finding, about string) {
	fmt.Fprintf(w, "%s: %s: %s\n", oneLine(problem.Place.String()), w.paint(problem.Severity, label(problem)), oneLine(about))
}

func location(place finding.Place) string {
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

func shorten(message string) string {
	if runes := []rune(message); len(runes) > maxMessage {
		return string(runes[:maxMessage/2]) + " … " + string(runes[len(runes)-maxMessage/2:])
	}
	return message
}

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
