package check

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

// phase orders objects so that each finds in place what its verdict depends on.
type phase int

// Policies come as early as their parameters allow, so that they also judge
// CRDs, Namespaces and RBAC, as they do on a cluster that has them already.
const (
	phaseParamDefinitions phase = iota
	phaseParamNamespaces
	phaseParams
	phasePolicies
	phasePolicyBindings
	phaseDefinitions
	phaseNamespaces
	phaseLimitsAndClasses
	phaseAccountsAndRoles
	phaseRoleBindings
	phaseFixedAddresses
	phaseOthers
	phaseWorkloads
	phaseCount
)

const (
	admissionGroup = "admissionregistration.k8s.io"
	rbacGroup      = "rbac.authorization.k8s.io"
)

var (
	definitionKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	namespaceKind  = schema.GroupKind{Kind: "Namespace"}
	secretKind     = schema.GroupKind{Kind: "Secret"}
)

var phaseOfKind = map[schema.GroupKind]phase{
	{Group: admissionGroup, Kind: "ValidatingAdmissionPolicy"}:        phasePolicies,
	{Group: admissionGroup, Kind: "MutatingAdmissionPolicy"}:          phasePolicies,
	{Group: admissionGroup, Kind: "ValidatingAdmissionPolicyBinding"}: phasePolicyBindings,
	{Group: admissionGroup, Kind: "MutatingAdmissionPolicyBinding"}:   phasePolicyBindings,
	{Group: admissionGroup, Kind: "ValidatingWebhookConfiguration"}:   phasePolicyBindings,
	{Group: admissionGroup, Kind: "MutatingWebhookConfiguration"}:     phasePolicyBindings,

	definitionKind: phaseDefinitions,
	{Group: "apiregistration.k8s.io", Kind: "APIService"}: phaseDefinitions,
	namespaceKind: phaseNamespaces,

	{Kind: "ResourceQuota"}: phaseLimitsAndClasses,
	{Kind: "LimitRange"}:    phaseLimitsAndClasses,
	{Kind: "Node"}:          phaseLimitsAndClasses,
	{Group: "scheduling.k8s.io", Kind: "PriorityClass"}: phaseLimitsAndClasses,
	{Group: "node.k8s.io", Kind: "RuntimeClass"}:        phaseLimitsAndClasses,
	{Group: "storage.k8s.io", Kind: "StorageClass"}:     phaseLimitsAndClasses,
	{Group: "networking.k8s.io", Kind: "IngressClass"}:  phaseLimitsAndClasses,
	{Group: "networking.k8s.io", Kind: "ServiceCIDR"}:   phaseLimitsAndClasses,
	{Group: "resource.k8s.io", Kind: "DeviceClass"}:     phaseLimitsAndClasses,

	{Kind: "ServiceAccount"}:                       phaseAccountsAndRoles,
	{Group: rbacGroup, Kind: "Role"}:               phaseAccountsAndRoles,
	{Group: rbacGroup, Kind: "ClusterRole"}:        phaseAccountsAndRoles,
	{Group: rbacGroup, Kind: "RoleBinding"}:        phaseRoleBindings,
	{Group: rbacGroup, Kind: "ClusterRoleBinding"}: phaseRoleBindings,
}

// phases groups entries by phase, each in file order.
func (a *applier) phases(entries []*entry) [phaseCount][]*entry {
	params := findParams(a.around(entries, admissionGroup))
	paramNamespaces := map[string]bool{}
	for _, e := range entries {
		if params.include(e.item.Object) {
			paramNamespaces[cmp.Or(e.target.Namespace, a.Namespace)] = true
		}
	}

	var phases [phaseCount][]*entry
	for _, e := range entries {
		object, kind := e.item.Object, e.target.Kind.GroupKind()
		at, listed := phaseOfKind[kind]
		switch {
		case kind == definitionKind && params.haveKind(definedKind(object)):
			at = phaseParamDefinitions
		case kind == namespaceKind && paramNamespaces[e.target.Name]:
			at = phaseParamNamespaces
		case params.include(object):
			at = phaseParams
		case listed:
		case workload.PodSpecPath(kind) != nil:
			at = phaseWorkloads
		case kind == schema.GroupKind{Kind: "Service"} && asksForAddress(object):
			at = phaseFixedAddresses
		default:
			at = phaseOthers
		}
		phases[at] = append(phases[at], e)
	}
	return phases
}

func text(object server.Object, keys ...string) string {
	value, _, _ := unstructured.NestedString(object.Object, keys...)
	return value
}

func definedKind(definition server.Object) schema.GroupKind {
	return schema.GroupKind{Group: text(definition, "spec", "group"), Kind: text(definition, "spec", "names", "kind")}
}

// asksForAddress reports whether a Service draws on a range that is small, or names a value in one.
func asksForAddress(service server.Object) bool {
	_, listsAddresses, _ := unstructured.NestedFieldNoCopy(service.Object, "spec", "clusterIPs")
	address, kind := text(service, "spec", "clusterIP"), text(service, "spec", "type")
	return kind == "NodePort" || kind == "LoadBalancer" || listsAddresses || address != "" && address != "None"
}

// identity is what makes two manifests the same object.
type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

func (e *entry) identity() identity {
	id := identity{e.target.Kind.GroupKind(), e.target.Namespace, e.target.Name}
	if id.name == "" {
		id.name = e.item.Object.GetGenerateName()
	}
	return id
}

// markRepeats makes a dry run of each object that a later file holds again, so that both are judged as they stand.
func markRepeats(phase []*entry) {
	phase = slices.DeleteFunc(slices.Clone(phase), func(e *entry) bool { return e.untracked })
	lastFile := map[identity]string{}
	for _, e := range phase {
		lastFile[e.identity()] = e.item.Document.File
	}
	for _, e := range phase {
		e.dryRun = lastFile[e.identity()] != e.item.Document.File
	}
}

// lanes splits a phase into lists that can be applied in parallel: no object's verdict depends on one in another list.
func (a *applier) lanes(phase []*entry) [][]*entry {
	// Anyone else's rights may change with each object.
	serial := !slices.Contains(a.User.Info().GetGroups(), user.SystemPrivilegedGroup)
	var lanes [][]*entry
	laneOf := map[identity]int{}
	for _, e := range phase {
		kind, shared := e.target.Kind.GroupKind(), e.identity()
		switch {
		case serial || kind == schema.GroupKind{Kind: "Service"} && asksForAddress(e.item.Object): // the ranges are the cluster's
			shared = identity{}
		case kind == definitionKind: // names must be unique within a group
			shared = identity{kind: kind, name: definedKind(e.item.Object).Group}
		case kind.Kind == "ClusterRole" || kind.Kind == "PriorityClass": // aggregation; one global default
			shared = identity{kind: kind}
		case kind.Kind == "ResourceQuota" || kind.Kind == "LimitRange" || a.cluster.HasQuota(e.target.Namespace):
			shared = identity{namespace: e.target.Namespace}
		case e.untracked:
			lanes = append(lanes, []*entry{e})
			continue
		}
		if _, ok := laneOf[shared]; !ok {
			laneOf[shared] = len(lanes)
			lanes = append(lanes, nil)
		}
		lanes[laneOf[shared]] = append(lanes[laneOf[shared]], e)
	}
	return lanes
}
