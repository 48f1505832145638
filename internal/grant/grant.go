// Package grant reads SelectorGrants, and authorizes by them: a request is allowed when a rule covers its
// selectors, or its name. Writes by other selectors are left to the RBAC and the admission policies of a Pair.
package grant

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/selector"
)

// Grant is a SelectorGrant.
type Grant struct {
	input.Header      `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Subjects []rbacv1.Subject `json:"subjects"`
		Rules    []Rule           `json:"rules"`
	} `json:"spec"`

	item *input.Item
}

// placeOf returns where a rule is written, or one of its keys.
func (g *Grant) placeOf(rule int, key ...string) finding.Place {
	return g.item.Locate(append(objpath.Of("spec", "rules").Index(rule), objpath.Of(key...)...))
}

// Rule is as in RBAC, but holds only for the objects that its selectors select.
type Rule struct {
	APIGroups []string `json:"apiGroups"`
	Resources []string `json:"resources"`
	Verbs     []string `json:"verbs"`
	// Namespaces is empty for all.
	Namespaces    []string `json:"namespaces"`
	FieldSelector string   `json:"fieldSelector"`
	LabelSelector string   `json:"labelSelector"`
	// AllObjects says that the rule is meant to have no selector.
	AllObjects bool `json:"allObjects"`

	fields, labels template
}

// lacksSelector reports whether the rule grants every object without saying so, as one that was cut short does.
func (r *Rule) lacksSelector() bool {
	return len(r.fields)+len(r.labels) == 0 && !r.AllObjects
}

// byName reports whether the rule's only selector is on metadata.name.
func (r *Rule) byName() bool {
	onOtherField := func(term selector.Requirement) bool { return term.Key != metav1.ObjectNameField }
	return len(r.labels) == 0 && len(r.fields) > 0 && !slices.ContainsFunc(r.fields, onOtherField)
}

// Decides reports whether an authorizer is told enough of a request with this verb to hold it to the rule.
func (r *Rule) Decides(verb string) bool {
	return slices.Contains(SelectorVerbs, verb) || slices.Contains(nameVerbs, verb) && r.byName()
}

var (
	// SelectorVerbs are those to which the API server applies a selector.
	SelectorVerbs = []string{"list", "watch", "deletecollection"}
	// nameVerbs are those whose requests always name their object.
	nameVerbs = []string{"get", "update", "patch", "delete"}
	// writeVerbs are those for which admission sees the object.
	writeVerbs = []string{"create", "update", "patch", "delete"}
)

// Parse returns the grant in an item, or the first thing wrong with it, at its line.
func Parse(item *input.Item) (*Grant, error) {
	at := func(path objpath.Path, err error) error {
		return finding.Refusal(item.Locate(path), "SelectorGrant: "+err.Error())
	}
	data, err := json.Marshal(item.Object.Object)
	if err != nil {
		return nil, err
	}
	g := &Grant{item: item}
	unknown, err := strictjson.UnmarshalStrict(data, g, strictjson.DisallowUnknownFields)
	if err != nil {
		return nil, at(nil, err)
	}
	if len(unknown) > 0 {
		field, _ := errors.AsType[strictjson.FieldError](unknown[0])
		path, _ := objpath.Resolve(field.FieldPath(), item.Object.Object)
		return nil, at(path, unknown[0])
	}
	// The second of two selectors would silently replace the first.
	for _, oddity := range item.Document.Oddities() {
		if oddity.Rule == "duplicate-key" {
			return nil, finding.Refusal(oddity.Place, oddity.Message)
		}
	}
	if path, err := g.prepare(); err != nil {
		return nil, at(path, err)
	}
	return g, nil
}

func (g *Grant) prepare() (objpath.Path, error) {
	switch {
	case g.APIVersion != input.OwnVersion:
		return objpath.Of("apiVersion"), fmt.Errorf("this release reads %s, not %s", input.OwnVersion, g.APIVersion)
	case g.Kind != "SelectorGrant":
		return objpath.Of("kind"), errors.New("the kind is written SelectorGrant")
	case g.Name == "":
		return objpath.Of("metadata"), errors.New("it needs a name")
	case g.Namespace != "":
		return objpath.Of("metadata", "namespace"), errors.New("it has no namespace of its own; limit a rule with `namespaces`")
	case len(g.Spec.Subjects) == 0 || len(g.Spec.Rules) == 0:
		return objpath.Of("spec"), errors.New("it needs subjects and rules")
	}
	for i, subject := range g.Spec.Subjects {
		path := objpath.Of("spec", "subjects").Index(i)
		if !slices.Contains([]string{rbacv1.UserKind, rbacv1.GroupKind, rbacv1.ServiceAccountKind}, subject.Kind) || subject.Name == "" {
			return path, errors.New("a subject needs a name, and the kind User, Group or ServiceAccount")
		}
		if subject.Kind == rbacv1.ServiceAccountKind && subject.Namespace == "" {
			return path, errors.New("a ServiceAccount needs a namespace")
		}
	}
	for i := range g.Spec.Rules {
		if key, err := g.Spec.Rules[i].prepare(); err != nil {
			return objpath.Of("spec", "rules").Index(i).Key(key), err
		}
	}
	return nil, nil
}

func (r *Rule) prepare() (key string, err error) {
	if len(r.APIGroups) == 0 || len(r.Resources) == 0 || len(r.Verbs) == 0 {
		return "", errors.New("a rule needs apiGroups, resources and verbs")
	}
	if r.fields, err = parseTemplate(r.FieldSelector, parseFields); err != nil {
		return "fieldSelector", err
	}
	if r.labels, err = parseTemplate(r.LabelSelector, parseLabels); err != nil {
		return "labelSelector", err
	}
	if r.AllObjects && len(r.fields)+len(r.labels) > 0 {
		return "allObjects", errors.New("a rule has either a selector or `allObjects: true`")
	}
	vague := slices.IndexFunc(r.Resources, func(resource string) bool { return strings.Contains(resource, "/") && strings.Contains(resource, "*") })
	for _, verb := range r.Verbs {
		switch {
		case slices.Contains(SelectorVerbs, verb):
		case verb == "get" && !r.byName():
			return "verbs", errors.New(`the API server applies no selector to "get", so it needs a rule whose only selector is on metadata.name`)
		case verb != "get" && !slices.Contains(writeVerbs, verb):
			return "verbs", fmt.Errorf("%q cannot be granted; the verbs are get, list, watch, create, update, patch, delete and deletecollection", verb)
		case vague >= 0:
			return "resources", fmt.Errorf("%q matches nothing; name each subresource in full, such as nodes/status", r.Resources[vague])
		}
	}
	return "", nil
}
