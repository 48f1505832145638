package running

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// This file says which fields name other objects.

// referredKinds gives the kind that a name stands for, by the last one or two keys that lead to it.
// Under a key that ends in Ref, Refs or From, a kind beside the name overrides it, and needs no row.
var referredKinds = map[[2]string]string{
	{"configMap", "name"}:                             "ConfigMap",
	{"configMapRef", "name"}:                          "ConfigMap",
	{"configMapKeyRef", "name"}:                       "ConfigMap",
	{"", "existingConfigMap"}:                         "ConfigMap",
	{"secret", "name"}:                                "Secret",
	{"secret", "secretName"}:                          "Secret",
	{"secretRef", "name"}:                             "Secret",
	{"secretKeyRef", "name"}:                          "Secret",
	{"certSecretRef", "name"}:                         "Secret",
	{"imagePullSecrets", "name"}:                      "Secret",
	{"tls", "secretName"}:                             "Secret",
	{"certificateRefs", "name"}:                       "Secret",
	{"", "existingSecret"}:                            "Secret",
	{"service", "name"}:                               "Service",
	{"backendRefs", "name"}:                           "Service",
	{"to", "name"}:                                    "Service",
	{"spec", "serviceName"}:                           "Service",
	{"parentRefs", "name"}:                            "Gateway",
	{"persistentVolumeClaim", "claimName"}:            "PersistentVolumeClaim",
	{"", "existingClaim"}:                             "PersistentVolumeClaim",
	{"spec", "volumeName"}:                            "PersistentVolume",
	{"spec", "nodeName"}:                              "Node",
	{"", "serviceAccountName"}:                        "ServiceAccount",
	{"", "priorityClassName"}:                         "PriorityClass",
	{"", "runtimeClassName"}:                          "RuntimeClass",
	{"", "storageClassName"}:                          "StorageClass",
	{"", "storageClass"}:                              "StorageClass",
	{"", "ingressClassName"}:                          "IngressClass",
	{"", "gatewayClassName"}:                          "GatewayClass",
	{"spec", "project"}:                               "AppProject",
	{"scaleTargetRef", "name"}:                        "Deployment",
	{"secretStoreRef", "name"}:                        "SecretStore",
	{"issuerRef", "name"}:                             "Issuer",
	{"providerRef", "name"}:                           "Provider",
	{"imageRepositoryRef", "name"}:                    "ImageRepository",
	{"middlewares", "name"}:                           "Middleware",
	{"annotations", "cert-manager.io/issuer"}:         "Issuer",
	{"annotations", "cert-manager.io/cluster-issuer"}: "ClusterIssuer",
}

// namingKeys holds the last keys of the table.
var namingKeys = sync.OnceValue(func() sets.Set[string] {
	keys := sets.New("policyName")
	for row := range referredKinds {
		keys.Insert(row[1])
	}
	return keys
})

func isClusterScoped(kind string) bool {
	return strings.HasSuffix(kind, "Class") || kind == "PersistentVolume" || kind == "Node" || kind == "Namespace" ||
		strings.HasPrefix(kind, "Cluster") && kind != "Cluster" || strings.HasSuffix(kind, "ClusterIssuer")
}

// referrers holds, by group, the kinds of which we know that what they name must exist, and in their own namespace unless they say otherwise.
// Any other kind may well name what it makes, or what its operator finds elsewhere.
var referrers = map[string][]string{
	"":                             {"Pod", "ReplicationController", "PersistentVolumeClaim"},
	"apps":                         {"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"},
	"batch":                        {"Job", "CronJob"},
	"autoscaling":                  {"HorizontalPodAutoscaler"},
	"networking.k8s.io":            {"Ingress"},
	"rbac.authorization.k8s.io":    {"RoleBinding", "ClusterRoleBinding"},
	"admissionregistration.k8s.io": {"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"},
	"apiregistration.k8s.io":       {"APIService"},
	gatewayGroup:                   {"Gateway", "HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"},
	"route.openshift.io":           {"Route"},
	"kustomize.toolkit.fluxcd.io":  {"Kustomization"},
	"helm.toolkit.fluxcd.io":       {"HelmRelease"},
	"argoproj.io":                  {"Application"},
	"external-secrets.io":          {"ExternalSecret"},
	"cert-manager.io":              {"Certificate"},
	"keda.sh":                      {"ScaledObject"},
}

// The fields of a spec that differ from the rest of it.
var (
	// foreignFields hold parts of other objects.
	foreignFields = sets.New("patches", "postRenderers", "healthChecks", "dependsOn", "ignoreDifferences", "metrics")
	// valueFields hold a chart's values, which say nothing more once the chart is rendered.
	valueFields = sets.New("values", "source", "sources")
	// bulkyKinds name nothing, or only within a text.
	bulkyKinds = sets.New("CustomResourceDefinition", "Secret", "ConfigMap", "ClusterRole", "Role", "PrometheusRule")
)

// reference is one name of another object.
type reference struct {
	finding.Subject
	at       objpath.Path
	strength strength
}

// strength says how sure we are that what a reference names must exist.
type strength uint8

const (
	optional strength = iota
	// likely is that of a field which only looks like a reference, as in a chart's values or a kind that we do not know.
	likely
	needed
)

// holder returns the map that has the name, and may have a key or a port too.
func (r reference) holder(t *thing) map[string]any {
	return r.at[:len(r.at)-1].Map(t.Object.Object)
}

func (r reference) isUnder(key string) bool {
	return slices.ContainsFunc(r.at, func(step objpath.Step) bool { return step.Key == key })
}

// referencesOf returns those of a manifest, in the order of their paths.
func referencesOf(t *thing, withValues bool) (references []reference) {
	if bulkyKinds.Has(t.Kind) {
		return nil
	}
	isReferrer, keys := slices.Contains(referrers[t.kind.Group], t.Kind), namingKeys()
	isWanted := func(at objpath.Path) bool {
		return len(at) != 2 || !isReferrer || !foreignFields.Has(at[1].Key) && (withValues || !valueFields.Has(at[1].Key))
	}
	t.eachText(isWanted, func(at objpath.Path, holder map[string]any, name string) {
		if name == "" || !keys.Has(at[len(at)-1].Key) || sight.HasPlaceholder(name) || strings.Contains(name, "{{") {
			return
		}
		ref := reference{Subject: finding.Subject{Kind: t.kindNamedAt(at, holder), Name: name}, strength: needed}
		namespace, _ := holder["namespace"].(string)
		if ref.Kind == "" || ref.Kind == "User" || ref.Kind == "Group" || sight.HasPlaceholder(namespace) {
			return
		}
		switch inValues := len(at) > 1 && valueFields.Has(at[1].Key); {
		case holder["optional"] == true:
			ref.strength = optional
		case inValues && isReferrer:
			ref.strength, namespace = likely, cmp.Or(namespace, t.text("spec", "targetNamespace"), t.text("spec", "destination", "namespace"))
		case !isReferrer || at[0].Key == "metadata" || at[len(at)-1].Key == "serviceName": // A StatefulSet runs without its Service.
			ref.strength = likely
		}
		if ref.at = slices.Clone(at); !isClusterScoped(ref.Kind) {
			ref.Namespace = cmp.Or(namespace, t.Namespace)
		}
		references = append(references, ref)
	})
	slices.SortFunc(references, func(a, b reference) int {
		return slices.CompareFunc(a.at, b.at, func(a, b objpath.Step) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Index, b.Index)) })
	})
	return references
}

func (t *thing) kindNamedAt(at objpath.Path, holder map[string]any) string {
	key, above := at[len(at)-1].Key, ""
	for i := len(at) - 2; i >= 0 && above == ""; i-- {
		above = at[i].Key
	}
	stated, _ := holder["kind"].(string)
	switch {
	case key == "policyName" && strings.HasSuffix(t.Kind, "Binding"):
		return strings.TrimSuffix(t.Kind, "Binding")
	case key != "name":
	case stated != "" && (strings.HasSuffix(above, "Ref") || strings.HasSuffix(above, "Refs") || strings.HasSuffix(above, "From") || above == "subjects"):
		return stated
	case holder["type"] == "configMap": // Many charts take a volume in this way.
		return "ConfigMap"
	case holder["type"] == "secret":
		return "Secret"
	}
	return cmp.Or(referredKinds[[2]string{above, key}], referredKinds[[2]string{"", key}])
}

// eachText visits, in no order, the annotations of a manifest and the strings outside its metadata and status.
// The path is valid only during the call. The holder is nil for an item of a list.
func (t *thing) eachText(isWanted func(objpath.Path) bool, visit func(at objpath.Path, holder map[string]any, text string)) {
	var walk func(at objpath.Path, holder map[string]any, value any)
	walk = func(at objpath.Path, holder map[string]any, value any) {
		if !isWanted(at) {
			return
		}
		switch value := value.(type) {
		case string:
			visit(at, holder, value)
		case map[string]any:
			for key, below := range value {
				if len(at) > 0 || key != "metadata" && key != "status" {
					walk(append(at, objpath.Step{Key: key}), value, below)
				}
			}
		case []any:
			for i, item := range value {
				walk(append(at, objpath.Step{Index: i, IsIndex: true}), nil, item)
			}
		}
	}
	room := make(objpath.Path, 0, 12)
	walk(room, nil, t.Object.Object)
	walk(append(room, objpath.Step{Key: "metadata"}, objpath.Step{Key: "annotations"}), nil, t.metadata("annotations"))
}
