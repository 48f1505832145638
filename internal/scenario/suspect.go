package scenario

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// This file looks behind a step's verdict: at why it passed, and at which policy made it fail.

// PassedByAccident is the rule for a step that may not test what its author meant.
var PassedByAccident = &finding.Rule{
	Name:     "passed-by-accident",
	Severity: finding.Warning,
	Summary:  "A step passes on a 404 or on a CEL error, and does not ask for one.",
	Remedy:   "Correct the step or the policy, or expect the code or the message.",
}

// accident says why a step that passed may have done so for the wrong reason; "" if it did not.
func (r *StepResult) accident() string {
	expect := r.step.Expect
	switch {
	case !r.Passed || expect.Message != nil:
		return ""
	case r.Result.Code == http.StatusNotFound:
		if expect.Code == nil && expect.Reason == nil && expect.MessageContains == "" && expect.DeniedBy == "" {
			return fmt.Sprintf("step %q passes only on a 404: %s", r.Name, r.Result.Message)
		}
		return ""
	}
	outcomes := r.response.Trace.Outcomes
	i := slices.IndexFunc(outcomes, func(outcome trace.Outcome) bool {
		return outcome.Result == "error" && (r.Result.Allowed || slices.Contains(r.Result.DeniedBy, outcome.Policy.Name))
	})
	if i < 0 || r.isDecidedWithout(outcomes[i].Policy) {
		return ""
	}
	asked := expect.MessageContains != "" && slices.ContainsFunc(r.response.Trace.PolicyDenials, func(denial trace.PolicyDenial) bool {
		return strings.Contains(denial.Message, expect.MessageContains)
	})
	if asked || expect.Warnings != nil && len(*expect.Warnings) > 0 {
		return ""
	}
	return fmt.Sprintf("step %q passes on a CEL error in %s", r.Name, conditionName(outcomes[i]))
}

// isDecidedWithout reports whether a condition that came out false explains the answer, whatever was in error in a policy.
func (r *StepResult) isDecidedWithout(faulty *trace.Policy) bool {
	return slices.ContainsFunc(r.response.Trace.Outcomes, func(outcome trace.Outcome) bool {
		if outcome.Result != "false" {
			return false
		}
		if r.Result.Allowed {
			return samePolicy(outcome.Policy, faulty) && !isValidation(outcome)
		}
		return isValidation(outcome) && slices.Contains(r.Result.DeniedBy, outcome.Policy.Name)
	})
}

func samePolicy(a, b *trace.Policy) bool { return a.Kind == b.Kind && a.Name == b.Name }

func isValidation(outcome trace.Outcome) bool {
	field := outcome.Policy.Conditions[outcome.Condition].Field
	return len(field) < 2 || field[1].Key != "matchConditions"
}

func conditionName(outcome trace.Outcome) string {
	return fmt.Sprintf("%s of %s %s", outcome.Policy.Conditions[outcome.Condition].Field[1:], outcome.Policy.Kind, outcome.Policy.Name)
}

// PolicyNote says what one policy made of a step that failed.
type PolicyNote struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// policyNotes points at each condition that did not hold, and at each other policy that a request reached.
func policyNotes(outcomes []trace.Outcome, written cluster.Policies) (notes []PolicyNote) {
	add := func(place finding.Place, message string) {
		if note := (PolicyNote{place.File, place.Line, message}); !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	objects := func(outcome trace.Outcome) bool { return outcome.Result == "false" || outcome.Result == "error" }
	for _, outcome := range outcomes {
		policy := outcome.Policy
		switch {
		case objects(outcome):
			result := strings.Replace(outcome.Result, "error", "in error", 1)
			add(written.Locate(policy, policy.Conditions[outcome.Condition].Field), conditionName(outcome)+" is "+result)
		case !slices.ContainsFunc(outcomes, func(other trace.Outcome) bool { return samePolicy(other.Policy, policy) && objects(other) }):
			add(written.Locate(policy, nil), policy.Kind+" "+policy.Name+" was reached, and has no objection")
		}
	}
	return notes
}
