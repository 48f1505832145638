package scenario

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/testfile"
)

// Update writes the answer of each step that failed, or expected nothing, into
// its file as the expectation. It changes no other text, replaces each file whole or not at all, and returns the files that it wrote.
func (r *Report) Update() (written []string, err error) {
	edits, within := map[string][]input.Edit{}, map[string]*confine.Files{}
	for _, test := range r.Tests {
		for _, result := range test.Steps {
			step := result.step
			if result.Result.Unknown != "" || result.Passed && step.expects {
				continue
			}
			if edits[test.File] == nil {
				written, within[test.File] = append(written, test.File), test.test.files
			}
			edits[test.File] = append(edits[test.File], input.Edit{Document: test.test.document, Map: step.path, Key: "expect", Value: renew(step.Expect, result)})
		}
	}
	// Work out every file before writing any.
	texts := map[string][]byte{}
	for _, file := range written {
		if file == input.Stdin {
			return nil, errors.New("--update cannot rewrite standard input")
		}
		data, err := within[file].ReadFile(file)
		if err == nil {
			texts[file], err = input.Apply(data, edits[file])
		}
		if err != nil {
			return nil, fmt.Errorf("updating %s: %w", file, err)
		}
	}
	for _, file := range written {
		if err := within[file].Replace(file, texts[file]); err != nil {
			return nil, err
		}
	}
	return written, nil
}

// renew returns an expectation that a step's answer meets, and that asks about no less than the old one.
func renew(e testfile.Expect, result StepResult) testfile.Expect {
	answer := result.Result
	renewed := testfile.Expect{Allowed: &answer.Allowed, Code: &answer.Code, AuditAnnotations: map[string]*string{}}
	for key := range e.AuditAnnotations {
		renewed.AuditAnnotations[key] = annotation(result.AuditAnnotations, key)
	}
	if len(answer.Warnings) > 0 || e.Warnings != nil {
		renewed.Warnings = &answer.Warnings
	}
	if e.Object != nil && answer.Allowed {
		var shape any
		_ = utiljson.Unmarshal(e.Object, &shape)                        // it was decoded once already, with its file
		renewed.Object, _ = json.Marshal(inShape(shape, answer.Object)) // it came from JSON
	}
	if answer.Allowed {
		return renewed
	}
	if e.Reason != nil {
		renewed.Reason = &answer.Reason
	}
	renewed.DeniedBy = e.DeniedBy
	if !slices.Contains(answer.DeniedBy, e.DeniedBy) {
		renewed.DeniedBy = answer.DeniedBy[len(answer.DeniedBy)-1]
	}
	if e.MessageContains != "" && strings.Contains(answer.Message, e.MessageContains) {
		renewed.MessageContains = e.MessageContains
	} else {
		renewed.Message = &answer.Message
	}
	return renewed
}

// inShape returns the parts of a value that a shape names.
func inShape(shape, value any) any {
	switch shape := shape.(type) {
	case map[string]any:
		if fields, ok := value.(map[string]any); ok {
			for key := range shape {
				shape[key] = inShape(shape[key], fields[key])
			}
			return shape
		}
	case []any:
		if items, ok := value.([]any); ok && len(items) == len(shape) {
			for i := range shape {
				shape[i] = inShape(shape[i], items[i])
			}
			return shape
		}
	}
	return value
}
