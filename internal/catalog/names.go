package catalog

import (
	"regexp"
	"strings"
)

// A schema does not say what its resource is called, or whether it has a namespace.

// Plural returns the resource of a kind by the rules of English, which nearly all CRDs follow.
func Plural(kind string) string {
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

// Scope is our reading of whether a kind has namespaces.
type Scope struct {
	Namespaced bool
	// Guessed is set if only the lack of a namespace in some manifest speaks for it.
	Guessed bool
}

func (s Scope) name() string {
	if s.Namespaced {
		return "Namespaced"
	}
	return "Cluster"
}

// Usage says what the manifests of a kind write.
type Usage struct {
	WithNamespace, WithoutNamespace bool
	// NameInTwoNamespaces is set if two of them differ in their namespace alone.
	NameInTwoNamespaces bool
}

var (
	clusterKind        = regexp.MustCompile(`^Cluster[A-Z]|Clusterwide|^Global[A-Z]|Class$`)
	clusterDescription = regexp.MustCompile(`(?i)\b(?:is|are|it's) (?:an? )?(?:cluster[- ](?:scoped|level|wide)|non-namespaced|not namespaced)`)
	// namespacedGroups have kinds that are about a cluster, and so are named like it.
	namespacedGroups = regexp.MustCompile(`cluster\.x-k8s\.io$|\.cnrm\.cloud\.google\.com$|\.services\.k8s\.aws$|^hive\.openshift\.io$`)
)

// Scope goes by the schema's description and the kind's name before it goes by the
// manifests, since kustomize writes a namespace into every object of a kind that it does not know.
func (s *Schema) Scope(usage Usage) Scope {
	description, _ := s.root["description"].(string)
	description = strings.Join(strings.Fields(description), " ")
	named := clusterKind.MatchString(s.Kind.Kind) && !namespacedGroups.MatchString(s.Kind.Group)
	switch {
	case usage.NameInTwoNamespaces:
		return Scope{Namespaced: true, Guessed: usage.WithoutNamespace}
	case named || clusterDescription.MatchString(description):
		return Scope{}
	case usage.WithoutNamespace:
		return Scope{Namespaced: usage.WithNamespace, Guessed: true}
	}
	return Scope{Namespaced: true}
}
