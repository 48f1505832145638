package access_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubeverdict/kubeverdict/internal/access"
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

func shop(t *testing.T) *cluster.Cluster {
	t.Helper()
	loaded, err := cluster.New(server.Options{}, input.Parse(input.File{Path: "shop.yaml", Named: true}, []byte(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: owner, namespace: shop}
rules:
  - {apiGroups: ["", apps], resources: [deployments/scale, namespaces, nodes], verbs: [patch]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [db], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: owner, namespace: shop}
roleRef: {kind: Role, name: owner}
subjects: [{kind: User, name: ann}]
---
apiVersion: kubeverdict/v1
kind: SelectorGrant
metadata: {name: own}
spec:
  subjects: [{kind: User, name: ann}]
  rules: [{apiGroups: [""], resources: [pods], verbs: [list], labelSelector: owner=$(user)}]
`)).Items)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func TestCanI(t *testing.T) {
	loaded := shop(t)
	for _, c := range []struct {
		question access.Question
		// want is the answer, then any alternatives, then the number of notes.
		want string
	}{
		{access.Question{Verb: "patch", Resource: "deploy", Subresource: "scale"}, "true [] 0"},
		{access.Question{Verb: "patch", Resource: "deploy/scale"}, "false [] 1"},
		{access.Question{Verb: "patch", Resource: "ns/shop"}, "true [] 0"},
		{access.Question{Verb: "patch", Resource: "ns/bank"}, "false [] 0"},
		{access.Question{Verb: "patch", Resource: "nodes"}, "false [] 0"},
		{access.Question{Verb: "list", Resource: "secrets/db"}, "true [] 0"},
		{access.Question{Verb: "list", Resource: "secrets"}, "false [metadata.name=db] 0"},
		{access.Question{Verb: "list", Resource: "pods"}, "false [owner=ann] 0"},
		{access.Question{Verb: "list", Resource: "pods", LabelSelector: "owner=ann,tier=web"}, "true [] 0"},
		{access.Question{Verb: "lsit", Resource: "widgets"}, "false [] 2"},
		{access.Question{Verb: "get", Resource: "/healthz"}, "true [] 0"},
	} {
		c.question.User.Name, c.question.Namespace = "ann", "shop"
		decision, err := access.CanI(loaded, c.question)
		if err != nil {
			t.Fatal(err)
		}
		var alternatives []string
		for _, alternative := range decision.Alternatives {
			alternatives = append(alternatives, alternative.FieldSelector+alternative.LabelSelector)
		}
		if got := fmt.Sprint(decision.Allowed, alternatives, len(decision.Notes)); got != c.want {
			t.Errorf("%+v: got %s, want %s", c.question, got, c.want)
		}
	}
}

func TestWhoCan(t *testing.T) {
	loaded := shop(t)
	for question, want := range map[string]string{
		"list secrets/db": "RoleBinding shop/owner, of Role owner",
		"list secrets":    "",
		"list pods":       "SelectorGrant own, only owner=$(user)",
	} {
		verb, resource, _ := strings.Cut(question, " ")
		holders, err := access.WhoCan(loaded, access.Question{Verb: verb, Resource: resource, Namespace: "shop"})
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		if i := slices.IndexFunc(holders.Subjects, func(holder access.Holder) bool { return holder.Name == "ann" }); i >= 0 {
			got = holders.Subjects[i].Through
			if only := holders.Subjects[i].Only; only != nil {
				got += ", only " + only.LabelSelector
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", question, got, want)
		}
	}
}
