package stable

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Sorted returns a refusal with its faults in order. Validation walks Go maps,
// so even a real server lists them differently from one request to the next.
func Sorted(status *metav1.Status) *metav1.Status {
	sorted := status.DeepCopy()
	if sorted.Details != nil && len(sorted.Details.Causes) > 1 {
		causes := sorted.Details.Causes
		head, listed := strings.CutSuffix(sorted.Message, joined(causes))
		slices.SortFunc(causes, func(a, b metav1.StatusCause) int {
			return cmp.Or(cmp.Compare(a.Field, b.Field), cmp.Compare(a.Message, b.Message))
		})
		if listed {
			sorted.Message = head + joined(causes)
		}
	}
	sorted.Message = sortLimits(sortLines(sorted.Message))
	return sorted
}

// joined writes causes as apierrors.NewInvalid does, whose own way takes quadratic time.
func joined(causes []metav1.StatusCause) string {
	var distinct []string
	seen := sets.New[string]()
	for _, cause := range causes {
		if text := cause.Field + ": " + cause.Message; !seen.Has(text) {
			seen.Insert(text)
			distinct = append(distinct, text)
		}
	}
	if len(distinct) == 1 {
		return distinct[0]
	}
	return "[" + strings.Join(distinct, ", ") + "]"
}

// sortLines orders the faults that server-side apply lists one to a line.
func sortLines(message string) string {
	head, list, ok := strings.Cut(message, "errors:\n")
	if !ok {
		return message
	}
	return head + "errors:\n" + strings.Join(slices.Sorted(strings.SplitSeq(list, "\n")), "\n")
}

var (
	limitList  = regexp.MustCompile(`^(.* is forbidden: \[)((?:minimum|maximum|\S+ max limit) .*)\]$`)
	limitBreak = regexp.MustCompile(`, ((?:minimum|maximum) \S+ usage per|\S+ max limit to request ratio)`)
)

// sortLimits orders the faults of LimitRanger, which come with no causes.
func sortLimits(message string) string {
	match := limitList.FindStringSubmatch(message)
	if match == nil {
		return message
	}
	faults := strings.SplitSeq(limitBreak.ReplaceAllString(match[2], "\n$1"), "\n")
	return match[1] + strings.Join(slices.Sorted(faults), ", ") + "]"
}
