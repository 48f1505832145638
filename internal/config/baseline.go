package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/finding"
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

func identify(baselineFile string, problem finding.Finding) known {
	file := problem.File
	if near, err := filepath.Rel(input.RealPath(filepath.Dir(baselineFile)), input.RealPath(file)); err == nil && file != input.Stdin {
		file = filepath.ToSlash(near)
	}
	return known{File: file, Object: problem.Subject.String(), Rule: problem.Rule, Message: lineNumber.ReplaceAllString(problem.Statement(), "line N")}
}

// WriteBaseline records a report's problems.
func WriteBaseline(path string, findings []finding.Finding) error {
	b := baseline{Header: input.Header{APIVersion: input.OwnVersion, Kind: "Baseline"}, Problems: []known{}}
	for _, problem := range findings {
		b.Problems = append(b.Problems, identify(path, problem))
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

// ReadBaseline returns the function that gives the reason to suppress a finding, or "". Each entry accepts one.
func ReadBaseline(path string) (func(finding.Finding) string, error) {
	var b baseline
	if _, err := input.ReadOwn(path, "Baseline", &b); err != nil {
		return nil, fmt.Errorf("%w\nwrite the baseline with --update-baseline", err)
	}
	remaining := map[known]int{}
	for _, problem := range b.Problems {
		remaining[problem]++
	}
	return func(problem finding.Finding) string {
		k := identify(path, problem)
		if remaining[k] == 0 {
			return ""
		}
		remaining[k]--
		return "in the baseline"
	}, nil
}
