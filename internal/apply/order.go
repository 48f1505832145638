package apply

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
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
	serviceKind   = schema.GroupKind{Kind: "Service"}
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
)

var phaseOfKind = map[schema.GroupKind]phase{
	{Group: admissionGroup, Kind: "ValidatingAdmissionPolicy"}:        phasePolicies,
	{Group: admissionGroup, Kind: "MutatingAdmissionPolicy"}:          phasePolicies,
	{Group: admissionGroup, Kind: "ValidatingAdmissionPolicyBinding"}: phasePolicyBindings,
	{Group: admissionGroup, Kind: "MutatingAdmissionPolicyBinding"}:   phasePolicyBindings,
	{Group: admissionGroup, Kind: "ValidatingWebhookConfiguration"}:   phasePolicyBindings,
	{Group: admissionGroup, Kind: "MutatingWebhookConfiguration"}:     phasePolicyBindings,

	cluster.DefinitionKind:                                phaseDefinitions,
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

// waves groups entries by the client's own order, each group in file order.
func waves(entries []*entry) [][]*entry {
	byWave := map[int][]*entry{}
	for _, e := range entries {
		byWave[e.Manifest.Wave] = append(byWave[e.Manifest.Wave], e)
	}
	var ordered [][]*entry
	for _, wave := range slices.Sorted(maps.Keys(byWave)) {
		ordered = append(ordered, byWave[wave])
	}
	return ordered
}

// engineRole returns what an entry's kind is to a policy engine. A kind that no engine serves is mere content.
func (p *pass) engineRole(e *entry) server.EngineKind {
	if !server.IsBuiltinGroup(e.Target.Kind.Group) {
		if engine, kind := p.cluster.Engines().Find(e.groupKind()); engine != nil {
			return kind
		}
	}
	return server.EngineKind{Role: server.RoleContent}
}

// engineReads returns all that the engines may read, once a wave's policies are stored.
func (p *pass) engineReads(wave []*entry) server.Reads {
	reads := p.cluster.EngineReads()
	for _, e := range wave {
		if p.engineRole(e).Configures() {
			reads = reads.Union(p.cluster.Engines().Reads(e.object()))
		}
	}
	return reads
}

// guardPhase returns the phase of a policy, or of what a policy needs.
func (p *pass) guardPhase(e *entry, params Params) (_ phase, isGuard bool) {
	switch at, role := phaseOfKind[e.groupKind()], p.engineRole(e).Role; {
	case params.include(e.object()) || role == server.RoleTemplate:
		return phaseParams, true
	case role == server.RolePolicy:
		return phasePolicies, true
	default:
		return at, at == phasePolicies || at == phasePolicyBindings
	}
}

// phases groups the entries of a wave by phase, each in file order.
func (p *pass) phases(wave []*entry, reads server.Reads) [phaseCount][]*entry {
	params := FindParams(p.session.objectsAround(wave))
	earlyNamespaces, earlyKinds := sets.New[string](), sets.New[schema.GroupKind]()
	for _, e := range wave {
		if params.include(e.object()) || p.engineRole(e).Configures() {
			earlyNamespaces.Insert(cmp.Or(e.Target.Namespace, p.sender.client.Namespace))
			earlyKinds.Insert(e.groupKind())
		}
	}

	var phases [phaseCount][]*entry
	for _, e := range wave {
		kind, role := e.groupKind(), p.engineRole(e).Role
		at, listed := phaseOfKind[kind]
		guards, isGuard := p.guardPhase(e, params)
		switch {
		case kind == cluster.DefinitionKind && (params.HaveKind(input.DefinedKind(e.object())) || earlyKinds.Has(input.DefinedKind(e.object()))):
			at = phaseParamDefinitions
		case kind == namespaceKind && earlyNamespaces.Has(e.Target.Name):
			at = phaseParamNamespaces
		case isGuard:
			at = guards
		case role == server.RoleNamespace:
			at = phaseNamespaces
		case listed:
		case workload.PodSpecPath(kind) != nil:
			at = phaseWorkloads
		case p.drawsOnRanges(e):
			at = phaseFixedAddresses
		case kind.Kind == "ConfigMap" && reads.Covers(kind): // A policy that reads them takes them as its settings.
			at = phaseLimitsAndClasses
		default:
			at = phaseOthers
		}
		phases[at] = append(phases[at], e)
	}
	return phases
}

func text(object server.Object, keys ...string) string {
	return objpath.Of(keys...).Text(object.Object)
}
