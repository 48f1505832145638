package accessdiff

import (
	"slices"
	"strings"

	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/kubeverdict/kubeverdict/internal/server/authz"
)

// scope is what some verbs apply to: a resource, a URL, or whatever an unseen role names.
type scope struct {
	// Namespace is empty for the whole cluster.
	Namespace string `json:"namespace,omitempty"`
	APIGroup  string `json:"apiGroup,omitempty"`
	// Resource may end in a subresource.
	Resource       string `json:"resource,omitempty"`
	ResourceName   string `json:"resourceName,omitempty"`
	NonResourceURL string `json:"nonResourceURL,omitempty"`
	// Role is set, with no verbs, for a role that is not in the input.
	Role string `json:"role,omitempty"`
}

// Permission is some verbs on one thing.
type Permission struct {
	Verbs []string `json:"verbs,omitempty"`
	scope
	// Through names the binding that gives it, or gave it.
	Through string `json:"through"`

	binding *authz.Binding
}

// Object names what the verbs apply to: "deployments.apps/scale named web".
func (p Permission) Object() string {
	switch {
	case p.Role != "":
		return "whatever " + p.Role + " (not in the input) allows"
	case p.NonResourceURL != "":
		return p.NonResourceURL
	}
	text, subresource, _ := strings.Cut(p.Resource, "/")
	for _, part := range [][2]string{{".", p.APIGroup}, {"/", subresource}, {" named ", p.ResourceName}} {
		if part[1] != "" {
			text += part[0] + part[1]
		}
	}
	return text
}

// Where names the namespace, as the end of a sentence.
func (p Permission) Where() string {
	switch {
	case p.Namespace != "":
		return " in " + p.Namespace
	case p.NonResourceURL != "":
		return ""
	}
	return " in the whole cluster"
}

func (p Permission) String() string {
	return strings.TrimSpace(strings.Join(p.Verbs, ", ")+" "+p.Object()) + p.Where()
}

// atom is one verb on one thing.
type atom struct {
	verb string
	scope
	through *authz.Binding
}

func atomsOf(binding *authz.Binding) (atoms []atom) {
	for _, rule := range binding.Rules {
		var scopes []scope
		for _, url := range rule.NonResourceURLs {
			if binding.Namespace == "" { // a RoleBinding gives no URL
				scopes = append(scopes, scope{NonResourceURL: url})
			}
		}
		names := rule.ResourceNames
		if len(names) == 0 {
			names = []string{""}
		}
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				for _, name := range names {
					scopes = append(scopes, scope{Namespace: binding.Namespace, APIGroup: group, Resource: resource, ResourceName: name})
				}
			}
		}
		for _, each := range scopes {
			for _, verb := range rule.Verbs {
				atoms = append(atoms, atom{verb, each, binding})
			}
		}
	}
	return atoms
}

// isAllowedBy asks RBAC about the atom as it is written, so that only a wildcard covers a wildcard.
func (a atom) isAllowedBy(binding *authz.Binding) bool {
	resource, subresource, _ := strings.Cut(a.Resource, "/")
	return binding.Allows(authorizer.AttributesRecord{
		Verb: a.verb, ResourceRequest: a.NonResourceURL == "", Path: a.NonResourceURL,
		APIGroup: a.APIGroup, Resource: resource, Subresource: subresource, Name: a.ResourceName,
	})
}

// permissionsOf joins the verbs of each scope, in the order in which they come.
func permissionsOf(atoms []atom) []Permission {
	permissions, index := []Permission{}, map[scope]int{}
	for _, each := range atoms {
		i, seen := index[each.scope]
		if !seen {
			i, index[each.scope] = len(permissions), len(permissions)
			permissions = append(permissions, Permission{scope: each.scope, Through: each.through.String(), binding: each.through})
		}
		if each.verb != "" && !slices.Contains(permissions[i].Verbs, each.verb) {
			permissions[i].Verbs = append(permissions[i].Verbs, each.verb)
		}
	}
	return permissions
}
