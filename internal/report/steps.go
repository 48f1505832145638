package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// writeSteps writes an explanation: a column of stages, and beside it what happened.
func writeSteps(w io.Writer, steps []trace.Step) {
	const margin = "                   "
	for i, step := range steps {
		stage := step.Stage
		if i > 0 && stage == steps[i-1].Stage {
			stage = ""
		}
		text := step.Message
		if step.By != "" {
			text = step.By + ": " + text
		}
		if step.File != "" {
			text += fmt.Sprintf(" (%s:%d)", step.File, step.Line)
		}
		fmt.Fprintf(w, "  %-14s %s\n", stage, logLine(text))
		for _, detail := range step.Details {
			fmt.Fprintf(w, "%s%s\n", margin, logLine(detail))
		}
	}
}

// logLine is oneLine for text that begins a line. A CI runner takes a line that begins with :: for a command, so that gets a backslash.
func logLine(text string) string {
	text = oneLine(text)
	if trimmed := strings.TrimSpace(text); strings.HasPrefix(trimmed, "::") {
		return `\` + trimmed
	}
	return text
}
