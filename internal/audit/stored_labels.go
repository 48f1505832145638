package audit

import (
	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/controller/nodefeatures"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/rule"
)

// storedLabelRules are those of `check`, asked of what is stored. One run of the label controllers serves them all.
var storedLabelRules = []*rule.Rule{
	controllerRule(controller.MatchesEverything, ruleExample+`labels: {snp: "true"}}]
`),
	controllerRule(controller.ConflictingLabels, `apiVersion: v1
kind: Node
metadata:
  name: n1
  labels: {amd.feature.node.kubernetes.io/snp: "true", intel.feature.node.kubernetes.io/tdx: "true"}
`),
	controllerRule(nodefeatures.RuleError, ruleExample+`matchFeatures: [{feature: cpu.model, matchExpressions: {family: {op: Gt}}}]}]
`),
	controllerRule(nodefeatures.OutputDropped, ruleExample+`labels: {kubernetes.io/fast: "true"}}]
`),
	controllerRule(controller.Loosened, syncExample("restricted", "true")),
	controllerRule(controller.Tightened, syncExample("privileged", "false")+`---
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
  managedFields: # They show that this label sync enforces.
    - {manager: pod-security-admission-label-synchronization-controller, operation: Apply, apiVersion: v1, fieldsType: FieldsV1,
       fieldsV1: {"f:metadata": {"f:labels": {"f:pod-security.kubernetes.io/enforce": {}}}}}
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

func controllerRule(ofCheck *finding.Rule, example string) *rule.Rule {
	described := *ofCheck
	described.Help, described.Example = "As in `check`, for what is stored.", example
	return passOn(&described, labelFindings.Of)
}

var labelFindings = rule.Share(func(pass *rule.Pass) (findings []finding.Finding) {
	for _, o := range controller.Examine(pass.Cluster.Server, settings.Of(pass).Cluster, controller.All(settings.Of(pass).Controllers), pass.Cluster.Items) {
		for _, f := range o.Findings {
			f.Subject = o.Target.Subject()
			findings = append(findings, f)
		}
	}
	return findings
})
