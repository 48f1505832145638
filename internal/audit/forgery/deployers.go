package forgery

import (
	"regexp"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// deployer is a GitOps controller, which sends what the objects of a kind describe.
type deployer struct {
	kind schema.GroupVersionKind
	// orders returns the objects by which an actor could have an installation act for it.
	orders func(*moves, *installation, *actor) []order
	// managers holds its names in managedFields.
	managers []string
	// usual is the account that its own manifests give it, and names matches that of any installation.
	usual rbacv1.Subject
	names *regexp.Regexp
}

// remoteArgoAccount is the one by which an Argo CD in another cluster writes to this one.
const remoteArgoAccount = "argocd-manager"

var (
	applicationKind = schema.GroupVersionKind{Group: "argoproj.io", Version: "v1alpha1", Kind: "Application"}
	argoAccount     = accountSubject("argocd", "argocd-application-controller")
	argoNames       = regexp.MustCompile(`argocd-application-controller$|^` + remoteArgoAccount + `$`)
)

var deployers = []deployer{
	{
		kind:     schema.GroupVersionKind{Group: "kustomize.toolkit.fluxcd.io", Version: "v1", Kind: "Kustomization"},
		orders:   (*moves).fluxOrders,
		managers: []string{"kustomize-controller"},
		usual:    accountSubject("flux-system", "kustomize-controller"), names: regexp.MustCompile(`^kustomize-controller$`),
	},
	{
		kind:     schema.GroupVersionKind{Group: "helm.toolkit.fluxcd.io", Version: "v2", Kind: "HelmRelease"},
		orders:   (*moves).fluxOrders,
		managers: []string{"helm-controller"},
		usual:    accountSubject("flux-system", "helm-controller"), names: regexp.MustCompile(`^helm-controller$`),
	},
	{
		kind:     applicationKind,
		orders:   (*moves).argoOrders,
		managers: []string{"argocd-controller", "argocd-application-controller"},
		usual:    argoAccount, names: argoNames,
	},
}

// proxies holds the other kinds whose writer has a controller send something. The cluster's own objects do not come from them.
var proxies = []deployer{
	{kind: applicationKind.GroupVersion().WithKind("ApplicationSet"), orders: (*moves).applicationSetOrders, usual: argoAccount, names: argoNames},
	{
		kind: schema.GroupVersionKind{Group: kyvernoGroup, Version: "v1", Kind: "Policy"}, orders: (*moves).generateOrders,
		names: regexp.MustCompile(`kyverno.*-background-controller$`),
	},
}

// generateOrders has Kyverno write within the namespace of a Policy. Kyverno checks its own rights for that, and not the writer's.
func (ms *moves) generateOrders(in *installation, a *actor) (orders []order) {
	for _, namespace := range ms.namespacesToOrderIn(in, a) {
		rule := fields{
			"name": "forged", "match": fields{"any": []any{fields{"resources": fields{"kinds": []any{"ServiceAccount"}, "names": []any{"default"}}}}},
			"generate": fields{"apiVersion": "v1", "kind": "ConfigMap", "namespace": namespace, "name": last, "data": fields{}, "generateExisting": true},
		}
		within := project{name: "Policy in " + namespace}
		orders = append(orders, order{namespace: namespace, spec: fields{"rules": []any{rule}}, as: ms.confined(in.account, a.beneficiary(), within, []string{namespace})})
	}
	return orders
}

func accountSubject(namespace, name string) rbacv1.Subject {
	return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}
}

// ownAccounts returns the accounts that have a deployer's name and a binding.
func (w *world) ownAccounts(d deployer) (accounts []*actor) {
	for _, subject := range w.subjects {
		if a := w.actorFor(subject); a.subject.Kind == rbacv1.ServiceAccountKind && d.names.MatchString(a.subject.Name) {
			accounts = append(accounts, a)
		}
	}
	return accounts
}

// borrowedAccounts returns those that a deployer's objects tell it to act as.
func (w *world) borrowedAccounts(d deployer) (accounts []*actor) {
	for _, object := range w.given[d.kind.GroupKind()] {
		if name := objpath.Of("spec", "serviceAccountName").Text(object.Object); name != "" {
			accounts = append(accounts, w.actorFor(accountSubject(orDefault(object.GetNamespace()), name)))
		}
	}
	return distinct(accounts)
}
