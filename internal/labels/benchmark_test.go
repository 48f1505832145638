package labels

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/input"
)

// benchmark measures from the text to the report, and checks that every object got its labels.
func benchmark(b *testing.B, objects, derived int, text string) {
	options := Options{Controllers: controller.Settings{PodSecuritySync: labelsync.Enforcing}}
	for b.Loop() {
		report, err := Predict(input.Parse(input.File{Path: "state.yaml", IsState: true}, []byte(text)).Items, options)
		if err != nil {
			b.Fatal(err)
		}
		if last := report.Objects[len(report.Objects)-1]; len(report.Objects) != objects || len(last.Derived) != derived {
			b.Fatalf("%d objects, and the last has %d derived labels", len(report.Objects), len(last.Derived))
		}
	}
}

// BenchmarkNodes has 100 rules, of which half match and a fifth have templates.
func BenchmarkNodes(b *testing.B) {
	for _, nodes := range []int{1000, 5000} {
		var text strings.Builder
		for i := range 100 {
			output := fmt.Sprintf(`labels: {rule-%d: "true"}`, i)
			if i%5 == 0 {
				output = fmt.Sprintf(`labelsTemplate: "{{range .pci.device}}rule-%d={{.vendor}}{{end}}"`, i)
			}
			fmt.Fprintf(&text, `---
{apiVersion: nfd.k8s-sigs.io/v1alpha1, kind: NodeFeatureRule, metadata: {name: r%d}, spec: {rules: [{name: r, %s, matchFeatures: [
  {feature: cpu.cpuid, matchExpressions: {AVX: {op: Exists}}},
  {feature: pci.device, matchExpressions: {vendor: {op: In, value: [10de]}}},
  {feature: kernel.version, matchExpressions: {major: {op: Gt, value: ["%d"]}}}]}]}}
`, i, output, 5+i%2)
		}
		for i := range nodes {
			fmt.Fprintf(&text, `---
{apiVersion: v1, kind: Node, metadata: {name: n%[1]d}}
---
{apiVersion: nfd.k8s-sigs.io/v1alpha1, kind: NodeFeature, metadata: {name: n%[1]d, namespace: nfd, labels: {nfd.node.kubernetes.io/node-name: n%[1]d}},
 spec: {features: {flags: {cpu.cpuid: {elements: {AVX: {}, SSE4: {}}}},
  attributes: {kernel.version: {elements: {major: "6"}}, system.name: {elements: {nodename: n%[1]d}}},
  instances: {pci.device: {elements: [{attributes: {vendor: "8086"}}, {attributes: {vendor: 10de, slot: "%[2]d"}}]}}}}}
`, i, i%100)
		}
		b.Run(fmt.Sprint(nodes), func(b *testing.B) { benchmark(b, nodes, 50, "# state\n"+text.String()) })
	}
}

// BenchmarkNamespaces has four bindings for each: three of its own, and one of the cluster's.
func BenchmarkNamespaces(b *testing.B) {
	for _, namespaces := range []int{1000, 5000} {
		var text strings.Builder
		for i := range 10 {
			fmt.Fprintf(&text, `---
{apiVersion: security.openshift.io/v1, kind: SecurityContextConstraints, metadata: {name: s%[1]d}, runAsUser: {type: MustRunAsRange}, seLinuxContext: {type: MustRunAs}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: s%[1]d},
 rules: [{apiGroups: [security.openshift.io], resources: [securitycontextconstraints], verbs: [use], resourceNames: [s%[1]d]}]}
`, i)
		}
		for i := range namespaces {
			fmt.Fprintf(&text, `---
{apiVersion: v1, kind: Namespace, metadata: {name: n%[1]d, annotations: {openshift.io/sa.scc.uid-range: 1000/1000}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, namespace: n%[1]d}}
`, i)
			for j, kind := range []string{"RoleBinding", "RoleBinding", "RoleBinding", "ClusterRoleBinding"} {
				fmt.Fprintf(&text, `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: %s, metadata: {name: b%d-%d, namespace: n%[2]d},
 roleRef: {kind: ClusterRole, name: s%[4]d}, subjects: [{kind: ServiceAccount, name: app, namespace: n%[2]d}]}
`, kind, i, j, (i+j)%10)
			}
		}
		b.Run(fmt.Sprint(namespaces), func(b *testing.B) { benchmark(b, namespaces, 6, "# state\n"+text.String()) })
	}
}
