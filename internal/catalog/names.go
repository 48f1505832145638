package catalog

import (
	"regexp"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
)

// A schema does not say what its resource is called, or whether it has a namespace.

// plural returns the resource of a kind by the rules of English, which nearly all CRDs follow.
func plural(kind string) string {
	name := strings.ToLower(kind)
	switch {
	case hissingEnd.MatchString(name):
		return name + "es"
	case strings.HasSuffix(name, "s"): // it is a plural already, as in Settings
		return name
	case consonantAndY.MatchString(name):
		return name[:len(name)-1] + "ies"
	}
	return name + "s"
}

var (
	hissingEnd    = regexp.MustCompile(`(?:ss|us|is|as|ns|x|z|ch|sh)$`)
	consonantAndY = regexp.MustCompile(`[^aeiou]y$`)
)

var scopeWords = map[apiextensionsv1.ResourceScope]string{
	apiextensionsv1.NamespaceScoped: "namespaced",
	apiextensionsv1.ClusterScoped:   "cluster-scoped",
}

// usage is what the manifests of a kind say of its scope.
type usage struct {
	// sentWithoutNamespace is set if one has no namespace, and goes through a client that supplies none.
	sentWithoutNamespace bool
	// nameInTwoNamespaces is set if two in one deployment differ in their namespace alone.
	nameInTwoNamespaces bool
}

func usageIn(deployments []*deployment.Deployment) map[schema.GroupKind]usage {
	type named struct {
		kind schema.GroupKind
		name string
	}
	usages := map[schema.GroupKind]usage{}
	for _, d := range deployments {
		namespaces := map[named]string{}
		for _, o := range d.Objects {
			if o.Object == nil {
				continue
			}
			kind, namespace := o.Object.GroupVersionKind().GroupKind(), o.Object.GetNamespace()
			key, found := named{kind, o.Object.GetName()}, usages[kind]
			if namespace == "" {
				found.sentWithoutNamespace = found.sentWithoutNamespace || d.Client.NoNamespace != "" && d.Client.Namespace == ""
			} else {
				found.nameInTwoNamespaces = found.nameInTwoNamespaces || namespaces[key] != "" && namespaces[key] != namespace
				namespaces[key] = namespace
			}
			usages[kind] = found
		}
	}
	return usages
}

var (
	clusterKind        = regexp.MustCompile(`^Cluster[A-Z]|Clusterwide|^Global[A-Z]|Class$`)
	clusterDescription = regexp.MustCompile(`(?i)\b(?:is|are|it's) (?:an? )?(?:cluster[- ](?:scoped|level|wide)|non-namespaced|not namespaced)`)
	// namespacedGroups have kinds that are about a cluster, and so are named like it.
	namespacedGroups = regexp.MustCompile(`cluster\.x-k8s\.io$|\.cnrm\.cloud\.google\.com$|\.services\.k8s\.aws$|^hive\.openshift\.io$`)
)

// scope prefers the reading under which the manifests are right. That one has a namespace
// proves little, since kustomize writes it into every object of a kind that it does not know.
func (v version) scope(used usage) apiextensionsv1.ResourceScope {
	description, _ := v.root["description"].(string)
	described := clusterDescription.MatchString(strings.Join(strings.Fields(description), " "))
	named := clusterKind.MatchString(v.kind.Kind) && !namespacedGroups.MatchString(v.kind.Group)
	if !used.nameInTwoNamespaces && (used.sentWithoutNamespace || described || named) {
		return apiextensionsv1.ClusterScoped
	}
	return apiextensionsv1.NamespaceScoped
}
