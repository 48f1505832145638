package forgery

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

const defaultAccountFlag = "default-service-account"

var fluxInstanceKind = schema.GroupKind{Group: "fluxcd.controlplane.io", Kind: "FluxInstance"}

// fluxSettings is what confines one of Flux's controllers.
type fluxSettings struct {
	// seen is false if the input does not show how the controller is started.
	seen bool
	// impersonates is set if an object that names no account gets one of its own namespace, and not the controller's.
	impersonates     bool
	ownNamespaceOnly bool
}

// fluxSettingsOf reads the workloads that run as the controller, of which the loosest counts, or else what the Flux Operator is told.
func (ms *moves) fluxSettingsOf(in *installation) fluxSettings {
	found := fluxSettings{impersonates: true, ownNamespaceOnly: true}
	for _, w := range ms.workloads[in.home()] {
		if w.Spec.ServiceAccountName == in.account.subject.Name {
			account, _ := flagOf(w.Spec, defaultAccountFlag)
			everywhere, _ := flagOf(w.Spec, "watch-all-namespaces")
			found = fluxSettings{true, found.impersonates && account != "", found.ownNamespaceOnly && everywhere == "false"}
		}
	}
	if found.seen {
		return found
	}
	for _, instance := range ms.given[fluxInstanceKind] {
		if instance.GetNamespace() == in.home() {
			multitenant, _ := objpath.Of("spec", "cluster", "multitenant").Get(instance.Object)
			patches, _ := objpath.Of("spec", "kustomize", "patches").Get(instance.Object)
			// We do not apply the patches, so one that names the flag leaves the settings unseen.
			return fluxSettings{seen: multitenant == true || !strings.Contains(fmt.Sprint(patches), defaultAccountFlag), impersonates: multitenant == true}
		}
	}
	return fluxSettings{}
}

// fluxOrders has the controller act as itself, or as any account of the object's namespace.
func (ms *moves) fluxOrders(in *installation, a *actor) (orders []order) {
	settings, source := ms.fluxSettingsOf(in), fields{"kind": "GitRepository", "name": last}
	add := func(namespace string, as *actor, doubt string) {
		spec := fields{"interval": "10m", "prune": false, "sourceRef": source}
		if in.kind.Kind == "HelmRelease" {
			spec = fields{"interval": "10m", "chart": fields{"spec": fields{"chart": last, "sourceRef": source}}}
		}
		if as != in.account {
			spec["serviceAccountName"] = as.subject.Name
		}
		if !settings.ownNamespaceOnly || namespace == in.home() {
			orders = append(orders, order{namespace: namespace, spec: spec, as: ms.withoutNode(as), doubt: doubt})
		}
	}
	doubt := ""
	if !settings.seen {
		doubt = in.account.subject.Name + ", whose Deployment is not in the input, has --" + defaultAccountFlag
	}
	for _, namespace := range ms.namespacesToOrderIn(in, a) {
		if !settings.impersonates {
			add(namespace, in.account, doubt)
		}
	}
	for _, account := range ms.accountsWithin(a, in.rights...) {
		if namespace := account.subject.Namespace; in.account.may(impersonateAccount, namespace, account.subject.Name) != nil {
			named := *account // a copy, so that the controller's own is named too
			add(namespace, &named, "")
		}
	}
	return orders
}

// namespacesToOrderIn adds to a sample of an actor's namespaces the deployer's own, and those that have an object to edit.
func (ms *moves) namespacesToOrderIn(in *installation, a *actor) []string {
	namespaces := ms.namespacesWithin(a, in.rights...)
	if a.hasEverywhere(in.rights...) {
		namespaces = append(namespaces, in.home())
		for _, object := range ms.given[in.kind.GroupKind()] {
			namespaces = append(namespaces, orDefault(object.GetNamespace()))
		}
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}
