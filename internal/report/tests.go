package report

import (
	"bufio"
	"fmt"
	"io"

	"github.com/kubeverdict/kubeverdict/internal/scenario"
)

// TestText writes each failed step, a line for each test, and the totals.
func TestText(w io.Writer, report *scenario.Report) error {
	out := bufio.NewWriter(w)
	for _, test := range report.Tests {
		status := "ok  "
		for _, step := range test.Steps {
			if !step.Passed {
				status = "FAIL"
				fmt.Fprintf(out, "%s:%d: failed: %s\n", oneLine(test.File), step.Line, oneLine(step.Name))
			}
			for _, failure := range step.Failures {
				fmt.Fprintf(out, "    %s\n", indent(failure, "    "))
			}
			for _, webhook := range step.Result.NotEvaluated {
				fmt.Fprintf(out, "%s:%d: not evaluated: %s\n", oneLine(test.File), step.Line, oneLine(webhook))
			}
		}
		fmt.Fprintf(out, "%s %s (%s)\n", status, oneLine(test.File), count(len(test.Steps), "step"))
	}
	fmt.Fprintf(out, "\n%d passed, %d failed\n", report.Summary.Passed, report.Summary.Failed)
	return out.Flush()
}
