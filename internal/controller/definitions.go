package controller

import (
	"fmt"
	"reflect"
	"strconv"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"

	"github.com/kubeverdict/kubeverdict/internal/crdgen"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/suggest"
)

// definition is how to make the CRD of a kind from its Go type.
type definition struct {
	plural     string
	namespaced bool
	goType     reflect.Type
	// open lets unknown fields in, and nullable lets any field be null.
	open, nullable bool
	// origin says whose type it is.
	origin string
}

var definitions = map[schema.GroupVersionKind]definition{
	FeatureKind:      {plural: "nodefeatures", namespaced: true, goType: reflect.TypeFor[nfd.NodeFeature](), origin: "NFD 0.19"},
	RuleKind:         {plural: "nodefeaturerules", goType: reflect.TypeFor[nfd.NodeFeatureRule](), origin: "NFD 0.19"},
	OperatorRuleKind: {plural: "nodefeaturerules", namespaced: true, goType: reflect.TypeFor[nfd.NodeFeatureRule](), origin: "NFD 0.19", open: true},
	ConstraintKind: {
		plural: "securitycontextconstraints",
		goType: reflect.TypeFor[securityv1.SecurityContextConstraints](), origin: "OpenShift's API, with no further validation", nullable: true,
	},
}

// What NFD's CRDs say and its types do not.
var (
	required = map[reflect.Type][]string{
		reflect.TypeFor[nfd.NodeFeature]():         {"spec"},
		reflect.TypeFor[nfd.FlagFeatureSet]():      {"elements"},
		reflect.TypeFor[nfd.AttributeFeatureSet](): {"elements"},
		reflect.TypeFor[nfd.InstanceFeatureSet]():  {"elements"},
		reflect.TypeFor[nfd.InstanceFeature]():     {"attributes"},
		reflect.TypeFor[nfd.NodeFeatureRule]():     {"spec"},
		reflect.TypeFor[nfd.NodeFeatureRuleSpec](): {"rules"},
		reflect.TypeFor[nfd.Rule]():                {"name"},
		reflect.TypeFor[nfd.MatchAnyElem]():        {"matchFeatures"},
		reflect.TypeFor[nfd.FeatureMatcherTerm]():  {"feature"},
		reflect.TypeFor[nfd.MatchExpression]():     {"op"},
		reflect.TypeFor[corev1.Taint]():            {"effect", "key"},
	}
	operators = []nfd.MatchOp{
		nfd.MatchIn, nfd.MatchNotIn, nfd.MatchInRegexp, nfd.MatchExists, nfd.MatchDoesNotExist,
		nfd.MatchGt, nfd.MatchGe, nfd.MatchLt, nfd.MatchLe, nfd.MatchGtLt, nfd.MatchGeLe, nfd.MatchIsTrue, nfd.MatchIsFalse,
	}
)

// CannotRead returns what keeps a label controller from ever reading an object that is meant for it; nil for any other object.
func CannotRead(object server.Object) error {
	kind := object.GroupVersionKind()
	if d, known := definitions[kind]; known {
		return decodeInto(object, reflect.New(d.goType).Interface())
	}
	for known := range definitions {
		if known.GroupVersion() == kind.GroupVersion() && suggest.IsSlip(kind.Kind, known.Kind) {
			return fmt.Errorf("there is no kind %s; did you mean %s?", kind.Kind, known.Kind)
		}
	}
	return nil
}

// DefinitionName is the name of a known kind's CRD.
func DefinitionName(kind schema.GroupVersionKind) string {
	return definitions[kind].plural + "." + kind.Group
}

// Definition makes the CRD of a kind that a controller reads from its Go type. It is nil for any other kind.
func Definition(kind schema.GroupKind, versions []string) (crd *apiextensionsv1.CustomResourceDefinition, origin string) {
	for _, version := range versions {
		if d, known := definitions[kind.WithVersion(version)]; known {
			root := crdgen.Of(d.goType, crdgen.Options{Open: d.open, Nullable: d.nullable, Refine: refineSchema})
			return crdgen.Definition(kind.WithVersion(version), d.plural, d.namespaced, root), d.origin
		}
	}
	return nil, ""
}

func refineSchema(t reflect.Type, s *crdgen.Schema) {
	s.Required = required[t]
	if t == reflect.TypeFor[nfd.MatchOp]() {
		for _, op := range operators {
			s.Enum = append(s.Enum, apiextensionsv1.JSON{Raw: []byte(strconv.Quote(string(op)))})
		}
	}
}
