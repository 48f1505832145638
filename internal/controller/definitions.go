package controller

import (
	"reflect"
	"strconv"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"

	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/suggest"
)

// definition is how to make the CRD of a kind from its Go type.
type definition struct {
	plural string
	scope  apiextensionsv1.ResourceScope
	goType reflect.Type
	// open lets unknown fields in, and nullable lets any field be null.
	open, nullable bool
	// origin says whose type it is.
	origin string
}

var definitions = map[schema.GroupVersionKind]definition{
	FeatureKind:      {plural: "nodefeatures", scope: apiextensionsv1.NamespaceScoped, goType: reflect.TypeFor[nfd.NodeFeature](), origin: "NFD 0.19"},
	RuleKind:         {plural: "nodefeaturerules", scope: apiextensionsv1.ClusterScoped, goType: reflect.TypeFor[nfd.NodeFeatureRule](), origin: "NFD 0.19"},
	OperatorRuleKind: {plural: "nodefeaturerules", scope: apiextensionsv1.NamespaceScoped, goType: reflect.TypeFor[nfd.NodeFeatureRule](), origin: "NFD 0.19", open: true},
	ConstraintKind: {
		plural: "securitycontextconstraints", scope: apiextensionsv1.ClusterScoped,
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

// Knows reports whether Define can define a kind.
func Knows(kind schema.GroupVersionKind) bool {
	return definitions[kind].goType != nil
}

// Meant returns the known kind of which another is a slip of the keys, or "".
func Meant(kind schema.GroupVersionKind) string {
	for known := range definitions {
		if !Knows(kind) && known.GroupVersion() == kind.GroupVersion() && suggest.IsSlip(kind.Kind, known.Kind) {
			return known.Kind
		}
	}
	return ""
}

// Kinds lists those that a controller reads and Define can define.
func Kinds(name string) []schema.GroupVersionKind {
	if name == labelsync.Name {
		return []schema.GroupVersionKind{ConstraintKind}
	}
	return []schema.GroupVersionKind{FeatureKind, RuleKind, OperatorRuleKind}
}

// DefinitionName is the name of a known kind's CRD.
func DefinitionName(kind schema.GroupVersionKind) string {
	return definitions[kind].plural + "." + kind.Group
}

// Define gives a cluster the CRD of a kind that we know, unless it has one. It returns what is thereby assumed, or "".
func Define(cluster *server.Server, kind schema.GroupVersionKind) string {
	d := definitions[kind]
	root := d.schemaOf(d.goType)
	root.Nullable = false
	crd := &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: DefinitionName(kind)},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: kind.Group, Scope: d.scope, Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: d.plural, Kind: kind.Kind},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{
				{Name: kind.Version, Served: true, Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root}},
			},
		},
	}
	crd.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	if cluster.Has(server.Target{Kind: crd.GroupVersionKind(), Name: crd.Name}) {
		return ""
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(crd)
	if err == nil {
		err = cluster.Load(&unstructured.Unstructured{Object: fields})
	}
	if err != nil {
		panic(err) // it is made of constants
	}
	return kind.Kind + " has the schema of " + d.origin
}

func (d definition) schemaOf(t reflect.Type) *apiextensionsv1.JSONSchemaProps {
	s := &apiextensionsv1.JSONSchemaProps{Type: "string", Nullable: d.nullable}
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[metav1.Time]():
		s.Format = "date-time"
	case t == reflect.TypeFor[nfd.MatchOp]():
		for _, op := range operators {
			s.Enum = append(s.Enum, apiextensionsv1.JSON{Raw: []byte(strconv.Quote(string(op)))})
		}
	case kind == reflect.Pointer:
		return d.schemaOf(t.Elem())
	case kind == reflect.Bool:
		s.Type = "boolean"
	case kind == reflect.Int32 || kind == reflect.Int64:
		s.Type, s.Format = "integer", kind.String()
	case kind == reflect.Slice:
		s.Type, s.Items = "array", &apiextensionsv1.JSONSchemaPropsOrArray{Schema: d.schemaOf(t.Elem())}
	case kind == reflect.Map:
		s.Type, s.AdditionalProperties = "object", &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: d.schemaOf(t.Elem())}
	case kind == reflect.Struct:
		s.Type, s.Required, s.Properties = "object", required[t], map[string]apiextensionsv1.JSONSchemaProps{}
		if d.open {
			s.XPreserveUnknownFields = new(true)
		}
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !field.Anonymous { // the server adds type and object metadata
				s.Properties[name] = *d.schemaOf(field.Type)
			}
		}
	}
	return s
}
