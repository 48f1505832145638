package audit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

var droppedField = &rule.Rule{Run: findDroppedFields, Rule: &finding.Rule{
	Name:     "dropped-field",
	Severity: finding.Warning,
	Summary:  "A stored object lacks a field that was applied to it.",
	Help: "`kubectl apply` keeps what it sent in the last-applied annotation, so a field that a lenient client lost is still there. " +
		"For a built-in kind it fires for a field that the schema lacks. For a custom kind it fires for any, since the CRD may have gained the field after it was pruned.",
	Example: `apiVersion: v1
kind: ServiceAccount
metadata:
  name: web
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion":"v1","kind":"ServiceAccount","automountToken":false}'
`,
	Remedy: "Correct the field's name, or update the CRD, and apply again with `--validate=strict`.",
}}

func findDroppedFields(pass *rule.Pass) {
	annotation := objpath.Of("metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	for _, item := range pass.Cluster.Items {
		applied := &unstructured.Unstructured{}
		// In another version, fields may have other names.
		if utiljson.Unmarshal([]byte(annotation.Text(item.Object.Object)), &applied.Object) != nil || applied.GroupVersionKind() != item.Object.GroupVersionKind() {
			continue
		}
		target, lost := targetOf(pass, item), lostFields(applied, item.Object)
		if len(lost) == 0 {
			continue
		}
		var unknown []finding.Finding
		if types := pass.Cluster.Types(target.Kind); types != nil {
			unknown = diagnose.Mend(applied, types).SchemaFaults
		}
		resource, served := pass.Cluster.Resolve(target.Kind)
		for _, path := range lost {
			i := slices.IndexFunc(unknown, func(fault finding.Finding) bool {
				return fault.Flaw == finding.UnknownField && slices.Equal(fault.Path, path)
			})
			if i < 0 && served && !resource.Custom {
				continue
			}
			message := fmt.Sprintf("%s was applied with %s, and is stored without it", target, path)
			if i >= 0 && unknown[i].Hint != "" {
				message += "; " + unknown[i].Hint
			}
			found := pass.ReportState(target, annotation, "", message)
			found.Path, found.Excerpt = path, "" // The line holds the whole object, with any Secret's data.
		}
	}
}

func lostFields(applied, stored server.Object) (lost []objpath.Path) {
	objpath.Walk(applied.Object, func(path objpath.Path, value any) bool {
		kept, present := path.Get(stored.Object)
		switch value := value.(type) {
		case nil:
			return false
		case []any:
			if items, _ := kept.([]any); present || len(value) == 0 {
				return len(items) == len(value) // else the items may have moved
			}
		case map[string]any:
			if len(value) == 0 {
				return false
			}
		}
		if !present && path[0].Key != "status" {
			lost = append(lost, path)
		}
		return present
	})
	return lost
}
