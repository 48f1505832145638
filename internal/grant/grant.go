// Package grant reads SelectorGrants, and authorizes by them: a list, watch or
// deletecollection is allowed when a grant covers the request's selectors.
package grant

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// Grant is a SelectorGrant.
type Grant struct {
	input.Header      `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Subjects []rbacv1.Subject `json:"subjects"`
		Rules    []Rule           `json:"rules"`
	} `json:"spec"`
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
	// position is where the rule is written, if it lacks a selector.
	position finding.Place
}

// lacksSelector reports whether the rule grants every object without saying so, as one that was cut short does.
func (r *Rule) lacksSelector() bool {
	return len(r.fields)+len(r.labels) == 0 && !r.AllObjects
}

// Verbs are those to which the API server applies a selector.
var Verbs = []string{"list", "watch", "deletecollection"}

// Parse returns the grant in an item, or the first thing wrong with it, at its line.
func Parse(item *input.Item) (*Grant, error) {
	at := func(path objpath.Path, err error) error {
		return finding.Refusal(item.Locate(path), "SelectorGrant: "+err.Error())
	}
	data, err := json.Marshal(item.Object.Object)
	if err != nil {
		return nil, err
	}
	g := &Grant{}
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
	for i := range g.Spec.Rules {
		if rule := &g.Spec.Rules[i]; rule.lacksSelector() {
			rule.position = item.Locate(objpath.Of("spec", "rules").Index(i))
		}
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
	for _, verb := range r.Verbs {
		if !slices.Contains(Verbs, verb) {
			return "verbs", fmt.Errorf("the API server applies no selector to %q, so it would be granted on every object; use list, watch or deletecollection", verb)
		}
	}
	if r.fields, err = parseFields(r.FieldSelector); err != nil {
		return "fieldSelector", err
	}
	if r.labels, err = parseLabels(r.LabelSelector); err != nil {
		return "labelSelector", err
	}
	if r.AllObjects && len(r.fields)+len(r.labels) > 0 {
		return "allObjects", errors.New("a rule has either a selector or `allObjects: true`")
	}
	return "", nil
}
