package server

import (
	"slices"
	"strings"
	"testing"
)

func TestRuntimeConfigTurnsVersionsOnAndOff(t *testing.T) {
	const beta = "admissionregistration.k8s.io/v1beta1"
	for name, test := range map[string]struct {
		config           map[string]string
		served, unserved []string
		fails            string
	}{
		"the default":  {served: []string{"autoscaling/v1"}, unserved: []string{beta}},
		"a beta":       {config: map[string]string{beta: "true"}, served: []string{beta + "/MutatingAdmissionPolicy"}},
		"no value":     {config: map[string]string{beta: ""}, served: []string{beta}},
		"one version":  {config: map[string]string{"autoscaling/v1": "false"}, served: []string{"autoscaling/v2"}, unserved: []string{"autoscaling/v1"}},
		"one resource": {config: map[string]string{"batch/v1/cronjobs": "false"}, served: []string{"batch/v1/Job"}, unserved: []string{"batch/v1/CronJob"}},
		"everything":   {config: map[string]string{"api/all": "true"}, served: []string{beta, "internal.apiserver.k8s.io/v1alpha1"}},
		"all but": {
			config: map[string]string{"api/all": "false", "api/v1": "true", "apps/v1": "true"},
			served: []string{"v1/Pod", "apps/v1"}, unserved: []string{"batch/v1", "apiextensions.k8s.io/v1"},
		},
		"an unknown group":   {config: map[string]string{"example.com/v1": "true"}, fails: "unknown api groups example.com/v1"},
		"an unknown version": {config: map[string]string{"apps/v9": "true"}, fails: "apps/v9"},
		"a bad value":        {config: map[string]string{"apps/v1": "maybe"}, fails: "invalid value"},
		"no core":            {config: map[string]string{"v1": "false"}, fails: "core API"},
	} {
		s, err := New(Options{RuntimeConfig: test.config})
		if err != nil || test.fails != "" {
			if err == nil || test.fails == "" || !strings.Contains(err.Error(), test.fails) {
				t.Errorf("%s: got the error %v, want %q", name, err, test.fails)
			}
			continue
		}
		versions := s.APIVersions()
		for _, version := range slices.Concat(test.served, test.unserved) {
			if want := slices.Contains(test.served, version); slices.Contains(versions, version) != want {
				t.Errorf("%s: %s should be served: %v", name, version, want)
			}
		}
	}
}

func TestABetaVersionCanBeApplied(t *testing.T) {
	s := serverHolding(t, Options{RuntimeConfig: map[string]string{"admissionregistration.k8s.io/v1beta1": "true"}})
	response := sendYAML(t, s, Apply, `{apiVersion: admissionregistration.k8s.io/v1beta1, kind: MutatingAdmissionPolicyBinding, metadata: {name: b}, spec: {policyName: p}}`)
	if !response.Allowed() {
		t.Error(response.Status)
	}
}
