package authz

import (
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/informer"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

func kubeadmChain(t *testing.T) *Chain {
	t.Helper()
	db, installed := store.New(nil), Kubeadm()
	for resource, objects := range map[string][]runtime.Object{
		"clusterroles": installed.AllClusterRoles(), "clusterrolebindings": installed.AllClusterRoleBindings(),
		"roles": installed.AllRoles(), "rolebindings": installed.AllRoleBindings(),
	} {
		for _, object := range objects {
			db.Table(schema.GroupResource{Group: rbacv1.GroupName, Resource: resource}).Put(codec.Encode(object))
		}
	}
	chain, err := New(informer.NewFactory(db), nil)
	if err != nil {
		t.Fatal(err)
	}
	return chain
}

func question(name, group, verb, resource, namespace, object string) authorizer.AttributesRecord {
	return authorizer.AttributesRecord{
		User: &user.DefaultInfo{Name: name, Groups: []string{group}}, ResourceRequest: true, Verb: verb, Resource: resource, Namespace: namespace, Name: object,
	}
}

func TestExplainNamesWhatDecides(t *testing.T) {
	chain := kubeadmChain(t)
	chain.Listed = func(a authorizer.Attributes) []Holder {
		if a.GetVerb() != "use" {
			return nil
		}
		return []Holder{{rbacv1.Subject{Kind: rbacv1.GroupKind, Name: "listed"}, "a list"}}
	}
	const joining = "system:bootstrappers:kubeadm:default-node-token"
	for _, test := range []struct {
		asked   authorizer.AttributesRecord
		allowed bool
		why     string
	}{
		{question("a", "system:masters", "delete", "pods", "shop", ""), true, "system:masters"},
		{question("a", "kubeadm:cluster-admins", "delete", "pods", "shop", ""), true, `ClusterRoleBinding "kubeadm:cluster-admins"`},
		{question("a", joining, "get", "nodes", "", "n1"), true, "kubeadm:get-nodes"},
		{question("a", joining, "list", "nodes", "", ""), false, "no binding or grant"},
		{question("system:anonymous", "", "get", "configmaps", "kube-public", "cluster-info"), true, "kubeadm:bootstrap-signer-clusterinfo"},
		{question("system:anonymous", "", "get", "configmaps", "kube-public", "other"), false, "no binding or grant"},
		{question("system:serviceaccount:kube-system:coredns", "", "watch", "services", "", ""), true, "system:coredns"},
		{question("system:node:n1", "system:nodes", "get", "configmaps", "kube-system", "kubelet-config"), true, "kubeadm:kubelet-config"},
		{question("a", "listed", "use", "things", "", "x"), true, "a list"},
		{question("a", "others", "use", "things", "", "x"), false, "no binding or grant"},
	} {
		if allowed, why := chain.Explain(test.asked); allowed != test.allowed || !strings.Contains(why, test.why) {
			t.Errorf("may %s? got %v, since %s", Describe(test.asked), allowed, why)
		}
	}
}

func TestEveryInstalledBindingHasItsRole(t *testing.T) {
	for _, binding := range kubeadmChain(t).Bindings("") {
		if len(binding.Rules) == 0 {
			t.Errorf("%s gives nothing", binding)
		}
	}
}

func TestAggregationSettles(t *testing.T) {
	role := func(name, label, selects, verb string) *rbacv1.ClusterRole {
		r := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"part-of": label}}}
		if selects != "" {
			r.AggregationRule = &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: map[string]string{"part-of": selects}}}}
		}
		if verb != "" {
			r.Rules = []rbacv1.PolicyRule{{Verbs: []string{verb}}}
		}
		return r
	}
	for name, test := range map[string]struct {
		roles []*rbacv1.ClusterRole
		want  []string
	}{
		"by name, with no repeats": {[]*rbacv1.ClusterRole{role("a", "", "a", ""), role("z", "a", "", "get"), role("y", "a", "", "list"), role("x", "a", "", "get")}, []string{"get", "list"}},
		"through another":          {[]*rbacv1.ClusterRole{role("a", "", "a", ""), role("b", "a", "b", ""), role("c", "b", "", "get")}, []string{"get"}},
		"in a circle":              {[]*rbacv1.ClusterRole{role("a", "b", "a", ""), role("b", "a", "b", "get")}, []string{"get"}},
	} {
		var verbs []string
		for _, rule := range Aggregate(test.roles)["a"] {
			verbs = append(verbs, rule.Verbs...)
		}
		if !slices.Equal(verbs, test.want) {
			t.Errorf("%s: got %q, want %q", name, verbs, test.want)
		}
	}
}
