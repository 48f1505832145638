package server

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/suggest"
)

// This file judges the names of resources that policies give, which the server itself never checks.

// Absence is what can be said of a resource name in an API group.
type Absence struct {
	// Certain is set if the group does not serve it. A near miss counts also where there may be CRDs that we have not seen.
	Certain bool
	// GroupServed is set if the group serves anything, and Closest is the name that may have been meant.
	GroupServed bool
	Closest     string
}

// AbsenceOf returns the zero Absence for a resource that is served.
func (s *Server) AbsenceOf(resource schema.GroupResource) Absence {
	var names []string
	meant := ""
	for _, endpoint := range s.builtins.Endpoints(resource.Group) {
		names = append(names, endpoint.Resource.Resource)
	}
	for _, definition := range s.crds.All() {
		if definition.Spec.Group == resource.Group {
			plural, kind := definition.Spec.Names.Plural, strings.ToLower(definition.Spec.Names.Kind)
			if names = append(names, plural); slices.Contains([]string{kind, kind + "s", kind + "es"}, resource.Resource) || suggest.IsSlip(resource.Resource, plural) {
				meant = plural
			}
		}
	}
	if slices.Contains(names, resource.Resource) || resource == corev1.Resource("componentstatuses") {
		return Absence{}
	}
	return Absence{meant != "" || s.knowsGroup(resource.Group), len(names) > 0, cmp.Or(meant, suggest.Closest(resource.Resource, names))}
}

// VirtualResources are named in RBAC rules, though the server has no such objects.
var VirtualResources = []string{"*", "users", "groups", "uids", "userextras", "signers"}

// IdleQuestions describes each call of the authorizer about a resource that its group does not serve. No ordinary role grants one.
func (s *Server) IdleQuestions(response *Response) []string {
	var messages []string
	for _, question := range response.Trace.Questions {
		absence := s.AbsenceOf(question.Resource)
		if !absence.Certain || !absence.GroupServed || slices.Contains(VirtualResources, question.Resource.Resource) {
			continue
		}
		message := fmt.Sprintf("%s %s asks the authorizer about %s, which is not served, so only a wildcard grants it", question.Policy.Kind, question.Policy.Name, question.Resource)
		if absence.Closest != "" {
			message += fmt.Sprintf("; did you mean %q?", absence.Closest)
		}
		messages = append(messages, message)
	}
	return messages
}
