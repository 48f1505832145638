package kustomize

import (
	"fmt"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
)

// LoadRestriction is the rule of a file that kustomize reads only when its restrictions are lifted.
var LoadRestriction = &finding.Rule{
	Name:     "load-restriction",
	Severity: finding.Warning,
	Summary:  "A kustomization reads a file outside its own folder, which `kustomize build` and `kubectl apply -k` refuse.",
	Help:     "Flux builds without this restriction, so the rule is silent for what a Flux Kustomization deploys.",
	Example:  "resources:\n  - ../common/settings.yaml\n",
	Remedy:   "Give the other folder a kustomization and name the folder, or build with --load-restrictor LoadRestrictionsNone.",
}

func (t *tree) unrestrictedLoads() []finding.Finding {
	var findings []finding.Finding
	for _, ref := range t.references {
		if ref.isFile() && ref.err == nil && !confine.Holds(ref.in.realFolder, ref.real) {
			message := fmt.Sprintf("security; file '%s' is not in or below '%s'", ref.path, ref.in.folder())
			found := LoadRestriction.At(t.place(ref), message)
			found.Reason, found.Cause = ref.text, LoadRestriction.Name
			found.Hint = "kustomize and kubectl refuse it unless they are given --load-restrictor LoadRestrictionsNone"
			findings = append(findings, found)
		}
	}
	return findings
}
