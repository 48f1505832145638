package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/check"
	"github.com/kubeverdict/kubeverdict/internal/input"
)

// baseline holds the problems that a repository is known to have.
type baseline struct {
	input.Header `json:",inline"`
	Problems     []known `json:"problems"`
}

// known identifies a problem without its line, so that edits elsewhere in the file do not make it new.
type known struct {
	// File is relative to the baseline.
	File    string `json:"file"`
	Object  string `json:"object,omitempty"`
	Rule    string `json:"rule"`
	Message string `json:"message"`
}

var lineNumber = regexp.MustCompile(`\bline \d+`)

func identify(baselineFile string, problem check.Problem, result *check.Result) known {
	file := problem.File
	if near, err := filepath.Rel(input.RealPath(filepath.Dir(baselineFile)), input.RealPath(file)); err == nil && file != input.Stdin {
		file = filepath.ToSlash(near)
	}
	problem.Hint = "" // our advice may improve
	k := known{File: file, Rule: problem.Rule, Message: lineNumber.ReplaceAllString(problem.Text(), "line N")}
	if result.Kind != "" {
		k.Object = result.Subject()
	}
	return k
}

// WriteBaseline records a report's problems.
func WriteBaseline(path string, report *check.Report) error {
	b := baseline{Header: input.Header{APIVersion: input.OwnVersion, Kind: "Baseline"}, Problems: []known{}}
	for _, problem := range report.Problems {
		b.Problems = append(b.Problems, identify(path, problem, &report.Results[problem.Result]))
	}
	slices.SortFunc(b.Problems, func(a, b known) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Message, b.Message))
	})
	text, err := yaml.Marshal(b)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o666)
}

// ApplyBaseline suppresses the problems that a baseline holds. Each entry accepts one.
func ApplyBaseline(path string, report *check.Report) error {
	var b baseline
	if _, err := input.ReadOwn(path, "Baseline", &b); err != nil {
		return fmt.Errorf("%w\nwrite the baseline with --update-baseline", err)
	}
	remaining := map[known]int{}
	for _, problem := range b.Problems {
		remaining[problem]++
	}
	report.Suppress(func(problem check.Problem, result *check.Result) string {
		k := identify(path, problem, result)
		if remaining[k] == 0 {
			return ""
		}
		remaining[k]--
		return "in the baseline"
	})
	return nil
}
