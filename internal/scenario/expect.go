package scenario

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/testfile"
)

// compare returns each way in which an answer is not the expected one.
func compare(e testfile.Expect, answer Answer) []string {
	if answer.Unknown != "" {
		return []string{"the answer is unknown: " + answer.Unknown}
	}
	switch allowed := wantsAllowed(e); {
	case allowed && !answer.Allowed:
		return []string{fmt.Sprintf("want allowed, got %d: %s", answer.Code, answer.Message)}
	case !allowed && answer.Allowed:
		return []string{fmt.Sprintf("want denied, got %d: allowed", answer.Code)}
	}

	var failures []string
	differs := func(field string, want, got any) {
		failures = append(failures, difference(field, want, got))
	}
	if e.Code != nil && *e.Code != answer.Code {
		differs("code", *e.Code, answer.Code)
	}
	if e.Reason != nil && *e.Reason != answer.Reason {
		differs("reason", *e.Reason, answer.Reason)
	}
	if e.DeniedBy != "" && !slices.Contains(answer.DeniedBy, e.DeniedBy) {
		failures = append(failures, fmt.Sprintf("want denied by %s, got denied by %s: %s", e.DeniedBy, strings.Join(answer.DeniedBy, ", "), answer.Message))
	}
	if e.Message != nil && *e.Message != answer.Message {
		differs("message", *e.Message, answer.Message)
	}
	if !strings.Contains(answer.Message, e.MessageContains) {
		differs("messageContains", e.MessageContains, answer.Message)
	}
	if e.Warnings != nil && !slices.Equal(slices.Sorted(slices.Values(*e.Warnings)), answer.Warnings) {
		differs("warnings", *e.Warnings, answer.Warnings)
	}
	if e.Object != nil {
		var want any
		_ = utiljson.Unmarshal(e.Object, &want) // it was decoded once already, with its file
		sortManagedFields(want)
		failures = append(failures, mismatches(objpath.Of("object"), want, answer.Object)...)
	}
	return failures
}

// compareAnnotations returns each expected audit annotation that a request did not leave.
func compareAnnotations(want map[string]*string, got map[string]string) (failures []string) {
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if actual := annotation(got, key); !ptr.Equal(want[key], actual) {
			failures = append(failures, difference("auditAnnotations["+key+"]", want[key], actual))
		}
	}
	return failures
}

func annotation(annotations map[string]string, key string) *string {
	if value, ok := annotations[key]; ok {
		return &value
	}
	return nil
}

func wantsAllowed(e testfile.Expect) bool {
	switch {
	case e.Allowed != nil:
		return *e.Allowed
	case e.Code != nil:
		return *e.Code < http.StatusMultipleChoices
	}
	return (e.Reason == nil || *e.Reason == "") && (e.Message == nil || *e.Message == "") && e.MessageContains == "" && e.DeniedBy == ""
}

// mismatches compares maps as subsets and lists item by item. A null asks for a field to be absent.
func mismatches(path objpath.Path, want, got any) []string {
	var found []string
	switch want := want.(type) {
	case map[string]any:
		absent := got == nil && len(want) > 0 // then so is each of its fields
		got, ok := got.(map[string]any)
		if !ok && !absent {
			break
		}
		for _, key := range slices.Sorted(maps.Keys(want)) {
			found = append(found, mismatches(path.Key(key), want[key], got[key])...)
		}
		return found
	case []any:
		got, ok := got.([]any)
		if !ok || len(got) != len(want) {
			break
		}
		for i := range want {
			found = append(found, mismatches(path.Index(i), want[i], got[i])...)
		}
		return found
	}
	if objpath.Show(want) == objpath.Show(got) {
		return nil
	}
	return []string{difference(path.String(), want, got)}
}

func difference(field string, want, got any) string {
	wanted, actual := objpath.Show(want), objpath.Show(got)
	if len(wanted)+len(actual) > 60 {
		return fmt.Sprintf("%s:\n  want %s\n  got  %s", field, wanted, actual)
	}
	return fmt.Sprintf("%s: want %s, got %s", field, wanted, actual)
}
