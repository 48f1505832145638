package server

import (
	"net/http"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

func TestTheStageOfARefusal(t *testing.T) {
	s := serverHolding(t, Options{}, `{apiVersion: v1, kind: ConfigMap, metadata: {name: held}}`)
	held := Target{Kind: schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}, Name: "held"}
	const badQuantity = `{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {cpu: lots}}}`
	for name, test := range map[string]struct {
		response *Response
		want     Stage
	}{
		"an unknown field in a create": {sendYAML(t, s, Create, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dta: {}}`), StageDecoding},
		"an unknown field in an apply": {sendYAML(t, s, Apply, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dta: {}}`), StageDecoding},
		"a bad quantity in an apply":   {sendYAML(t, s, Apply, badQuantity), StageDecoding},
		"an unknown field in a patch":  {s.Do(Request{Verb: Patch, Target: held, PatchType: types.MergePatchType, Body: []byte(`{"dta": {}}`)}), StageDecoding},
		"a bad name":                   {sendYAML(t, s, Create, `{apiVersion: v1, kind: ConfigMap, metadata: {name: A}}`), StageValidation},
		"a name that is taken":         {sendYAML(t, s, Create, `{apiVersion: v1, kind: ConfigMap, metadata: {name: held}}`), StageConflict},
		"a missing namespace":          {sendYAML(t, s, Create, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: gone}}`), StageAdmission},
		"a stranger":                   {s.Do(Request{User: Identity{Name: "eve"}, Verb: Get, Target: held}), StageAuthorization},
	} {
		if got := test.response.Stage(); got != test.want {
			t.Errorf("%s: got stage %q, want %q: %s", name, got, test.want, test.response.Body)
		}
	}
}

func TestAPolicyIsNamedThoughNoValidationFailed(t *testing.T) {
	const (
		prefix = `{apiVersion: admissionregistration.k8s.io/v1, metadata: {name: broken}, `
		match  = `matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]}`
	)
	for name, state := range map[string][]string{
		"missing parameters": {
			prefix + `kind: ValidatingAdmissionPolicy, spec: {paramKind: {apiVersion: v1, kind: ConfigMap}, validations: [{expression: "true"}], ` + match + `}}`,
			prefix + `kind: ValidatingAdmissionPolicyBinding, spec: {policyName: broken, validationActions: [Deny], paramRef: {name: gone, parameterNotFoundAction: Deny}}}`,
		},
		"a mutation that fails": {
			prefix + `kind: MutatingAdmissionPolicy, spec: {mutations: [{patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'remove', path: '/gone'}]"}}], ` + match + `}}`,
			prefix + `kind: MutatingAdmissionPolicyBinding, spec: {policyName: broken}}`,
		},
	} {
		if response := sendYAML(t, serverHolding(t, Options{}, state...), Create, toyPod); !slices.Contains(response.DeniedBy(), "broken") {
			t.Errorf("%s: denied by %q: %s", name, response.DeniedBy(), response.Body)
		}
	}
}

func TestAConversionWebhookMakesTheAnswerUnknown(t *testing.T) {
	s := serverHolding(t, Options{}, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: boxes.example.com}, spec: {
		group: example.com, scope: Cluster, names: {plural: boxes, kind: Box},
		conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://convert.invalid"}}},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}, {name: v2, served: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
	for _, verb := range []Verb{Create, Apply} {
		for version, unknown := range map[string]bool{"v1": false, "v2": true} {
			response := sendYAML(t, s, verb, `{apiVersion: example.com/`+version+`, kind: Box, metadata: {name: `+string(verb)+version+`}}`)
			if (response.Unknown != "") != unknown {
				t.Errorf("%s in %s: unknown is %q: %s", verb, version, response.Unknown, response.Body)
			}
		}
	}
}

func TestATimeoutIsNoDenial(t *testing.T) {
	response := Refusal(http.StatusGatewayTimeout, metav1.StatusReasonTimeout, "request did not complete")
	response.conclude()
	if response.Unknown == "" {
		t.Error("a timeout passes for a verdict")
	}
}
