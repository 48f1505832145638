package report

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/check"
)

// Markdown writes a table for a pull-request comment or a job summary.
func Markdown(w io.Writer, report *check.Report) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "**kubeverdict**: %s\n", markdownText(summary(report)))
	for i, sentence := range effects(report) {
		if i == 0 {
			out.WriteString("\n")
		}
		fmt.Fprintf(out, "- %s\n", markdownText(sentence))
	}
	problems := worthListing(report)
	if len(problems) > 0 {
		out.WriteString("\n| | Where | What | Why |\n|---|---|---|---|\n")
	}
	for _, problem := range problems {
		fmt.Fprintf(out, "| %s | %s | %s | %s |\n",
			label(problem.Finding), markdownText(problem.Place.String()), markdownText(problem.about), markdownText(shorten(problem.Text())))
	}
	return out.Flush()
}

// markdownText writes as entities the characters that could start markup, a link, a mention or a cell.
func markdownText(text string) string {
	var safe strings.Builder
	for _, r := range strings.NewReplacer("://", ":\u200b//", "@", "@\u200b", "www.", "www\u200b.").Replace(Printable(text)) {
		switch {
		case r == '\n':
			safe.WriteString("<br>")
		case strings.ContainsRune("\\`*_[]<>&|~$#!", r):
			fmt.Fprintf(&safe, "&#%d;", r)
		default:
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
