package forgery_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubeverdict/kubeverdict/internal/audit/forgery"
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

const (
	pci          = "node-restriction.kubernetes.io/pci"
	rbac         = "rbac.authorization.k8s.io"
	admission    = "admissionregistration.k8s.io"
	certificates = "certificates.k8s.io"
	labeller     = "system:serviceaccount:ops:labeller"
)

// fatal is what testing.T and rapid.T share.
type fatal interface {
	Fatalf(format string, args ...any)
}

func load(t fatal, documents ...string) forgery.Cluster {
	return loadWith(t, server.Options{}, documents...)
}

func loadWith(t fatal, options server.Options, documents ...string) forgery.Cluster {
	options.PartialState = true
	items := input.Parse(input.File{Path: "state.yaml", Named: true, IsState: true}, []byte(strings.Join(documents, "\n---\n"))).Items
	loaded, err := cluster.New(options, items)
	if err != nil {
		t.Fatalf("%v", err)
	}
	audited := forgery.Cluster{Server: loaded.Server, Options: loaded.Options}
	for _, item := range loaded.Items {
		audited.Given = append(audited.Given, item.Object)
	}
	return audited
}

func rule(verbs, group, resources string, names ...string) string {
	return fmt.Sprintf("{verbs: [%s], apiGroups: [%q], resources: [%s], resourceNames: [%s]}", verbs, group, resources, strings.Join(names, ", "))
}

// grant gives a user some rules in a namespace, or for "" everywhere.
func grant(user, namespace string, rules ...string) string {
	kind, name := "Role", strings.ReplaceAll(user, ":", "-")
	if namespace == "" {
		kind = "ClusterRole"
	}
	return fmt.Sprintf(`{apiVersion: %[1]s/v1, kind: %[2]s, metadata: {name: %[3]s, namespace: %[4]q}, rules: [%[5]s]}
---
{apiVersion: %[1]s/v1, kind: %[2]sBinding, metadata: {name: %[3]s, namespace: %[4]q}, roleRef: {kind: %[2]s, name: %[3]s}, subjects: [{kind: User, name: %[6]q}]}`,
		rbac, kind, name, namespace, strings.Join(rules, ", "), user)
}

// guard is a policy on some resources, and its binding of the same name.
func guard(name, resources, expression string) string {
	var paramKind, paramRef string
	if strings.Contains(expression, "params") {
		paramKind, paramRef = "paramKind: {apiVersion: v1, kind: ConfigMap}, ", "paramRef: {name: params, namespace: ops, parameterNotFoundAction: Deny}, "
	}
	return fmt.Sprintf(`{apiVersion: %[1]s/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[2]s}, spec: {%[5]svalidations: [{expression: %[4]q}],
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, CONNECT], resources: [%[3]s]}]}}}
---
{apiVersion: %[1]s/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[2]s}, spec: {%[6]spolicyName: %[2]s, validationActions: [Deny]}}`,
		admission, name, resources, expression, paramKind, paramRef)
}

// ops has a label that a RuntimeClass trusts, and a restricted namespace whose account may write it.
var ops = `{apiVersion: v1, kind: Node, metadata: {name: n1}}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: pci}, handler: runc, scheduling: {nodeSelector: {` + pci + `: "true"}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: ops, labels: {pod-security.kubernetes.io/enforce: restricted}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: params, namespace: ops}, data: {users: ann}}
---
` + grant(labeller, "", patchNodes)

var patchNodes = rule("patch", "", "nodes")

const labellerRuns = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: labeller, namespace: ops},
  spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {serviceAccountName: labeller, containers: [{name: c, image: i}]}}}}`

func routeOf(search *forgery.Search, name, key string) string {
	for _, f := range search.Forgeries {
		if f.Label.Key == key && slices.Contains(f.By, name) {
			return f.Route
		}
	}
	return ""
}

func TestShortestRoute(t *testing.T) {
	everywhere := func(rules ...string) string { return grant("eve", "", rules...) }
	inOps := func(rules ...string) string { return grant("eve", "ops", rules...) }
	closed := guard("closed", "nodes, nodes/status", "'system:masters' in request.userInfo.groups")
	notThatAccount := guard("account", "pods", "object.spec.serviceAccountName != 'labeller'")
	const asLabeller = " account ops/labeller, then patching nodes"
	for name, c := range map[string]struct {
		state []string
		// want is eve's route; empty if she has none.
		want string
	}{
		"the direct route wins":           {[]string{everywhere(patchNodes, rule("impersonate", "", "users, groups"))}, "patching nodes"},
		"a reader":                        {[]string{everywhere(rule("get, list", "", "nodes, pods"))}, ""},
		"any group":                       {[]string{everywhere(rule("impersonate", "", "users, groups"))}, "impersonating group system:masters, then patching nodes"},
		"a group and no user":             {[]string{everywhere(rule("impersonate", "", "groups"))}, ""},
		"a group and one user":            {[]string{everywhere(rule("impersonate", "", "users, groups", "guest", "system:masters"))}, "impersonating group system:masters, then patching nodes"},
		"an account":                      {[]string{inOps(rule("impersonate", "", "serviceaccounts"))}, "impersonating" + asLabeller},
		"bind":                            {[]string{everywhere(rule("create, bind", rbac, "clusterroles, clusterrolebindings"))}, "binding ClusterRole cluster-admin, then patching nodes"},
		"a binding without bind":          {[]string{everywhere(rule("create", rbac, "clusterrolebindings"))}, ""},
		"joining a binding":               {[]string{everywhere(rule("patch, bind", rbac, "clusterroles, clusterrolebindings", "cluster-admin"))}, "joining a binding of ClusterRole cluster-admin, then patching nodes"},
		"escalate":                        {[]string{everywhere(rule("update, escalate", rbac, "clusterroles"))}, "escalating a role of their own, then patching nodes"},
		"escalate, then a token":          {[]string{inOps(rule("patch, escalate", rbac, "roles"))}, "escalating a role of their own, then impersonating" + asLabeller},
		"bind on roles that lead nowhere": {[]string{everywhere(rule("create", rbac, "rolebindings"), rule("bind", rbac, "clusterroles", "view", "system:discovery"))}, ""},
		"a token":                         {[]string{inOps(rule("create", "", "serviceaccounts/token"))}, "requesting a token of" + asLabeller},
		"another account's token":         {[]string{inOps(rule("create", "", "serviceaccounts/token", "default"))}, ""},
		"a token Secret":                  {[]string{inOps(rule("create, list", "", "secrets"))}, "creating a token Secret for" + asLabeller},
		"a Pod":                           {[]string{inOps(rule("create", "", "pods"))}, "creating a Pod that runs as" + asLabeller},
		"a guarded Pod":                   {[]string{inOps(rule("create", "", "pods")), notThatAccount}, ""},
		"a guard on images": {
			[]string{inOps(rule("create", "", "pods")), guard("images", "pods", "object.spec.containers.all(c, c.image.startsWith('r.example.com/'))")},
			"creating a Pod that runs as" + asLabeller,
		},
		"a CronJob":             {[]string{inOps(rule("create", "batch", "cronjobs"))}, "creating a CronJob that runs as" + asLabeller},
		"a guarded Job's Pod":   {[]string{inOps(rule("create", "batch", "jobs")), notThatAccount}, ""},
		"an edited Deployment":  {[]string{inOps(rule("patch", "apps", "deployments")), labellerRuns}, "patching a Deployment that runs as" + asLabeller},
		"exec":                  {[]string{inOps(rule("create", "", "pods/exec")), labellerRuns}, "running a command in a Pod of" + asLabeller},
		"exec with no Pod":      {[]string{inOps(rule("create", "", "pods/exec"))}, ""},
		"a guarded exec":        {[]string{inOps(rule("create", "", "pods/exec")), labellerRuns, guard("exec", "pods/exec", "false")}, ""},
		"a debug container":     {[]string{inOps(rule("patch", "", "pods/ephemeralcontainers")), labellerRuns}, "adding a container to a Pod of" + asLabeller},
		"the kubelet's own API": {[]string{everywhere(rule("get", "", "nodes/proxy")), labellerRuns}, "using nodes/proxy to run a command in a Pod of" + asLabeller},
		"the host, then a kubelet's token": {
			[]string{grant("eve", "default", rule("create", "", "pods")), labellerRuns},
			"creating a Pod that reads its kubelet's credentials, then requesting a token for a Pod of" + asLabeller,
		},
		"a certificate": {
			[]string{everywhere(rule("create, get, update, approve", certificates, "certificatesigningrequests, certificatesigningrequests/approval, signers"))},
			"approving a certificate for group kubeadm:cluster-admins, then patching nodes",
		},
		"a guard": {[]string{everywhere(patchNodes), closed}, ""},
		"an edited guard": {
			[]string{everywhere(patchNodes, rule("patch", admission, "validatingadmissionpolicies")), closed}, "patching ValidatingAdmissionPolicy closed, then patching nodes",
		},
		"all guards deleted at once": {
			[]string{everywhere(patchNodes, rule("deletecollection", admission, "validatingadmissionpolicies")), closed},
			"deleting ValidatingAdmissionPolicy closed, then patching nodes",
		},
		"a guard that another identity must pass": {
			[]string{everywhere(rule("delete", admission, "validatingadmissionpolicybindings")), inOps(rule("create", "", "serviceaccounts/token")), closed},
			"requesting a token of account ops/labeller, then deleting ValidatingAdmissionPolicyBinding closed, then patching nodes",
		},
		"edited parameters": {
			[]string{everywhere(patchNodes), inOps(rule("update", "", "configmaps")), guard("listed", "nodes", "request.userInfo.username in params.data.users.split(',')")},
			"updating ConfigMap ops/params, then patching nodes",
		},
		"deleted parameters refuse": {
			[]string{everywhere(patchNodes), inOps(rule("delete", "", "configmaps")), guard("listed", "nodes", "request.userInfo.username == params.data.users")}, "",
		},
		"a mutating policy":  {[]string{everywhere(rule("create", admission, "mutatingadmissionpolicies, mutatingadmissionpolicybindings"))}, "creating a mutating policy"},
		"a mutating webhook": {[]string{everywhere(rule("create", admission, "mutatingwebhookconfigurations"))}, "creating a mutating webhook"},
		"what trusts it":     {[]string{everywhere(rule("update", "node.k8s.io", "runtimeclasses"))}, "updating runtimeclasses"},
	} {
		if got := routeOf(forgery.Find(load(t, append(c.state, ops)...), forgery.Settings{Trust: []string{labeller}}), "eve", pci); got != c.want {
			t.Errorf("%s:\ngot  %q\nwant %q", name, got, c.want)
		}
	}
}

func TestWhatTrustsANamespacesLabel(t *testing.T) {
	const selector = "{matchLabels: {stage: prod}}"
	for truster, want := range map[string]bool{
		guard("p", "pods", "namespaceObject.metadata.labels.stage != 'prod'"): true,
		guard("p", "pods", "object.metadata.labels.stage != 'prod'"):          false,
		`{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p},
  spec: {rules: [{name: r, match: {any: [{resources: {kinds: [Pod], namespaceSelector: ` + selector + `}}]}}]}}`: true,
		`{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: g},
  spec: {listeners: [{allowedRoutes: {namespaces: {from: Selector, selector: ` + selector + `}}}]}}`: true,
		`{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: g},
  spec: {listeners: [{allowedRoutes: {namespaces: {from: Same, selector: ` + selector + `}}}]}}`: false,
	} {
		search := forgery.Find(load(t, truster, grant("eve", "default", rule("patch", "", "namespaces"))), forgery.Settings{})
		if got := routeOf(search, "eve", "stage") != ""; got != want {
			t.Errorf("%s\nforgeable: %t, want %t", truster, got, want)
		}
	}
}

func TestWhatTheFixLeaves(t *testing.T) {
	const worker = "system:serviceaccount:node-feature-discovery:nfd-worker"
	snp := `{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {amd.feature.node.kubernetes.io/snp: "true"}}}`
	deletesGuards := grant("eve", "", patchNodes, rule("delete", admission, "validatingadmissionpolicies"))
	for name, c := range map[string]struct {
		state    []string
		static   bool
		attacker string
		remains  bool
	}{
		"a new Namespace":        {[]string{grant("eve", "", rule("create", "", "namespaces"))}, false, "eve", false},
		"another Node's worker":  {[]string{snp, grant(worker, "node-feature-discovery", rule("create", "nfd.k8s-sigs.io", "nodefeatures"))}, false, worker, false},
		"a guard can be deleted": {[]string{deletesGuards}, false, "eve", true},
		"a static guard cannot":  {[]string{deletesGuards}, true, "eve", false},
	} {
		names := func(f *forgery.Forgery) bool { return slices.Contains(f.By, c.attacker) }
		search := forgery.Find(load(t, append(c.state, ops)...), forgery.Settings{})
		fix, err := search.Fix(c.static)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if !slices.ContainsFunc(search.Forgeries, names) || slices.ContainsFunc(fix.Remaining, names) != c.remains {
			t.Errorf("%s: %d forgeries before, and %d after", name, len(search.Forgeries), len(fix.Remaining))
		}
	}
}
