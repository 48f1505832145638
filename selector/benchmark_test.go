package selector_test

import (
	"fmt"
	"testing"

	"github.com/kubeverdict/kubeverdict/selector"
)

// BenchmarkManyRequirements shows that ten times the requirements on one key cost little more than ten times as much.
func BenchmarkManyRequirements(b *testing.B) {
	granted, _ := selector.Labels(selector.Requirement{Key: "n", Operator: selector.Gt, Values: []string{"0"}})
	for _, count := range []int{1400, 14000} {
		requirements := []selector.Requirement{{Key: "n", Operator: selector.Gt, Values: []string{"1"}}}
		for i := range count {
			requirements = append(requirements, selector.Requirement{Key: "n", Operator: selector.NotIn, Values: []string{fmt.Sprint(i)}})
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				if asked, _ := selector.Labels(requirements...); !granted.Covers(asked) {
					b.Fatal("not covered")
				}
			}
		})
	}
}
