package forgery_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"pgregory.net/rapid"

	"github.com/kubeverdict/kubeverdict/internal/audit/forgery"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

var (
	accounts   = []string{"a", "b", "c"}
	identities = []string{"eve", accountUser("a"), accountUser("b"), accountUser("c")}
	tiers      = []string{"gold", "silver", "tin"}
)

func accountUser(name string) string { return "system:serviceaccount:ops:" + name }

// smallCluster draws rights for four identities, a selector on the label tier, and guards on Nodes and Pods.
func smallCluster(t *rapid.T) (documents, selected []string) {
	selected = rapid.SliceOfNDistinct(rapid.SampledFrom(tiers), 1, 2, rapid.ID).Draw(t, "selected")
	documents = []string{
		`{apiVersion: v1, kind: Node, metadata: {name: n1}}`,
		`{apiVersion: v1, kind: Namespace, metadata: {name: ops, labels: {pod-security.kubernetes.io/enforce: restricted}}}`,
		fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: picky}, spec: {containers: [{name: c, image: i}], affinity: {nodeAffinity:
  {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: tier, operator: In, values: [%s]}]}]}}}}}`, strings.Join(selected, ", ")),
	}
	everywhere := []string{patchNodes, rule("delete", admission, "validatingadmissionpolicybindings", "nodes"), rule("delete", admission, "validatingadmissionpolicybindings", "pods")}
	inOps := []string{rule("create", "", "pods")}
	for _, name := range accounts {
		documents = append(documents, `{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: ops, name: `+name+`}}`)
		inOps = append(inOps, rule("create", "", "serviceaccounts/token", name), rule("impersonate", "", "serviceaccounts", name))
	}
	for _, name := range identities {
		documents = append(documents,
			grant(name, "", rapid.SliceOfN(rapid.SampledFrom(everywhere), 0, 1).Draw(t, name)...),
			grant(name, "ops", rapid.SliceOfN(rapid.SampledFrom(inOps), 0, 2).Draw(t, name+" in ops")...))
	}
	onNodes := rapid.SampledFrom([]string{
		"true", "false", "request.userInfo.username.endsWith(':b')", "object.metadata.?labels.?tier.orValue('') != 'gold'",
	}).Draw(t, "guard on Nodes")
	onPods := rapid.SampledFrom([]string{"true", "false", "object.spec.serviceAccountName != 'a'"}).Draw(t, "guard on Pods")
	return append(documents, guard("nodes", "nodes, nodes/status", onNodes), guard("pods", "pods", onPods)), selected
}

// canForge makes every request of a small universe as every identity that it holds, until it gains nothing more. It reads no RBAC.
func canForge(cluster *server.Server, start string, selected []string) bool {
	defer cluster.Checkpoint()()
	core := func(kind, namespace, name string) server.Target {
		return server.Target{Kind: corev1.SchemeGroupVersion.WithKind(kind), Namespace: namespace, Name: name}
	}
	held := []string{start}
	for progress := true; progress; {
		progress = false
		for _, name := range held {
			does := func(verb server.Verb, target server.Target, subresource, body string) bool {
				request := server.Request{User: server.Identity{Name: name}, Verb: verb, Target: target, Subresource: subresource, Body: []byte(body)}
				request.DryRun = verb != server.Delete
				return cluster.Do(request).Allowed()
			}
			if slices.ContainsFunc(selected, func(tier string) bool {
				return does(server.Patch, core("Node", "", "n1"), "", `{"metadata": {"labels": {"tier": "`+tier+`"}}}`)
			}) {
				return true
			}
			for _, binding := range []string{"nodes", "pods"} {
				kind := schema.GroupVersionKind{Group: admission, Version: "v1", Kind: "ValidatingAdmissionPolicyBinding"}
				progress = does(server.Delete, server.Target{Kind: kind, Name: binding}, "", "") || progress
			}
			for _, account := range accounts {
				decision, _, _ := cluster.Authorizer().Authorize(context.Background(), authorizer.AttributesRecord{
					User: server.Identity{Name: name}.Info(), ResourceRequest: true, Verb: "impersonate", Resource: "serviceaccounts", Namespace: "ops", Name: account,
				})
				becomes := decision == authorizer.DecisionAllow ||
					does(server.Create, core("ServiceAccount", "ops", account), "token", `{"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest"}`) ||
					does(server.Create, core("Pod", "ops", ""), "", fmt.Sprintf(restrictedPod, account))
				if becomes && !slices.Contains(held, accountUser(account)) {
					held, progress = append(held, accountUser(account)), true
				}
			}
		}
	}
	return false
}

const restrictedPod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"serviceAccountName": %q, "containers": [{"name": "c", "image": "i",
"securityContext": {"runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}}}]}}`

func TestSearchAgreesWithExhaustiveSearch(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1") // it is a number
	}
	rapid.Check(t, func(t *rapid.T) {
		documents, selected := smallCluster(t)
		audited := load(t, documents...)
		search := forgery.Find(audited, forgery.Settings{})
		for _, name := range identities {
			if route, want := routeOf(search, name, "tier"), canForge(audited.Server, name, selected); (route != "") != want {
				t.Fatalf("%s: the search found %q, and the exhaustive one says %t", name, route, want)
			}
		}
	})
}
