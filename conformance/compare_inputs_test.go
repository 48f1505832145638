//go:build unix

package conformance

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubeverdict/kubeverdict/internal/server"
)

// writeApplications returns a folder with a file for each ten objects, and a restricted Namespace for each twenty files.
func writeApplications(b *testing.B, objects int) string {
	folder, application, namespaces := b.TempDir(), readFile(b, "testdata/application.yaml"), ""
	for i := range objects / 10 {
		name, team := fmt.Sprint("app-", i), fmt.Sprint("team-", i/20)
		if i%20 == 0 {
			namespaces += "---\n{apiVersion: v1, kind: Namespace, metadata: {name: " + team + ", labels: {pod-security.kubernetes.io/enforce: restricted}}}\n"
		}
		text := strings.NewReplacer("NAME", name, "TEAM", team, "NUMBER", fmt.Sprint(1024+i)).Replace(application)
		must(b, os.WriteFile(filepath.Join(folder, name+".yaml"), []byte(text), 0o600))
	}
	must(b, os.WriteFile(filepath.Join(folder, "namespaces.yaml"), []byte(namespaces), 0o600))
	return folder
}

// writeStrictSchemas gives kubeconform those of the linked release on disk, with no descriptions to slow it down.
func writeStrictSchemas(b *testing.B) string {
	folder := b.TempDir()
	cluster, err := server.New(server.Options{Version: *kubernetesVersion})
	must(b, err)
	for _, object := range objectsOf(b, readFile(b, "testdata/application.yaml")+"---\n{apiVersion: v1, kind: Namespace}") {
		schema, err := cluster.ResolveSchema(object.GroupVersionKind())
		must(b, err)
		writeJSON(b, filepath.Join(folder, strings.ToLower(object.GetKind())+".json"), strict(schema))
	}
	return folder
}

func strict(s *spec.Schema) *spec.Schema {
	kept := &spec.Schema{SchemaProps: spec.SchemaProps{Type: s.Type, Required: s.Required}}
	switch {
	case s.Format == "int-or-string" || len(s.OneOf) > 0:
		kept.Type = []string{"string", "number"}
	case s.Items != nil:
		kept.Items = &spec.SchemaOrArray{Schema: strict(s.Items.Schema)}
	case s.AdditionalProperties != nil:
		kept.AdditionalProperties = &spec.SchemaOrBool{Schema: strict(s.AdditionalProperties.Schema)}
	case len(s.Properties) > 0:
		kept.AdditionalProperties = &spec.SchemaOrBool{}
		for name, property := range s.Properties {
			kept.SetProperty(name, *strict(&property))
		}
	}
	return kept
}

// kubescapePolicies returns a file of Kubescape's policy library, each policy bound to everything.
// The bindings audit, so that every object is stored and every policy runs.
func kubescapePolicies(b *testing.B) string {
	files, _ := filepath.Glob("../../shared/cases/public/kubescape-*.json")
	if len(files) == 0 {
		b.Skip("the recorded cases are not beside the checkout")
	}
	var items []server.Object
	seen := map[server.Target]bool{}
	for _, file := range files {
		var recorded struct{ Cluster []server.Object }
		must(b, json.Unmarshal([]byte(readFile(b, file)), &recorded))
		for _, object := range recorded.Cluster {
			if target := server.TargetOf(object); seen[target] || object.GetKind() == "Namespace" || object.GetKind() == "ServiceAccount" {
				continue
			}
			seen[server.TargetOf(object)] = true
			for _, field := range []string{"uid", "resourceVersion", "managedFields"} {
				unstructured.RemoveNestedField(object.Object, "metadata", field)
			}
			if object.GetKind() == "ValidatingAdmissionPolicyBinding" {
				unstructured.RemoveNestedField(object.Object, "spec", "matchResources")
				must(b, unstructured.SetNestedStringSlice(object.Object, []string{"Audit"}, "spec", "validationActions"))
			}
			items = append(items, object)
		}
	}
	path := filepath.Join(b.TempDir(), "policies.json")
	writeJSON(b, path, map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
	return path
}
