package check

import (
	"cmp"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/apply"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/rule"
)

var changeBlocked = &rule.Rule{Needs: rule.Base, Run: findBlockedChanges, Rule: &finding.Rule{
	Name:     "change-blocked",
	Severity: finding.Warning,
	Summary:  "The change touches a deployment that an existing fault keeps its deployer from applying.",
	Help:     "It needs --base. A deployer gives up on a deployment that holds a refused object or does not build, and on those that depend on it.",
	Remedy:   "Mend the existing fault, in this change or before it.",
}}

func findBlockedChanges(pass *rule.Pass) {
	byKey := map[string]apply.Batch{}
	for _, batch := range pass.Batches {
		byKey[batch.Key] = batch
	}
	for _, batch := range pass.Batches {
		if batch.Declarer.Kind == "" || batch.Holes != nil { // kubectl goes on past a refusal.
			continue
		}
		waits := []string{batch.Key}
		for i := 0; i < len(waits); i++ {
			blocker, known := byKey[waits[i]]
			if !known {
				continue
			}
			if fault := existingFault(blocker, pass.Base); fault != nil {
				if isTouched(batch.Deployment, pass.Batches, pass.Base) {
					reportBlocked(pass, batch, blocker, fault)
				}
				break
			}
			waits = append(waits, slices.DeleteFunc(slices.Clone(blocker.WaitsFor), func(key string) bool { return slices.Contains(waits, key) })...)
		}
	}
}

func reportBlocked(pass *rule.Pass, batch, blocker apply.Batch, fault *finding.Finding) {
	message := "the change to " + batch.Source + " will not be applied"
	if blocker.Key != batch.Key {
		message += ", since it waits for " + blocker.Source
	}
	found := pass.Add(fault.Place, batch.Declarer, message+": "+cmp.Or(fault.Subject.String(), "its build")+" is refused already: "+fault.Statement())
	found.Follows = new(fault.Key())
}

// existingFault returns a refusal within a deployment that the base has too, or nil.
func existingFault(batch apply.Batch, base *rule.Earlier) *finding.Finding {
	for _, o := range batch.Objects {
		for _, cause := range o.Result.Causes {
			if twin := base.Twin[o]; twin != nil && slices.ContainsFunc(twin.Result.Causes, func(was finding.Finding) bool { return was.Key() == cause.Key() }) {
				cause.Subject = o.Result.Subject
				return &cause
			}
		}
	}
	for _, fault := range batch.Faults() {
		isSame := func(was finding.Finding) bool { return was.Key() == fault.Key() }
		for _, earlier := range base.Batches {
			if earlier.Key == batch.Key && !fault.IsUnknown() && slices.ContainsFunc(earlier.Faults(), isSame) {
				return &fault
			}
		}
	}
	return nil
}
