package engine

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubeverdict/kubeverdict/internal/engine/enginetest"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

const (
	settings      = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}`
	forConfigMaps = `matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}`
	refuses       = `validations: [{expression: "false", message: never}]`
)

func native(action, paramKind, paramRef string) []string {
	const group = `{apiVersion: admissionregistration.k8s.io/v1, metadata: {name: p}, `
	return []string{
		group + `kind: ValidatingAdmissionPolicy, spec: {` + paramKind + forConfigMaps + `, ` + refuses + `}}`,
		group + `kind: ValidatingAdmissionPolicyBinding, spec: {` + paramRef + `policyName: p, validationActions: [` + action + `]}}`,
	}
}

func constraint(body, spec string) []string {
	return []string{
		`{apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, metadata: {name: rule}, spec: {crd: {spec: {names: {kind: Rule}}},
  targets: [{target: admission.k8s.gatekeeper.sh, rego: "package rule\nviolation[{\"msg\": \"never\"}] { ` + body + ` }"}]}}`,
		`{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Rule, metadata: {name: p}, spec: {` + spec + `}}`,
	}
}

func clusterPolicy(rule string) string {
	return `{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}, spec: {rules: [{name: r, match: {resources: {kinds: [ConfigMap]}}, ` + rule + `}]}}`
}

func create(t *testing.T, enforce bool, state ...string) *server.Response {
	t.Helper()
	cluster, err := server.New(server.Options{Engines: For("", false), PartialState: true, EnforceAudited: enforce})
	if err != nil {
		t.Fatal(err)
	}
	enginetest.Load(t, cluster, state...)
	return cluster.Do(enginetest.Request(t, server.Create, settings))
}

func TestAPolicyInAuditModeIsRecordedOrEnforced(t *testing.T) {
	for name, c := range map[string]struct {
		state     []string
		policy    string
		isUnknown bool
	}{
		"a binding that audits": {state: native("Audit", "", ""), policy: "ValidatingAdmissionPolicy p"},
		"one that warns":        {state: native("Warn, Audit", "", ""), policy: "ValidatingAdmissionPolicy p"},
		"one with no parameters": {
			state:  native("Audit", "paramKind: {apiVersion: v1, kind: Node}, ", "paramRef: {name: a, parameterNotFoundAction: Deny}, "),
			policy: "ValidatingAdmissionPolicy p", isUnknown: true,
		},
		"a dry run":               {state: constraint("true", "enforcementAction: dryrun"), policy: "Rule p"},
		"a constraint that warns": {state: constraint("true", "enforcementAction: warn"), policy: "Rule p"},
		"one for the audit alone": {
			state:  constraint("true", "enforcementAction: scoped, scopedEnforcementActions: [{action: deny, enforcementPoints: [{name: audit.gatekeeper.sh}]}]"),
			policy: "Rule p",
		},
		"one that does not compile": {state: constraint("(", "enforcementAction: dryrun"), policy: "Rule p", isUnknown: true},
		"a ValidatingPolicy": {
			state:  []string{`{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {name: p}, spec: {validationActions: [Audit], ` + forConfigMaps + `, ` + refuses + `}}`},
			policy: "ValidatingPolicy p",
		},
		"a ClusterPolicy":           {state: []string{clusterPolicy("validate: {message: never, deny: {}}")}, policy: "ClusterPolicy p"},
		"one that needs signatures": {state: []string{clusterPolicy("validate: {manifests: {attestors: [{}]}}")}, policy: "ClusterPolicy p", isUnknown: true},
	} {
		t.Run(name, func(t *testing.T) {
			audited, enforced := create(t, false, c.state...), create(t, true, c.state...)
			found := audited.Trace.Audited
			if enginetest.VerdictOf(audited) != enginetest.Allowed || len(found) != 1 || found[0].Policy.String() != c.policy || (found[0].Unknown != "") != c.isUnknown {
				t.Fatalf("it is %s, and the trace has %+v", enginetest.VerdictOf(audited), found)
			}
			if len(enforced.Trace.Audited)+len(enforced.Warnings) > 0 {
				t.Errorf("when enforced, it still audits %+v and warns of %q", enforced.Trace.Audited, enforced.Warnings)
			}
			denials := enforced.Trace.PolicyDenials
			switch {
			case c.isUnknown && len(enforced.Trace.Undecided)+len(enforced.Trace.MissingParams) != 1:
				t.Errorf("when enforced, nothing is in doubt: %+v", enforced.Trace)
			case !c.isUnknown && (enforced.Allowed() || len(denials) != 1 || denials[0].String() != found[0].Denial.String()):
				t.Errorf("when enforced, the denials are %+v, and not %s", denials, found[0].Denial)
			}
		})
	}
}

func TestADenialThatAMutationMightMendIsUnknown(t *testing.T) {
	mutation := clusterPolicy(`mutate: {patchStrategicMerge: {data: {nonce: "{{ random('[a-z]') }}"}}}`)
	for _, guard := range [][]string{native("Deny", "", ""), constraint("true", "")} {
		if response := create(t, false, guard...); enginetest.VerdictOf(response) != enginetest.Denied {
			t.Errorf("alone, the guard gives %s", enginetest.VerdictOf(response))
		}
		if response := create(t, false, append(slices.Clip(guard), mutation)...); !strings.Contains(response.Unknown, "ClusterPolicy p") {
			t.Errorf("after the mutation, it gives %s: %s", enginetest.VerdictOf(response), response.Unknown)
		}
	}
}
