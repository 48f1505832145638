package crd

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/util/webhook"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
)

// longAgo dates every condition, because upstream's handler sleeps on each
// create for a definition that was established in the last two seconds.
var longAgo = metav1.NewTime(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))

// Settle brings the definitions of one API group to where upstream's naming,
// establishing and finalizing controllers would leave them.
func (r *Registry) Settle(group string) {
	for _, definition := range r.inGroup(group) {
		if definition.DeletionTimestamp != nil {
			r.finalize(definition)
		}
	}
	for _, definition := range r.inGroup(group) {
		if hasItsNames(definition) {
			continue
		}
		settled := *definition
		settled.Status = *definition.Status.DeepCopy()
		acceptNames(&settled, r.inGroup(group))
		setEstablished(&settled)
		if !equality.Semantic.DeepEqual(settled.Status, definition.Status) {
			r.informer.Table().Put(codec.Encode(settled.DeepCopy()))
		}
	}
}

// hasItsNames reports whether a definition is established with just the names that it asks for. Nothing can take those away.
func hasItsNames(definition *Definition) bool {
	wanted, accepted := definition.Spec.Names, definition.Status.AcceptedNames
	established := apihelpers.FindCRDCondition(definition, apiextensionsv1.Established)
	return IsEstablished(definition) && established.LastTransitionTime.Equal(&longAgo) &&
		apihelpers.IsCRDConditionTrue(definition, apiextensionsv1.NamesAccepted) && reflect.DeepEqual(wanted, accepted)
}

func (r *Registry) inGroup(group string) []*Definition {
	var definitions []*Definition
	for _, row := range r.informer.Table().List("") {
		if _, suffix, _ := strings.Cut(row.Name, "."); suffix != group {
			continue
		}
		if definition, err := r.lister.Get(row.Name); err == nil {
			definitions = append(definitions, definition)
		}
	}
	return definitions
}

// finalize removes a deleted definition's objects, and then the definition.
// An object with finalizers of its own holds both.
func (r *Registry) finalize(definition *Definition) {
	objects := r.db.Table(schema.GroupResource{Group: definition.Spec.Group, Resource: definition.Spec.Names.Plural})
	for _, row := range objects.List("") {
		var object metav1.PartialObjectMetadata
		if err := json.Unmarshal(row.Data, &object); err != nil || len(object.Finalizers) == 0 {
			objects.Delete(row.Key)
		}
	}
	if len(objects.List("")) > 0 {
		return
	}
	released := definition.DeepCopy()
	apihelpers.CRDRemoveFinalizer(released, apiextensionsv1.CustomResourceCleanupFinalizer)
	if row := codec.Encode(released); len(released.Finalizers) == 0 {
		r.informer.Table().Delete(row.Key)
	} else {
		r.informer.Table().Put(row)
	}
}

// acceptNames grants each name that no other definition of the group holds.
func acceptNames(definition *Definition, group []*Definition) {
	resources, kinds := sets.New[string](), sets.New[string]()
	for _, other := range group {
		if names := other.Status.AcceptedNames; other.Name != definition.Name {
			resources.Insert(names.Plural, names.Singular).Insert(names.ShortNames...)
			kinds.Insert(names.Kind, names.ListKind)
		}
	}

	status, reason, message := apiextensionsv1.ConditionTrue, "NoConflicts", "no conflicts found"
	free := func(taken sets.Set[string], conflict string, names ...string) bool {
		i := slices.IndexFunc(names, taken.Has)
		if i >= 0 {
			status, reason, message = apiextensionsv1.ConditionFalse, conflict, fmt.Sprintf("%q is already in use", names[i])
		}
		return i < 0
	}
	wanted, accepted := definition.Spec.Names, &definition.Status.AcceptedNames
	if free(resources, "PluralConflict", wanted.Plural) {
		accepted.Plural = wanted.Plural
	}
	if free(resources, "SingularConflict", wanted.Singular) {
		accepted.Singular = wanted.Singular
	}
	if free(resources, "ShortNamesConflict", wanted.ShortNames...) {
		accepted.ShortNames = wanted.ShortNames
	}
	if free(kinds, "KindConflict", wanted.Kind) {
		accepted.Kind = wanted.Kind
	}
	if free(kinds, "ListKindConflict", wanted.ListKind) {
		accepted.ListKind = wanted.ListKind
	}
	accepted.Categories = wanted.Categories
	setCondition(definition, apiextensionsv1.NamesAccepted, status, reason, message)
}

func setEstablished(definition *Definition) {
	status, reason, message := apiextensionsv1.ConditionTrue, "InitialNamesAccepted", "the initial names have been accepted"
	switch {
	case IsEstablished(definition): // it never goes back
	case !apihelpers.IsCRDConditionTrue(definition, apiextensionsv1.NamesAccepted):
		status, reason, message = apiextensionsv1.ConditionFalse, "NotAccepted", "not all names are accepted"
	case hasInvalidCABundle(definition):
		status, reason, message = apiextensionsv1.ConditionFalse, "InvalidCABundle", "The conversion webhook CABundle is invalid"
	}
	setCondition(definition, apiextensionsv1.Established, status, reason, message)
}

func hasInvalidCABundle(definition *Definition) bool {
	conversion := definition.Spec.Conversion
	return conversion != nil && conversion.Webhook != nil && conversion.Webhook.ClientConfig != nil &&
		len(webhook.ValidateCABundle(field.NewPath(""), conversion.Webhook.ClientConfig.CABundle)) > 0
}

func setCondition(definition *Definition, kind apiextensionsv1.CustomResourceDefinitionConditionType, status apiextensionsv1.ConditionStatus, reason, message string) {
	apihelpers.SetCRDCondition(definition, apiextensionsv1.CustomResourceDefinitionCondition{Type: kind, Status: status, Reason: reason, Message: message})
	apihelpers.FindCRDCondition(definition, kind).LastTransitionTime = longAgo
}

// WhyNotEstablished gives the reason from a definition's conditions.
func WhyNotEstablished(definition *Definition) string {
	for _, condition := range definition.Status.Conditions {
		if condition.Status == apiextensionsv1.ConditionFalse {
			return condition.Message
		}
	}
	return ""
}
