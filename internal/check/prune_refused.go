package check

import "github.com/kubeverdict/kubeverdict/internal/finding"

var pruneRefused = &finding.Rule{
	Name:     "prune-refused",
	Severity: finding.Error,
	Summary:  "A deployer would delete an object that left the repository, and the server would refuse.",
	Help:     "It needs --base. The deployer reports a failure, and the object stays.",
	Remedy:   "Keep the object, tell the deployer to leave it, or lift what forbids its deletion.",
}

func findRefusedPruning(d *destination) {
	for _, removal := range d.removals {
		if removal.Refusal == "" {
			continue
		}
		// The base's files may be a copy that is gone by now, so the finding points at what is left.
		var place finding.Place
		if present := objectsOf(d.current); len(present) > 0 {
			place.File = present[0].Result.File
		}
		result := removal.Object.Result
		f := pruneRefused.At(place, result.About()+" is removed, but cannot be deleted: "+removal.Refusal)
		f.Subject = result.Subject
		d.findings = append(d.findings, f)
	}
}
