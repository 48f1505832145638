//go:build unix

package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// writeOperator writes a repository in the shape of an operator's: a few large CRDs, which every overlay builds and
// every past release holds again. It returns the folder, and those of the overlays.
func writeOperator(b *testing.B) (folder string, overlays []string) {
	const kinds, releases, overlayCount = 11, 20, 10
	folder = b.TempDir()
	write := func(path, text string) {
		path = filepath.Join(folder, path)
		must(b, os.MkdirAll(filepath.Dir(path), 0o700))
		must(b, os.WriteFile(path, []byte(text), 0o600))
	}
	application := strings.NewReplacer("NAME", "operator", "TEAM", "default", "NUMBER", "8080").Replace(readFile(b, "testdata/application.yaml"))
	manifests := func(release int) string {
		var text strings.Builder
		for kind := range kinds {
			text.WriteString(largeDefinition(kind, 40+(release+kind)/3)) // A CRD changes in every third release.
		}
		return text.String() + application
	}
	for release := range releases {
		write(fmt.Sprintf("releases/%02d.yaml", release), manifests(release))
	}
	write("config/base/all.yaml", manifests(releases))
	write("config/base/kustomization.yaml", "resources: [all.yaml]\n")
	for i := range overlayCount {
		overlay := fmt.Sprint("config/overlay-", i)
		write(overlay+"/kustomization.yaml", fmt.Sprintf("resources: [../base]\nnamespace: team-%d\n", i))
		overlays = append(overlays, filepath.Join(folder, overlay))
	}
	return folder, overlays
}

// largeDefinition is a CRD with some sections of ten described fields each.
func largeDefinition(number, sections int) string {
	var text strings.Builder
	fmt.Fprintf(&text, `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widget%[1]ds.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widget%[1]ds, kind: Widget%[1]d}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
`, number)
	for section := range sections {
		fmt.Fprintf(&text, "          section%d:\n            type: object\n", section)
		if section%10 == 0 {
			text.WriteString("            x-kubernetes-validations:\n            - rule: '!has(self.field0) || has(self.field1)'\n")
		}
		text.WriteString("            properties:\n")
		for field := range 10 {
			fmt.Fprintf(&text, "              field%d:\n                type: string\n                description: %s\n", field, strings.Repeat("It is one of many settings. ", 6))
		}
	}
	return text.String() + "---\n"
}
