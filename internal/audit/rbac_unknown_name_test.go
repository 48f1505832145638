package audit_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestUnknownNamesInRoles(t *testing.T) {
	for _, c := range []struct{ groups, resources, verbs, want string }{
		{`"", apps, extensions`, "pods, pods/log, deployments/scale, ingresses, '*/scale'", "get, '*'", ""},
		{"apps", "deployments/finalizers", "update", ""},
		{"policy", "podsecuritypolicies", "use", ""},
		{"coordination.k8s.io", "leasecandidates", "get", ""},
		{"example.com", "things", "frobnicate", ""},
		{"my-shop.example.com", "gadgets", "get", ""},
		{"authentication.k8s.io", "nodes, userextras/scopes", "'impersonate:arbitrary-node'", ""},
		{"my-shop.example.com", "widget", "get", `did you mean "widgets"`},
		{`""`, "deployments", "get", `it is in the group "apps"`},
		{`""`, "svc", "get", `did you mean "services"`},
		{`""`, "pods/logs", "get", `did you mean "log"`},
		{"v1", "pods", "get", `the core group is written ""`},
		{"networking", "ingresses", "get", `did you mean "networking.k8s.io"`},
		{`""`, "pods", "read", `the verb "read"`},
		{"example.com", "things", "lsit", `did you mean "list"`},
	} {
		role := fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r}, rules: [{apiGroups: [%s], resources: [%s], verbs: [%s]}]}",
			c.groups, c.resources, c.verbs)
		got := messagesOf(run(t, widgets+"---\n"+role), "rbac-unknown-name")
		if c.want == "" && len(got) > 0 || c.want != "" && (len(got) != 1 || !strings.Contains(got[0], c.want)) {
			t.Errorf("%s\nwant %q\ngot  %q", role, c.want, got)
		}
	}
}
