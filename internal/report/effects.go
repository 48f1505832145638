package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/check"
)

// effects puts them in sentences, one for each change, however many objects it reaches.
func effects(report *check.Report) []string {
	type change struct{ kind, verb, what, condition, source string }
	var changes []change
	names := map[change][]string{}
	for _, effect := range report.Effects {
		note := func(verb, what string) {
			c := change{effect.Kind, verb, what, effect.If, cmp.Or(effect.Cluster, effect.Source)}
			if names[c] == nil {
				changes = append(changes, c)
			}
			names[c] = append(names[c], effect.Name)
		}
		for _, key := range slices.Sorted(maps.Keys(effect.Set)) {
			note("gain", key+"="+effect.Set[key])
		}
		for _, key := range effect.Removed {
			note("lose", key)
		}
		for _, taint := range effect.Taints {
			note("gain", "the taint "+taint)
		}
		for _, taint := range effect.RemovedTaints {
			note("lose", "the taint "+taint)
		}
		if effect.Draws != nil {
			note("", "may now get the Pods of "+some(effect.Draws))
		}
	}

	return each(changes, func(c change) string {
		verb := c.verb
		if len(names[c]) == 1 && verb != "" {
			verb += "s"
		}
		sentence := count(len(names[c]), strings.ToLower(c.kind)) + " " + strings.TrimSpace(verb+" "+c.what) + " (" + some(names[c]) + ")"
		return sentence + after(", in ", c.source) + after(", if ", c.condition)
	})
}
