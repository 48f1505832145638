package kyverno

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/kyverno/kyverno/ext/wildcard"
	"github.com/kyverno/kyverno/pkg/engine/wildcards"
	"github.com/kyverno/kyverno/pkg/utils/kube"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"

	"github.com/kubeverdict/kubeverdict/internal/grant"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// selection is a rule's match or exclude. The first of Any, All and the inline Filter that is set counts.
type selection struct {
	Any    []Filter `json:"any"`
	All    []Filter `json:"all"`
	Filter `json:",inline"`
}

// Filter selects requests by all that it sets. It is exported only so that it can be decoded inline.
type Filter struct {
	Resources struct {
		Kinds             []string              `json:"kinds"`
		Name              string                `json:"name"`
		Names             []string              `json:"names"`
		Namespaces        []string              `json:"namespaces"`
		Annotations       map[string]string     `json:"annotations"`
		Selector          *metav1.LabelSelector `json:"selector"`
		NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
		Operations        []admission.Operation `json:"operations"`
	} `json:"resources"`
	Roles        []string         `json:"roles"`
	ClusterRoles []string         `json:"clusterRoles"`
	Subjects     []rbacv1.Subject `json:"subjects"`
}

// userField names the first field by which the filter selects users, or is empty.
func (f *Filter) userField() string {
	switch {
	case len(f.Roles) > 0:
		return "roles"
	case len(f.ClusterRoles) > 0:
		return "clusterRoles"
	case len(f.Subjects) > 0:
		return "subjects"
	}
	return ""
}

func (s *selection) filters() []Filter {
	switch {
	case len(s.Any) > 0:
		return s.Any
	case len(s.All) > 0:
		return s.All
	}
	return []Filter{s.Filter}
}

// candidate is what a selection is asked about.
type candidate struct {
	*call
	object server.Object
	// operation is empty where a selection's operations do not count.
	operation admission.Operation
	// byNobody is set to ask about the object alone, as if no user had sent it.
	byNobody bool
}

func (c *call) candidate() candidate {
	return candidate{call: c, object: c.Subject(), operation: c.GetOperation()}
}

func (s *selection) selects(c candidate) bool {
	if len(s.Any) > 0 {
		return slices.ContainsFunc(s.Any, c.passes)
	}
	return !slices.ContainsFunc(s.filters(), func(f Filter) bool { return !c.passes(f) })
}

func (r *ruleText) matches(c candidate) bool {
	return c.object != nil && r.Match.selects(c) && !r.Exclude.selects(c)
}

func (c candidate) passes(f Filter) bool {
	wanted := f.Resources
	if len(wanted.Kinds) > 0 && !slices.ContainsFunc(wanted.Kinds, c.isOfKindOrItsContainers) || reflect.ValueOf(f).IsZero() {
		return false
	}
	name, namespace := cmp.Or(c.object.GetName(), c.object.GetGenerateName()), c.GetNamespace()
	if c.IsNamespace() {
		namespace = name
	}
	return (len(wanted.Operations) == 0 || c.operation == "" || slices.Contains(wanted.Operations, c.operation)) &&
		(wanted.Name == "" || wildcard.Match(wanted.Name, name)) &&
		(len(wanted.Names) == 0 || wildcard.CheckPatterns(wanted.Names, name)) &&
		(len(wanted.Namespaces) == 0 || wildcard.CheckPatterns(wanted.Namespaces, namespace)) &&
		hasAnnotations(c.object, wanted.Annotations) &&
		(wanted.Selector == nil || selectsLabels(wanted.Selector, c.object.GetLabels())) &&
		(wanted.NamespaceSelector == nil || !c.IsNamespace() && selectsLabels(wanted.NamespaceSelector, cmp.Or(c.Namespace, &corev1.Namespace{}).Labels)) &&
		(f.userField() == "" || !c.byNobody && c.isByAnyOf(f))
}

// topKind is the kind of the request's resource, also where the object is a subresource's, such as a Scale.
func (c *call) topKind() schema.GroupVersionKind {
	if c.GetSubresource() == "" {
		return c.Kind
	}
	kind, _ := c.Cluster.KindOf(c.Resource.GroupResource())
	return kind.WithVersion(c.Resource.Version)
}

// isOfKind takes a selector such as Pod, apps/v1/Deployment or Pod/exec.
func (c *call) isOfKind(selector string) bool {
	return selectsKind(selector, c.topKind(), c.GetSubresource())
}

func selectsKind(selector string, of schema.GroupVersionKind, ofSubresource string) bool {
	group, version, kind, subresource := kube.ParseKindSelector(selector)
	return wildcard.Match(kind, of.Kind) && wildcard.Match(group, of.Group) && wildcard.Match(version, of.Version) &&
		wildcard.Match(subresource, ofSubresource)
}

// isOfKindOrItsContainers lets a rule for Pods see their ephemeral containers too.
func (c *call) isOfKindOrItsContainers(selector string) bool {
	const containers = "ephemeralcontainers"
	return c.isOfKind(selector) || c.GetSubresource() == containers && c.isOfKind(selector+"/"+containers)
}

func hasAnnotations(object server.Object, wanted map[string]string) bool {
	for wantedKey, wantedValue := range wanted {
		found := false
		for key, value := range object.GetAnnotations() {
			found = found || wildcard.Match(wantedKey, key) && wildcard.Match(wantedValue, value)
		}
		if !found {
			return false
		}
	}
	return true
}

func selectsLabels(written *metav1.LabelSelector, present map[string]string) bool {
	selector, err := metav1.LabelSelectorAsSelector(wildcards.ReplaceInSelector(written.DeepCopy(), present))
	return err == nil && selector.Matches(labels.Set(present))
}

// isByAnyOf reports whether the user has one of the filter's roles, one of its cluster roles, and is one of its subjects.
func (c *call) isByAnyOf(f Filter) bool {
	isUser := func(subject rbacv1.Subject) bool {
		if subject.Kind == rbacv1.GroupKind {
			return wildcard.CheckPatterns([]string{subject.Name}, c.GetUserInfo().GetGroups()...)
		}
		return wildcard.Match(grant.NameOf(subject), c.GetUserInfo().GetName())
	}
	return (len(f.Roles) == 0 || sets.New(f.Roles...).HasAny(c.roles().namespaced...)) &&
		(len(f.ClusterRoles) == 0 || sets.New(f.ClusterRoles...).HasAny(c.roles().clusterWide...)) &&
		(len(f.Subjects) == 0 || slices.ContainsFunc(f.Subjects, isUser))
}

// namespaceSelectors returns those that decide whether the rule applies.
func (r *ruleText) namespaceSelectors() []*metav1.LabelSelector {
	var selectors []*metav1.LabelSelector
	for _, f := range slices.Concat(r.Match.filters(), r.Exclude.filters()) {
		selectors = append(selectors, f.Resources.NamespaceSelector)
	}
	return selectors
}
