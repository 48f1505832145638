package audit

import (
	"github.com/kubeverdict/kubeverdict/internal/check"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
)

// storedLabelRules are those of `check`, asked of what is stored. One run of the label controllers serves them all.
var storedLabelRules = []*Rule{
	checkRule("rule-matches-everything", "Give it `matchFeatures`.", ruleExample+`labels: {snp: "true"}}]
`),
	checkRule("conflicting-labels", "Correct the rule that sets the label which is false.", `apiVersion: v1
kind: Node
metadata:
  name: n1
  labels: {amd.feature.node.kubernetes.io/snp: "true", intel.feature.node.kubernetes.io/tdx: "true"}
`),
	checkRule("rule-error", "Correct the expression or the template.", ruleExample+`matchFeatures: [{feature: cpu.model, matchExpressions: {family: {op: Gt}}}]}]
`),
	checkRule("rule-output-dropped", "Use a prefix that NFD allows, and a valid value.", ruleExample+`labels: {kubernetes.io/fast: "true"}}]
`),
	checkRule("pod-security-loosened", "Take the SCC from the account, or set the label yourself so that you own it.", syncExample("restricted", "true")),
	checkRule("pod-security-tightened", "Mend the workload, or give its account the SCC that it needs.", syncExample("privileged", "false")+`---
apiVersion: v1
kind: Pod
metadata: {name: agent, namespace: shop}
spec: {hostPID: true, containers: [{name: agent, image: agent}]}
`),
}

const ruleExample = `apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: example}
spec:
  rules: [{name: example, `

func syncExample(level, privileged string) string {
	return `apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {pod-security.kubernetes.io/enforce: ` + level + `, security.openshift.io/scc.podSecurityLabelSync: "true"}
  annotations: {openshift.io/sa.scc.uid-range: 1000/100}
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata: {name: everyone}
groups: [system:authenticated]
allowPrivilegedContainer: ` + privileged + `
runAsUser: {type: RunAsAny}
seLinuxContext: {type: MustRunAs}
`
}

func checkRule(name, remedy, example string) *Rule {
	return &Rule{
		Name: name, Summary: check.Rules[name], Help: "As in `check`, for what is stored.", Example: example, Remedy: remedy,
		find: func(a *Audit, found func(Finding)) {
			for _, f := range a.labelFindings() {
				if f.Rule == name {
					found(f)
				}
			}
		},
	}
}

func (a *Audit) runLabelControllers() (findings []Finding) {
	options := check.Options{Cluster: a.options.Cluster, Controllers: a.options.Controllers}
	check.LabelFindings(a.cluster, a.items, options, func(item *input.Item, f finding.Finding) {
		findings = append(findings, Finding{Finding: f, Object: a.targetOf(item)})
	})
	return findings
}
