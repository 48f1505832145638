package selector_test

import (
	"fmt"

	"github.com/kubeverdict/kubeverdict/selector"
)

func ExampleSelector_Witness() {
	grant, _ := selector.Labels(selector.Requirement{Key: "tier", Operator: selector.In, Values: []string{"web", "batch"}})
	request, _ := selector.Labels(
		selector.Requirement{Key: "tier", Operator: selector.In, Values: []string{"web", "db", "cache"}},
		selector.Requirement{Key: "tier", Operator: selector.NotIn, Values: []string{"cache"}},
	)
	fmt.Println(request)
	fmt.Println(grant.Covers(request))
	fmt.Println(grant.Witness(request))
	// Output:
	// tier is in ["db" "web"]
	// false
	// map[tier:db] true
}

func ExampleLabels_unknownOperator() {
	request, err := selector.Labels(selector.Requirement{Key: "tier", Operator: "Matches", Values: []string{"w.*"}})
	fmt.Println(request)
	fmt.Println(err)
	// Output:
	// everything
	// unsupported requirement: tier Matches ["w.*"]
}
