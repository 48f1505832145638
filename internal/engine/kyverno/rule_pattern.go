package kyverno

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	"github.com/kyverno/kyverno/pkg/engine/anchor"
	"github.com/kyverno/kyverno/pkg/engine/validate"

	"github.com/kubeverdict/kubeverdict/internal/engine/kyverno/expr"
	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// matchPattern returns nil if a value fits. Kyverno's code expands the wildcards of the pattern in place, and has no other type of error.
func matchPattern(value map[string]any, pattern any) *validate.PatternError {
	mismatch, _ := errors.AsType[*validate.PatternError](validate.MatchPattern(logr.Discard(), value, pattern))
	return mismatch
}

// validatePatterns places a failure within the subject.
func (run *ruleRun) validatePatterns(scope expr.Scope, check Check, subject map[string]any) ruleResult {
	written, validateBy := check.AnyPattern, run.validateAnyPattern
	if check.Pattern != nil {
		written, validateBy = check.Pattern, run.validatePattern
	}
	pattern, err := scope.Substitute(written)
	switch {
	case err != nil:
		return resultOfError("variable substitution failed", err)
	case subject == nil:
		return ruleResult{}
	}
	result := validateBy(scope, pattern, subject)
	if result.status >= failed {
		addPatternWords(run.words, pattern)
	}
	return result
}

// patternMessage ends with what became of the pattern.
func (run *ruleRun) patternMessage(scope expr.Scope, outcome, cause string) string {
	if run.rule.Validate.Message == "" {
		return "validation error: " + outcome
	}
	message, err := run.message(scope, run.rule.Validate.Message)
	if err != nil {
		return fmt.Sprintf("validation error: variables substitution error in rule %s execution error: %s", run.rule.Name, cause)
	}
	return "validation error: " + strings.TrimSuffix(message, ".") + ". " + outcome
}

func (run *ruleRun) validatePattern(scope expr.Scope, pattern any, subject map[string]any) ruleResult {
	mismatch := matchPattern(subject, pattern)
	if mismatch == nil {
		return ruleResult{status: passed}
	}
	switch cause := mismatch.Error(); {
	case mismatch.Skip:
		return ruleResult{message: cause}
	case mismatch.Path == "":
		return ruleResult{status: inError, message: run.patternMessage(scope, fmt.Sprintf("rule %s execution error: %s", run.rule.Name, cause), cause)}
	default:
		return ruleResult{
			status: failed, message: run.patternMessage(scope, fmt.Sprintf("rule %s failed at path %s", run.rule.Name, mismatch.Path), cause),
			field: placeOf(subject, mismatch.Path), details: []string{cause},
		}
	}
}

func (run *ruleRun) validateAnyPattern(scope expr.Scope, patterns any, subject map[string]any) ruleResult {
	list, isList := patterns.([]any)
	if !isList {
		return ruleResult{status: inError, message: "failed to deserialize anyPattern, expected type array"}
	}
	var failures, skips []string
	var first objpath.Path
	for i, pattern := range list {
		switch mismatch := matchPattern(subject, pattern); {
		case mismatch == nil:
			return ruleResult{status: passed}
		case mismatch.Skip:
			skips = append(skips, fmt.Sprintf("rule %s[%d] skipped: %s", run.rule.Name, i, mismatch.Error()))
		case mismatch.Path == "":
			failures = append(failures, fmt.Sprintf("rule %s[%d] failed: %s", run.rule.Name, i, mismatch.Error()))
		default:
			if first == nil {
				first = placeOf(subject, mismatch.Path)
			}
			failures = append(failures, fmt.Sprintf("rule %s[%d] failed at path %s", run.rule.Name, i, mismatch.Path))
		}
	}
	if len(failures) == 0 {
		return ruleResult{message: strings.Join(skips, " ")}
	}
	outcome := strings.Join(failures, " ")
	return ruleResult{status: failed, message: run.patternMessage(scope, outcome, outcome), field: first}
}

// placeOf follows a path such as /spec/containers/0/image/ as far as the object has it. A key may contain slashes.
func placeOf(value any, written string) objpath.Path {
	var path objpath.Path
	for rest := strings.TrimPrefix(written, "/"); rest != ""; {
		step, found := objpath.Step{}, false
		switch node := value.(type) {
		case []any:
			digits, after, _ := strings.Cut(rest, "/")
			if index, err := strconv.Atoi(digits); err == nil && index >= 0 && index < len(node) {
				step, found, value, rest = objpath.Step{Index: index, IsIndex: true}, true, node[index], after
			}
		case map[string]any:
			for key := range node {
				if strings.HasPrefix(rest, key+"/") && len(key) >= len(step.Key) {
					step, found = objpath.Step{Key: key}, true
				}
			}
			if found {
				value, rest = node[step.Key], rest[len(step.Key)+1:]
			}
		}
		if !found {
			break
		}
		path = append(path, step)
	}
	return path
}

// addPatternWords adds a pattern's keys and strings without their anchors: image, for =(image).
func addPatternWords(words review.Vocabulary, pattern any) {
	objpath.AnyText(pattern, func(word string) bool {
		if anchored := anchor.Parse(word); anchored != nil {
			word = anchored.Key()
		}
		words[word] = true
		return false
	})
}
