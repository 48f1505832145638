package report

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/scenario"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// TestText writes each failed or explained step, a line for each test, the coverage, and the totals.
type TestText struct {
	// Conditions adds a line for each validation and match condition.
	Conditions bool
}

// Write writes the report.
func (t TestText) Write(w io.Writer, report *scenario.Report) error {
	out := bufio.NewWriter(w)
	for _, test := range report.Tests {
		status := "ok  "
		for _, step := range test.Steps {
			place := fmt.Sprintf("%s:%d", logLine(test.File), step.Line)
			if !step.Passed {
				status = "FAIL"
				fmt.Fprintf(out, "%s: failed: %s\n", place, oneLine(step.Name))
			} else if len(step.Explanation) > 0 {
				fmt.Fprintf(out, "%s: passed: %s\n", place, oneLine(step.Name))
			}
			for _, line := range failureLines(step) {
				fmt.Fprintf(out, "    %s\n", logLine(line))
			}
			writeSteps(out, step.Explanation)
			for _, webhook := range step.Result.NotEvaluated {
				fmt.Fprintf(out, "%s: not evaluated: %s\n", place, oneLine(webhook))
			}
		}
		fmt.Fprintf(out, "%s %s (%s)\n", status, oneLine(test.File), count(len(test.Steps), "step"))
	}
	for _, f := range report.Findings {
		fmt.Fprintf(out, "%s:%d: %s: %s\n    %s\n", logLine(f.File), f.Line, f.Severity, f.Rule, logLine(f.Statement()))
	}
	t.coverage(out, report.Coverage)
	fmt.Fprintf(out, "\n%d passed, %d failed\n", report.Summary.Passed, report.Summary.Failed)
	return out.Flush()
}

// failureLines says why a step failed, and then what else the server and the policies said.
func failureLines(step scenario.StepResult) (lines []string) {
	if step.Passed {
		return nil
	}
	lines = strings.Split(strings.Join(step.Failures, "\n"), "\n")
	for _, warning := range step.Result.Warnings {
		lines = append(lines, "the server warned: "+warning)
	}
	for _, note := range step.Policies {
		if note.File != "" {
			note.Message += fmt.Sprintf(" (%s:%d)", note.File, note.Line)
		}
		lines = append(lines, note.Message)
	}
	return lines
}

func (t TestText) coverage(out io.Writer, coverage scenario.Coverage) {
	if len(coverage.Policies) == 0 {
		return
	}
	fmt.Fprintln(out)
	for _, policy := range coverage.Policies {
		name := oneLine(policy.Kind + " " + policy.Name)
		switch {
		case !policy.Reached:
			fmt.Fprintf(out, "%s:%d: warning: no step reached %s\n", logLine(policy.File), policy.Line, name)
		case t.Conditions:
			fmt.Fprintf(out, "%s:%d: %s\n", logLine(policy.File), policy.Line, name)
			writeConditions(out, policy.Conditions)
		}
	}
	fmt.Fprintf(out, "coverage: %v%% (%d of %d outcomes seen)\n", coverage.Percent, coverage.Covered, coverage.Total)
}

func writeConditions(out io.Writer, conditions []scenario.ConditionCoverage) {
	const row = "  %5v  %-20s %5v %5v %5v  %s\n"
	if len(conditions) > 0 {
		fmt.Fprintf(out, strings.TrimSuffix(row, "  %s\n")+"\n", "line", "", "true", "false", "error")
	}
	for _, c := range conditions {
		var gap string
		switch {
		case c.True+c.False+c.Error == 0:
			gap = "never evaluated: "
		case c.False == 0:
			gap = "never false: "
		case c.True == 0:
			gap = "never true: "
		}
		fmt.Fprintf(out, row, c.Line, c.Field, c.True, c.False, c.Error, gap+oneLine(trace.Brief(strings.Join(strings.Fields(c.Expression), " "))))
	}
}

// TestJUnit writes a suite for each test and a case for each step. A policy that no step reached is a skipped case.
func TestJUnit(w io.Writer, report *scenario.Report) error {
	var suites junitSuites
	for _, test := range report.Tests {
		for _, step := range test.Steps {
			result := junitCase{Name: step.Name, Class: test.File}
			if !step.Passed {
				result.Failure = &junitMessage{Message: step.Failures[0], Text: fmt.Sprintf("%s:%d: %s", test.File, step.Line, strings.Join(failureLines(step), "\n"))}
			}
			var explanation strings.Builder
			writeSteps(&explanation, step.Explanation)
			result.Output = explanation.String()
			suites.add(test.File, result)
		}
	}
	for _, policy := range report.Coverage.Policies {
		if !policy.Reached {
			suites.add("coverage", junitCase{Name: policy.Kind + " " + policy.Name, Class: policy.File, Skipped: &junitMessage{Message: "no step reached it"}})
		}
	}
	return suites.write(w)
}
