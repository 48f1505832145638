package labels

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeverdict/kubeverdict/internal/input"
)

func predict(t *testing.T, options Options, manifests ...string) (*Report, error) {
	t.Helper()
	return Predict(input.Parse(input.File{Path: "state.yaml", Named: true}, []byte(strings.Join(manifests, "\n---\n"))).Items, options)
}

func first(t *testing.T, options Options, manifests ...string) Object {
	t.Helper()
	report, err := predict(t, options, manifests...)
	if err != nil {
		t.Fatal(err)
	}
	return report.Objects[0]
}

const (
	node = `{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {zone: a, feature.node.kubernetes.io/old: "true"},
  annotations: {nfd.node.kubernetes.io/feature-labels: old}}}`
	rules = `{apiVersion: nfd.k8s-sigs.io/v1alpha1, kind: NodeFeatureRule, metadata: {name: r}, spec: {rules: [
  {name: all, labels: {new: "true"}}, {name: usb, labels: {usb: "true"}, matchFeatures: [{feature: usb.device}]}]}}`
)

func TestWhy(t *testing.T) {
	for key, want := range map[string]string{
		"new":  `rule "all" of NodeFeatureRule r has no predicates, and matches every node`,
		"usb":  `rule "usb" of NodeFeatureRule r does not match: the node has no feature usb.device`,
		"old":  "a controller set it once, and removes it now",
		"zone": "it is stored on the object, and no controller sets it",
		"none": "nothing sets it",
	} {
		if diff := cmp.Diff([]string{want}, first(t, Options{Why: key}, node, rules).Why.Reasons); diff != "" {
			t.Errorf("%s (-want +got):\n%s", key, diff)
		}
	}
}

func TestMend(t *testing.T) {
	const want = "kubectl label --overwrite -- node/n1 feature.node.kubernetes.io/new=true feature.node.kubernetes.io/old-"
	if got := first(t, Options{}, node, rules).Mend; got != want {
		t.Errorf("got %s", got)
	}
}

func TestSuggest(t *testing.T) {
	const locked = "securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}"
	for container, want := range map[string]string{locked: "restricted", "": "baseline", "securityContext: {privileged: true}": "privileged"} {
		pod := "{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: a}, spec: {containers: [{name: a, image: a, " + container + "}]}}"
		got := first(t, Options{Suggest: true}, pod).Suggestion
		if string(got.Level) != want || (len(got.Blockers) == 0) != (want == "restricted") {
			t.Errorf("%s: got %+v, want %s", container, got, want)
		}
	}
}

func TestARuleThatCannotBeReadIsNamedAtItsLine(t *testing.T) {
	_, err := predict(t, Options{}, node, strings.Replace(rules, `"true"`, "true", 1))
	if err == nil || !strings.HasPrefix(err.Error(), "state.yaml:4") {
		t.Errorf("got %v", err)
	}
}
