package trace

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

func TestDescribingChanges(t *testing.T) {
	at := objpath.Of("data", "key")
	long := strings.Repeat("x", 2*maxValueRunes)
	for name, test := range map[string]struct {
		secret bool
		change objpath.Change
		want   string
	}{
		"added":      {change: objpath.Change{Path: at, After: "new"}, want: `data.key = "new"`},
		"removed":    {change: objpath.Change{Path: at, Before: "old"}, want: `data.key (was "old")`},
		"changed":    {change: objpath.Change{Path: at, Before: "old", After: "new"}, want: `data.key = "new" (was "old")`},
		"long":       {change: objpath.Change{Path: at, After: long}, want: `data.key = "` + long[:maxValueRunes-1] + "…"},
		"a Secret's": {secret: true, change: objpath.Change{Path: at, Before: "old", After: "new"}, want: "data.key"},
	} {
		if got := (&Trace{Secret: test.secret}).Describe([]objpath.Change{test.change}); !slices.Equal(got, []string{test.want}) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
	many := (&Trace{}).Describe(slices.Repeat([]objpath.Change{{Path: at, After: 1}}, maxChanges+2))
	if len(many) != maxChanges+1 || many[maxChanges] != "and 2 more" {
		t.Errorf("a long list ends in %q", many[len(many)-1])
	}
}

func TestAPluginThatRunsTwiceIsRecordedOnce(t *testing.T) {
	var traced Trace
	for range 2 {
		policy := &Policy{Kind: "Policy", Namespace: "shop", Name: "limits"}
		traced.Add(Step{Message: "ran", Policy: policy})
		traced.CannotEvaluate(policy, "it calls out")
		traced.MightMutate(policy, "it calls out")
		traced.Assume("all is well")
	}
	if got := []int{len(traced.Steps), len(traced.Undecided), len(traced.Webhooks), len(traced.Assumptions)}; !slices.Equal(got, []int{1, 1, 1, 1}) {
		t.Errorf("got %v records", got)
	}
}
