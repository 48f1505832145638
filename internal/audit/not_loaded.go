package audit

import "github.com/kubeverdict/kubeverdict/internal/finding"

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
		f := finding.Finding{Severity: finding.Warning}
		switch item := refusal.Item; {
		case item.Fault != nil:
			if f.Place, f.Message, f.Severity = item.Fault.Place, item.Fault.Message, finding.Error; item.Fault.IsUnknown() {
				f.Severity = finding.Note
			}
		case item.Object.GetName() == "" && item.Object.GetGenerateName() != "":
			continue // it is made anew for each use, and is no lasting state
		case item.Object.GetKind() == "Secret": // the error may quote a value
			f.Place, f.Message = item.Locate(nil), "Secret "+item.Object.GetName()+" does not fit its kind"
		default:
			f.Place, f.Message = item.Locate(nil), refusal.Err.Error()
		}
		if len(refusal.Item.Gaps) > 0 {
			f.Severity, f.Message = finding.Note, "it depends on "+refusal.Item.Gaps[0].What
		}
		found(Finding{Finding: f})
	}
}
