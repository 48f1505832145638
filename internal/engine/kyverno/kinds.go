package kyverno

import (
	"io/fs"

	"github.com/kyverno/kyverno/cmd/cli/kubectl-kyverno/data"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

const (
	celGroup  = "policies.kyverno.io"
	ruleGroup = "kyverno.io"
)

var (
	validatingKinds = []schema.GroupKind{
		{Group: celGroup, Kind: "ValidatingPolicy"}, {Group: celGroup, Kind: "NamespacedValidatingPolicy"}, imageKinds[0], imageKinds[1],
	}
	imageKinds        = []schema.GroupKind{{Group: celGroup, Kind: "ImageValidatingPolicy"}, {Group: celGroup, Kind: "NamespacedImageValidatingPolicy"}}
	mutatingKinds     = []schema.GroupKind{{Group: celGroup, Kind: "MutatingPolicy"}, {Group: celGroup, Kind: "NamespacedMutatingPolicy"}}
	generatingKinds   = []schema.GroupKind{{Group: celGroup, Kind: "GeneratingPolicy"}, {Group: celGroup, Kind: "NamespacedGeneratingPolicy"}}
	celExceptionKind  = schema.GroupKind{Group: celGroup, Kind: "PolicyException"}
	rulePolicyKinds   = []schema.GroupKind{{Group: ruleGroup, Kind: "ClusterPolicy"}, {Group: ruleGroup, Kind: "Policy"}}
	ruleExceptionKind = schema.GroupKind{Group: ruleGroup, Kind: "PolicyException"}
)

var info = server.EngineInfo{
	Name:      engineName,
	Generates: true,
	Kinds: []server.EngineKind{
		clusterWide(validatingKinds[0], "v1", "validatingpolicies", server.RolePolicy, "vpol"),
		namespaced(validatingKinds[1], "v1", "namespacedvalidatingpolicies", server.RolePolicy, "nvpol"),
		clusterWide(mutatingKinds[0], "v1", "mutatingpolicies", server.RolePolicy, "mpol"),
		namespaced(mutatingKinds[1], "v1", "namespacedmutatingpolicies", server.RolePolicy, "nmpol"),
		clusterWide(imageKinds[0], "v1", "imagevalidatingpolicies", server.RolePolicy, "ivpol"),
		namespaced(imageKinds[1], "v1", "namespacedimagevalidatingpolicies", server.RolePolicy, "nivpol"),
		namespaced(celExceptionKind, "v1", "policyexceptions", server.RoleTemplate),
		clusterWide(rulePolicyKinds[0], "v1", "clusterpolicies", server.RolePolicy, "cpol"),
		namespaced(rulePolicyKinds[1], "v1", "policies", server.RolePolicy, "pol"),
		namespaced(ruleExceptionKind, "v2", "policyexceptions", server.RoleTemplate, "polex"),
		clusterWide(generatingKinds[0], "v1", "generatingpolicies", server.RolePolicy, "gpol"),
		namespaced(generatingKinds[1], "v1", "namespacedgeneratingpolicies", server.RolePolicy, "ngpol"),
		clusterWide(schema.GroupKind{Group: celGroup, Kind: "DeletingPolicy"}, "v1", "deletingpolicies", server.RoleContent, "dpol"),
		namespaced(schema.GroupKind{Group: celGroup, Kind: "NamespacedDeletingPolicy"}, "v1", "namespaceddeletingpolicies", server.RoleContent, "ndpol"),
		clusterWide(schema.GroupKind{Group: ruleGroup, Kind: "ClusterCleanupPolicy"}, "v2", "clustercleanuppolicies", server.RoleContent, "ccleanpol"),
		namespaced(schema.GroupKind{Group: ruleGroup, Kind: "CleanupPolicy"}, "v2", "cleanuppolicies", server.RoleContent, "cleanpol"),
	},
	Webhooks: []string{"kyverno-resource-validating-webhook-cfg", "kyverno-resource-mutating-webhook-cfg"},
	Settings: []server.Target{configMap, admissionController},
}

func clusterWide(kind schema.GroupKind, version, resource string, role server.KindRole, shortNames ...string) server.EngineKind {
	return server.EngineKind{GroupVersionKind: kind.WithVersion(version), Resource: resource, Role: role, ShortNames: shortNames}
}

func namespaced(kind schema.GroupKind, version, resource string, role server.KindRole, shortNames ...string) server.EngineKind {
	served := clusterWide(kind, version, resource, role, shortNames...)
	served.Namespaced = true
	return served
}

// definitions holds the CRDs that have been read, by file name.
var definitions review.Memo[string, *apiextensionsv1.CustomResourceDefinition]

// Definition returns one of the CRDs that Kyverno's module embeds.
func (*plugin) Definition(kind schema.GroupKind) *apiextensionsv1.CustomResourceDefinition {
	_, served := server.Engines{Engine{}}.Find(kind)
	if served.Resource == "" {
		return nil
	}
	return definitions.Get(served.Group+"_"+served.Resource+".yaml", readDefinition)
}

// readDefinition cannot fail: the files are compiled in, and a test reads each.
func readDefinition(name string) *apiextensionsv1.CustomResourceDefinition {
	definition := &apiextensionsv1.CustomResourceDefinition{}
	text := review.Must(fs.ReadFile(review.Must(data.Crds()), name))
	return review.Must(definition, yaml.Unmarshal(text, definition))
}
