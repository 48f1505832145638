package kyverno

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	"github.com/kyverno/kyverno/pkg/engine/anchor"
	"github.com/kyverno/kyverno/pkg/engine/validate"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// matchPattern returns nil if an object fits. Kyverno's code expands the wildcards of a pattern in place, so it gets a copy.
func matchPattern(object server.Object, pattern any) *validate.PatternError {
	err := validate.MatchPattern(logr.Discard(), object.Object, runtime.DeepCopyJSONValue(pattern))
	if err == nil {
		return nil
	}
	if mismatch, ok := errors.AsType[*validate.PatternError](err); ok {
		return mismatch
	}
	return &validate.PatternError{Err: err}
}

func (r *rule) validatePatterns(object server.Object) ruleResult {
	result := r.validateAnyPattern
	if r.Validate.Pattern != nil {
		result = r.validatePattern
	}
	found := result(object)
	if found.status >= failed {
		found.words = patternVocabulary([]any{r.Validate.Pattern, r.Validate.AnyPattern})
	}
	return found
}

// opening is how Kyverno starts the message of a pattern that fails.
func (r *rule) opening() string {
	if r.Validate.Message == "" {
		return "validation error: "
	}
	return "validation error: " + strings.TrimSuffix(r.Validate.Message, ".") + ". "
}

func (r *rule) validatePattern(object server.Object) ruleResult {
	switch mismatch := matchPattern(object, r.Validate.Pattern); {
	case mismatch == nil:
		return ruleResult{status: passed}
	case mismatch.Skip:
		return ruleResult{message: mismatch.Error()}
	case mismatch.Path == "":
		return ruleResult{status: inError, message: fmt.Sprintf("%srule %s execution error: %v", r.opening(), r.Name, mismatch)}
	default:
		return ruleResult{
			status: failed, message: fmt.Sprintf("%srule %s failed at path %s", r.opening(), r.Name, mismatch.Path),
			field: placeOf(object.Object, mismatch.Path), details: []string{mismatch.Error()},
		}
	}
}

func (r *rule) validateAnyPattern(object server.Object) ruleResult {
	var failures, skips []string
	var first objpath.Path
	for i, pattern := range r.Validate.AnyPattern {
		switch mismatch := matchPattern(object, pattern); {
		case mismatch == nil:
			return ruleResult{status: passed}
		case mismatch.Skip:
			skips = append(skips, fmt.Sprintf("rule %s[%d] skipped: %v", r.Name, i, mismatch))
		case mismatch.Path == "":
			failures = append(failures, fmt.Sprintf("rule %s[%d] failed: %v", r.Name, i, mismatch))
		default:
			if first == nil {
				first = placeOf(object.Object, mismatch.Path)
			}
			failures = append(failures, fmt.Sprintf("rule %s[%d] failed at path %s", r.Name, i, mismatch.Path))
		}
	}
	if len(failures) == 0 {
		return ruleResult{message: strings.Join(skips, " ")}
	}
	return ruleResult{status: failed, message: r.opening() + strings.Join(failures, " "), field: first}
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

// patternVocabulary has a pattern's keys without their anchors: image, for =(image).
func patternVocabulary(pattern any) review.Vocabulary {
	written, words := review.Vocabulary{}, review.Vocabulary{}
	written.AddJSON(pattern)
	for word := range written {
		if anchored := anchor.Parse(word); anchored != nil {
			word = anchored.Key()
		}
		words[word] = true
	}
	return words
}
