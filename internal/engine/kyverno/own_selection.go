package kyverno

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kyverno/kyverno/pkg/utils/kube"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// This file judges what a policy or an exception matches and excludes.

// each visits every filter that is written, also those that do not count.
func (s *selection) each(at *field.Path, visit func(*field.Path, *Filter)) {
	visit(at, &s.Filter)
	for i := range s.Any {
		visit(at.Child("any").Index(i), &s.Any[i])
	}
	for i := range s.All {
		visit(at.Child("all").Index(i), &s.All[i])
	}
}

func (s *selection) faults(at *field.Path) (faults field.ErrorList) {
	if len(s.Any) > 0 && len(s.All) > 0 {
		faults = append(faults, invalid(at, "Can't specify any and all together"))
	}
	s.each(at, func(at *field.Path, f *Filter) { faults = append(faults, f.faults(at)...) })
	return faults
}

func (f *Filter) faults(at *field.Path) (faults field.ErrorList) {
	for i, subject := range f.Subjects {
		entry := at.Child("subjects").Index(i)
		if !slices.Contains([]string{rbacv1.UserKind, rbacv1.GroupKind, rbacv1.ServiceAccountKind}, subject.Kind) {
			faults = append(faults, field.Invalid(entry.Child("kind"), subject.Kind, "kind must be 'User', 'Group', or 'ServiceAccount'"))
		}
		if subject.Name == "" {
			faults = append(faults, field.Required(entry.Child("name"), ""))
		}
		if subject.Kind == rbacv1.ServiceAccountKind && subject.Namespace == "" {
			faults = append(faults, field.Required(entry.Child("namespace"), "namespace is required when Kind is ServiceAccount"))
		}
	}
	for i, role := range f.Roles {
		if strings.Count(role, ":") != 1 {
			faults = append(faults, field.Invalid(at.Child("roles").Index(i), role, "Role is expected to be in namespace:name format"))
		}
	}
	wanted := f.Resources
	if wanted.Name != "" && len(wanted.Names) > 0 {
		faults = append(faults, invalid(at, "Both name and names can not be specified together"))
	}
	if wanted.Selector != nil && !kube.LabelSelectorContainsWildcard(wanted.Selector) {
		if selector, err := metav1.LabelSelectorAsSelector(wanted.Selector); err != nil {
			faults = append(faults, invalid(at.Child("selector"), "%v", err))
		} else if selector.Empty() {
			faults = append(faults, invalid(at.Child("selector"), "The requirements are not specified in selector"))
		}
	}
	return faults
}

func (p *judgedPolicy) faultsInSelection(s *selection, at *field.Path) field.ErrorList {
	faults := s.faults(at)
	if !p.isNamespaced() {
		return faults
	}
	s.each(at, func(at *field.Path, f *Filter) {
		if len(f.Resources.Namespaces) > 0 {
			faults = append(faults, field.Forbidden(at.Child("namespaces"), "Filtering namespaces not allowed in namespaced policies"))
		}
		for i, kind := range f.Resources.Kinds {
			resource, served := p.resourceOf(kind)
			if served && !resource.Namespaced && (kind == resource.Kind.Kind || kind == resource.GroupVersion().String()+"/"+resource.Kind.Kind) {
				faults = append(faults, field.Forbidden(at.Child("kinds").Index(i), fmt.Sprintf("Cluster wide resource '%s' not allowed in namespaced policy", kind)))
			}
		}
	})
	return faults
}

// excludesAllThatItMatches is true of a filter of `any` that is also excluded, and of an exclude that only repeats kinds
// or namespaces of the match. Kyverno finds a few more such rules.
func (r *ruleText) excludesAllThatItMatches() bool {
	if len(r.Match.All) > 0 || len(r.Exclude.All) > 0 {
		return false
	}
	if len(r.Match.Any) > 0 || len(r.Exclude.Any) > 0 {
		return slices.ContainsFunc(r.Match.Any, func(matched Filter) bool {
			return slices.ContainsFunc(r.Exclude.Any, func(excluded Filter) bool { return reflect.DeepEqual(matched, excluded) })
		})
	}
	matched, rest := r.Match.Resources, r.Exclude.Filter
	covers := func(excluded, matched []string) bool {
		return len(excluded) == 0 || len(matched) > 0 && sets.New(excluded...).HasAll(matched...)
	}
	coversAll := covers(rest.Resources.Kinds, matched.Kinds) && covers(rest.Resources.Namespaces, matched.Namespaces)
	excludesSome := !reflect.ValueOf(rest).IsZero()
	rest.Resources.Kinds, rest.Resources.Namespaces = nil, nil
	return excludesSome && coversAll && reflect.ValueOf(rest).IsZero() && matched.Selector == nil && matched.NamespaceSelector == nil && matched.Annotations == nil
}

var errBeyondMetadata = errors.New("policy can only deal with the metadata field of the resource if the rule does not match any kind")

// faultInKinds judges those of one filter.
func (p *judgedPolicy) faultInKinds(r *ruleText, kinds []string) error {
	switch {
	case !slices.Contains(kinds, "*"):
	case orTrue(p.Background):
		return errors.New("wildcard policy not allowed in background mode. Set spec.background=false to disable background mode for this policy rule ")
	case len(kinds) > 1:
		return errors.New("wildcard policy can not deal with more than one kind")
	case r.Generate != nil || len(r.VerifyImages) > 0 || r.Validate != nil && r.Validate.ForEach != nil:
		return errors.New("wildcard policy does not support rule type")
	case !r.dealsOnlyWithMetadata():
		return errBeyondMetadata
	}
	for _, kind := range kinds {
		if _, _, _, subresource := kube.ParseKindSelector(kind); subresource != "" && r.Validate != nil && orTrue(p.Background) {
			return errors.New("background scan enabled with subresource " + kind)
		}
	}
	return nil
}

// patterns returns the documents of a rule that are laid over the object, apart from those in loops.
func (r *ruleText) patterns() (patterns []any) {
	if r.Validate != nil {
		alternatives, _ := r.Validate.AnyPattern.([]any)
		patterns = append(slices.Clone(alternatives), r.Validate.Pattern)
	}
	if r.Mutate != nil {
		patterns = append(patterns, r.Mutate.StrategicMerge)
	}
	return patterns
}

func (r *ruleText) dealsOnlyWithMetadata() bool {
	return !slices.ContainsFunc(r.patterns(), func(pattern any) bool {
		fields, _ := pattern.(map[string]any)
		_, hasMetadata := fields["metadata"]
		return len(fields) > count(hasMetadata)
	})
}

// faultInKindsNamed finds a rule that does not say which kinds it is for.
func (r *ruleText) faultInKindsNamed(index int) error {
	for i, s := range []*selection{&r.Exclude, &r.Match} {
		name := []string{"exclude", "match"}[i]
		if len(s.Any)+len(s.All) > 0 && !reflect.ValueOf(s.Resources).IsZero() {
			return fmt.Errorf("path: spec.rules[%d].%s.: can't specify any/all together with %[2]s resources", index, name)
		}
	}
	for _, f := range r.Match.filters() {
		switch {
		case reflect.ValueOf(f.Resources).IsZero():
			return fmt.Errorf("path: spec.rules[%d].match.resources.: match resources not specified", index)
		case len(f.Resources.Kinds) > 0:
		case !r.dealsOnlyWithMetadata():
			return errBeyondMetadata
		default:
			return errors.New("at least one element must be specified in a kind block, the kind attribute is mandatory when working with the resources element")
		}
	}
	return nil
}
