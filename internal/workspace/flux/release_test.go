package flux

import (
	"strings"
	"testing"

	"github.com/kubeverdict/kubeverdict/internal/workspace/workspacetest"
)

// web starts an archive with a HelmRelease. Further fields of its chart may follow, from line 9, and then of its spec.
const web = `-- root.yaml --
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web, namespace: flux-system}
spec:
  chart:
    spec:
      sourceRef: {kind: GitRepository, name: flux-system}
      chart: ./chart
`

const chart = `
-- chart/Chart.yaml --
{apiVersion: v2, name: web, version: 1.0.0}
-- chart/values.yaml --
a: default
-- chart/other.yaml --
a: other
-- outer.yaml --
a: outer
-- chart/templates/a.yaml --
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  a: {{ required "give a" .Values.a | quote }}
  version: {{ .Chart.Version }}
`

func TestRelease(t *testing.T) {
	const fromMap = web + "  valuesFrom: [{kind: ConfigMap, name: values}]\n"
	values := given("v1", "ConfigMap", "values", "data:\n  values.yaml: |\n    a: mapped\n  one: single")
	for _, c := range []struct{ name, archive, field, want string }{
		{"the target namespace is part of the name", web + "  targetNamespace: shop", "metadata.name", `"shop-web" ...`},
		{"valuesFrom", fromMap + values, "data.a", `"mapped" ...`},
		{"inline values win", fromMap + "  values: {a: inline}" + values, "data.a", `"inline" ...`},
		{"a target path", web + "  valuesFrom: [{kind: ConfigMap, name: values, valuesKey: one, targetPath: a}]" + values, "data.a", `"single" ...`},
		{
			"a missing key", web + "  valuesFrom: [{kind: ConfigMap, name: values, valuesKey: two}]" + values, "",
			"denied root.yaml:9: could not resolve ConfigMap chart values reference 'flux-system/values' with key 'two': key not found",
		},
		{"an optional key", web + "  valuesFrom: [{kind: ConfigMap, name: values, valuesKey: two, optional: true}]" + values, "data.a", `"default" ...`},
		{"an absent value is not empty", web + "  valuesFrom: [{kind: Secret, name: gone, valuesKey: k, targetPath: a}]", "data.a", `"${k}" ...`},
		{"a failure for want of absent values", fromMap + "  values: {a: null}", "", "unknown ..."},
		{"values files", web + "      valuesFiles: [chart/other.yaml]", "data.a", `"other" ...`},
		{"values files outside the chart", web + "      valuesFiles: [chart/other.yaml, outer.yaml]", "data.a", `"outer" ...`},
		{"a revision in the version", web + "      reconcileStrategy: Revision", "data.version", `"1.0.0+0123456789ab" ...`},
		{
			"a post-renderer", web + "  postRenderers:\n  - kustomize:\n      patches:\n      - target: {kind: ConfigMap}\n        patch: |\n" +
				"          - {op: add, path: /data/a, value: patched}", "data.a", `"patched" at root.yaml:14`,
		},
		{"Flux's label", web, "metadata.labels[helm.toolkit.fluxcd.io/name]", `"web" ...`},
		{"no source", strings.Replace(web, "GitRepository", "HelmRepository", 1), "", "unknown root.yaml:8: HelmRepository flux-system/flux-system is not in the input"},
	} {
		t.Run(c.name, func(t *testing.T) {
			workspacetest.Expect(t, show(scene{}.follow(t, c.archive+chart), c.field), []string{c.want})
		})
	}
}

func TestShorten(t *testing.T) {
	fits := strings.Repeat("a", 53)
	if got := shorten(fits); got != fits {
		t.Errorf("a name that fits became %s", got)
	}
	// The digits are those of sha256sum.
	if got := shorten(fits + "a"); got != fits[:40]+"-a3f01b693925" {
		t.Errorf("got %s", got)
	}
}
