package grant_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/kubeverdict/kubeverdict/internal/grant"
	"github.com/kubeverdict/kubeverdict/internal/input"
)

// parse reads a grant to the group agents, whose one rule is on line 7 and is for Pods.
func parse(rule string) (grant.Grants, error) {
	g, err := grant.Parse(input.Parse(input.File{Path: "grant.yaml", Named: true}, []byte(`apiVersion: kubeverdict/v1
kind: SelectorGrant
metadata: {name: agents}
spec:
  subjects: [{kind: Group, name: agents}]
  rules:
  - {apiGroups: [""], resources: [pods], `+rule+`}
`)).Items[0])
	return grant.Grants{g}, err
}

func mustParse(t *testing.T, rule string) grant.Grants {
	t.Helper()
	grants, err := parse(rule)
	if err != nil {
		t.Fatalf("%s: %v", rule, err)
	}
	return grants
}

func TestBadRulesAreRefusedAtTheirLine(t *testing.T) {
	for rule, want := range map[string]string{
		`verbs: [get]`:                                        `applies no selector to "get"`,
		`verbs: [list], fieldselector: a=b`:                   "unknown field",
		`verbs: [list], fieldSelector: a != b`:                "takes no spaces",
		`verbs: [list], labelSelector: $(user)=a`:             "not in a key",
		`verbs: [list], labelSelector: a=$(group)`:            "the variables are",
		`verbs: [list], labelSelector: a=b, allObjects: true`: "either a selector or",
	} {
		if _, err := parse(rule); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "grant.yaml:7") {
			t.Errorf("%s: got %v, want %q", rule, err, want)
		}
	}
}

func TestWhatARuleAllows(t *testing.T) {
	for _, c := range []struct {
		rule, user, namespace, field, label string
		want                                bool
	}{
		{`fieldSelector: spec.nodeName=$(node)`, "system:node:n1", "", "spec.nodeName=n1", "", true},
		{`fieldSelector: spec.nodeName=$(node)`, "system:node:n1", "", "spec.nodeName=n2", "", false},
		{`fieldSelector: spec.nodeName=$(node)`, "ann", "", "spec.nodeName=", "", false},
		{`fieldSelector: metadata.namespace=$(namespace)`, "system:serviceaccount:shop:web", "shop", "", "", true},
		{`fieldSelector: metadata.namespace=$(namespace)`, "system:serviceaccount:shop:web", "bank", "", "", false},
		{`labelSelector: "owner in ($(user))"`, "ann", "", "", "owner=ann,tier=web", true},
		{`labelSelector: "owner in ($(user))"`, "ann,bob", "", "", "owner=bob", false},
		{`labelSelector: tier, namespaces: [shop]`, "ann", "shop", "", "tier=web", true},
		{`labelSelector: tier, namespaces: [shop]`, "ann", "", "", "tier=web", false},
		{`allObjects: true`, "ann", "", "", "", true},
	} {
		byLabel, _ := labels.ParseToRequirements(c.label)
		request := grant.RequestOf(authorizer.AttributesRecord{
			User: &user.DefaultInfo{Name: c.user, Groups: []string{"agents", user.NodesGroup}}, ResourceRequest: true, Verb: "list", Resource: "pods",
			Namespace: c.namespace, FieldSelectorRequirements: fields.ParseSelectorOrDie(c.field).Requirements(), LabelSelectorRequirements: byLabel,
		})
		if got := mustParse(t, "verbs: [list], "+c.rule).WhyAllowed(request) != ""; got != c.want {
			t.Errorf("%+v: allowed is %t", c, got)
		}
	}
}

func TestRulesWithNoSelector(t *testing.T) {
	earlier := mustParse(t, `verbs: [list, watch], namespaces: [shop, bank]`)
	for _, c := range []struct {
		rule         string
		warns, wider bool
	}{
		{`verbs: [list], labelSelector: a=b`, false, false},
		{`verbs: [list], allObjects: true`, false, false},
		{`verbs: [list], labelSelector: " "`, true, true},
		{`verbs: [list], namespaces: [shop]`, true, false},
		{`verbs: [list], namespaces: [shop, mall]`, true, true},
		{`verbs: [deletecollection], namespaces: [shop]`, true, true},
	} {
		grants := mustParse(t, c.rule)
		warnings, err := grants.Warnings(), grants.AddsUnlimitedAccess(earlier)
		if (len(warnings) == 1 && warnings[0].Line == 7) != c.warns || (err != nil) != c.wider {
			t.Errorf("%s: warnings %v, error %v", c.rule, warnings, err)
		}
	}
}
