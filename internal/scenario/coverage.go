package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// Coverage says how far the steps exercised the admission policies.
type Coverage struct {
	// Percent is Covered of Total: each condition counts twice, for being seen true and
	// seen false, and a policy with none counts once, for being reached. It is 100 if there is no policy.
	Percent  float64           `json:"percent"`
	Covered  int               `json:"covered"`
	Total    int               `json:"total"`
	Policies []*PolicyCoverage `json:"policies"`
}

// PolicyCoverage adds up all the tests that hold one policy.
type PolicyCoverage struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	File string `json:"file"`
	Line int    `json:"line"`
	// Reached is set if a request matched the policy and one of its bindings.
	Reached    bool                `json:"reached"`
	Conditions []ConditionCoverage `json:"conditions"`
}

// ConditionCoverage counts the evaluations of one validation or match condition.
type ConditionCoverage struct {
	Field      string `json:"field"`
	Line       int    `json:"line"`
	Expression string `json:"expression"`
	True       int    `json:"true"`
	False      int    `json:"false"`
	Error      int    `json:"error"`
}

func measureCoverage(tests []TestResult) Coverage {
	// Two policies of one name are one only if their conditions are the same.
	policies := map[string]*PolicyCoverage{}
	for _, test := range tests {
		seen := map[*trace.Policy]*PolicyCoverage{}
		find := func(policy *trace.Policy) *PolicyCoverage {
			if seen[policy] == nil {
				key := fmt.Sprint(*policy)
				if policies[key] == nil {
					policies[key] = newPolicyCoverage(policy, test.written)
				}
				seen[policy] = policies[key]
			}
			return seen[policy]
		}
		for _, policy := range test.stored {
			find(policy)
		}
		for _, step := range test.Steps {
			for _, outcome := range step.response.Trace.Outcomes {
				find(outcome.Policy).add(outcome)
			}
		}
	}

	c := Coverage{Percent: 100, Policies: []*PolicyCoverage{}}
	for _, key := range slices.Sorted(maps.Keys(policies)) {
		policy := policies[key]
		c.Policies = append(c.Policies, policy)
		c.Total += max(2*len(policy.Conditions), 1)
		if len(policy.Conditions) == 0 && policy.Reached {
			c.Covered++
		}
		for _, condition := range policy.Conditions {
			c.Covered += min(condition.True, 1) + min(condition.False, 1)
		}
	}
	slices.SortStableFunc(c.Policies, func(a, b *PolicyCoverage) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	if c.Total > 0 {
		c.Percent = float64(1000*c.Covered/c.Total) / 10 // rounded down, so that 100 means all
	}
	return c
}

func newPolicyCoverage(policy *trace.Policy, written cluster.Policies) *PolicyCoverage {
	start := written.Locate(policy, nil)
	c := &PolicyCoverage{Kind: policy.Kind, Name: policy.Name, File: start.File, Line: start.Line, Conditions: []ConditionCoverage{}}
	for _, condition := range policy.Conditions {
		c.Conditions = append(c.Conditions, ConditionCoverage{
			Field: condition.Field[1:].String(), Line: written.Locate(policy, condition.Field).Line, Expression: condition.Expression,
		})
	}
	return c
}

func (c *PolicyCoverage) add(outcome trace.Outcome) {
	c.Reached = true
	switch outcome.Result {
	case "true":
		c.Conditions[outcome.Condition].True++
	case "false":
		c.Conditions[outcome.Condition].False++
	case "error":
		c.Conditions[outcome.Condition].Error++
	}
}
