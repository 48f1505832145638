package scenario

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// shop has two Pods, and policies that refuse an exec of sh and a ConfigMap whose data has no owner.
const shop = `apiVersion: kubeverdict/v1
kind: Test
cluster:
- {apiVersion: v1, kind: Pod, metadata: {name: a, labels: {tier: web}}, spec: {nodeName: n1, containers: [{name: c, image: i}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: b, namespace: kube-system}, spec: {nodeName: n2, containers: [{name: c, image: i}]}}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: owned}
  spec:
    matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}
    validations: [{expression: "object.data.owner != ''"}]
    auditAnnotations: [{key: name, valueExpression: "string(object.metadata.name)"}]
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: no-shell}
  spec:
    matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CONNECT], resources: [pods/exec]}]}
    validations: [{expression: "!('sh' in object.?command.orValue([]))"}]
- {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: a}, spec: {policyName: owned, validationActions: [Deny]}}
- {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: b}, spec: {policyName: no-shell, validationActions: [Deny]}}
steps:
`

const (
	pods = "target: {apiVersion: v1, kind: Pod}"
	podA = "target: {apiVersion: v1, kind: Pod, name: a}"
)

func configMap(data string) string {
	return "object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {" + data + "}}"
}

// runSteps returns the report of a test of shop, and its file.
func runSteps(t *testing.T, steps ...string) (*Report, string, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "test.yaml")
	if err := os.WriteFile(file, []byte(shop+"- {"+strings.Join(steps, "}\n- {")+"}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	tests, err := Load([]string{file}, nil)
	if err != nil {
		return nil, file, err
	}
	report, err := Run(tests, Options{})
	return report, file, err
}

func TestSteps(t *testing.T) {
	for _, c := range []struct {
		// steps ends with the one that is judged.
		steps []string
		// failure and warning are parts of the messages; empty if there must be none.
		failure, warning string
	}{
		{steps: []string{"verb: list, " + pods + ", expect: {object: {items: [{metadata: {name: a}}]}}"}},
		{steps: []string{"verb: list, " + pods + ", allNamespaces: true, fieldSelector: spec.nodeName=n2, expect: {object: {items: [{metadata: {name: b}}]}}"}},
		{steps: []string{"verb: list, " + pods + ", labelSelector: tier=db, expect: {object: {items: [{}]}}"}, failure: "object.items"},
		{steps: []string{"verb: watch, as: ann, " + pods + ", expect: {messageContains: cannot watch}"}},
		{steps: []string{"verb: watch, " + pods + ", fieldSelector: spec.nowhere=x, expect: {code: 400}"}},
		{steps: []string{configMap("owner: ann"), "verb: deletecollection, target: {apiVersion: v1, kind: ConfigMap}", configMap("owner: bob")}},
		{steps: []string{"verb: connect, subresource: exec, " + podA + ", object: {command: [ls, -l]}"}},
		{steps: []string{"verb: connect, subresource: exec, " + podA + ", object: {command: [sh]}, expect: {deniedBy: no-shell}"}},
		{steps: []string{"verb: connect, subresource: attach, target: {apiVersion: v1, kind: Pod, name: gone}"}, failure: "got 404"},
		{steps: []string{configMap("owner: ann") + ", expect: {auditAnnotations: {owned/name: c, owned/other: null}}"}},
		{steps: []string{configMap("owner: ann") + ", expect: {auditAnnotations: {owned/name: d}}"}, failure: `want "d", got "c"`},
		{steps: []string{configMap("owner: ''") + ", expect: {allowed: false}"}},
		{steps: []string{configMap("") + ", expect: {deniedBy: owned}"}, warning: "CEL error in validations[0] of ValidatingAdmissionPolicy owned"},
		{steps: []string{configMap("") + ", expect: {messageContains: no such key}"}},
		{steps: []string{"verb: delete, target: {apiVersion: v1, kind: Pod, name: gone}, expect: {allowed: false}"}, warning: "only on a 404"},
		{steps: []string{"verb: delete, target: {apiVersion: v1, kind: Pod, name: gone}, expect: {code: 404}"}},
	} {
		report, _, err := runSteps(t, c.steps...)
		if err != nil {
			t.Errorf("%s: %v", c.steps, err)
			continue
		}
		failure, warning := strings.Join(report.Tests[0].Steps[len(c.steps)-1].Failures, "\n"), ""
		for _, found := range report.Findings {
			warning += found.Message
		}
		for _, pair := range [][2]string{{failure, c.failure}, {warning, c.warning}} {
			if got, want := pair[0], pair[1]; !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("%s:\ngot  %q\nwant %q", c.steps, got, want)
			}
		}
	}
}

func TestMalformedSteps(t *testing.T) {
	for step, want := range map[string]string{
		"verb: lsit, " + pods:                         "unknown verb",
		"verb: list, " + podA:                         "takes no name",
		"verb: get, " + podA + ", labelSelector: a=b": "go only with list",
		"verb: connect, " + podA:                      "needs a `subresource`",
		"verb: patch, " + podA:                        "go together",
		"verb: create, " + podA:                       "needs an `object`",
	} {
		if _, _, err := runSteps(t, step); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "test.yaml:22") {
			t.Errorf("%s: got %v, want %q", step, err, want)
		}
	}
}

func TestFailureNamesThePolicysLine(t *testing.T) {
	report, file, err := runSteps(t, configMap("owner: ''"))
	if err != nil {
		t.Fatal(err)
	}
	want := PolicyNote{file, 11, "validations[0] of ValidatingAdmissionPolicy owned is false"}
	if notes := report.Tests[0].Steps[0].Policies; len(notes) != 1 || notes[0] != want {
		t.Errorf("got %v, want %v", notes, want)
	}
}

func TestUpdateMakesTheTestPass(t *testing.T) {
	report, file, err := runSteps(t, configMap("owner: ''"), configMap("owner: ann")+", expect: {auditAnnotations: {owned/name: d}}")
	if err == nil {
		_, err = report.Update()
	}
	if err != nil {
		t.Fatal(err)
	}
	tests, err := Load([]string{file}, nil)
	if err == nil {
		report, err = Run(tests, Options{})
	}
	if err != nil || report.Summary != (Summary{Passed: 2}) || *tests[0].Steps[1].Expect.AuditAnnotations["owned/name"] != "c" {
		t.Errorf("afterwards: %+v, %v", report, err)
	}
}
