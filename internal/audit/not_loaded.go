package audit

import "github.com/kubeverdict/kubeverdict/internal/check"

var notLoaded = Rule{
	Name:    "not-loaded",
	Summary: "A document is left out of the audit, since no cluster could hold it.",
	Help: "If it is a policy or a binding, other findings may be missing or untrue. It is an error for a document that does not parse, " +
		"a warning for an object that the server would not store, and a note for one that only its deployer can complete.",
	Example: `apiVersion: policy/v1beta1
kind: PodSecurityPolicy
metadata: {name: restricted}
`,
	Remedy: "`kubeverdict check` says what is wrong with it.",
	find:   findNotLoaded,
}

func findNotLoaded(a *Audit, found func(Finding)) {
	for _, refusal := range a.refusals {
		finding := check.Finding{Severity: check.Warning}
		switch item := refusal.Item; {
		case item.Fault != nil:
			if finding.Place, finding.Message, finding.Severity = check.Place(item.Fault.Position), item.Fault.Message, check.Error; item.Fault.Uncertain {
				finding.Severity = check.Note
			}
		case item.Object.GetName() == "" && item.Object.GetGenerateName() != "":
			continue // it is made anew for each use, and is no lasting state
		case item.Object.GetKind() == "Secret": // the error may quote a value
			finding.Place, finding.Message = check.Place(item.Locate(nil)), "Secret "+item.Object.GetName()+" does not fit its kind"
		default:
			finding.Place, finding.Message = check.Place(item.Locate(nil)), refusal.Err.Error()
		}
		if len(refusal.Item.Gaps) > 0 {
			finding.Severity, finding.Message = check.Note, "it depends on "+refusal.Item.Gaps[0].What
		}
		found(Finding{Finding: finding})
	}
}
