package catalog

import (
	"context"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// define returns the strictest CRD for the schemas that a server would accept.
// A schema may be older than a rule for CRDs, or may never have been one.
func define(versions []version, scope apiextensionsv1.ResourceScope) (definition *apiextensionsv1.CustomResourceDefinition, err error) {
	for _, level := range []strictness{allRules, noExpressions, shapeOnly} {
		if definition, err = level.define(versions, scope); err == nil {
			break
		}
	}
	return definition, err
}

func (s strictness) define(versions []version, scope apiextensionsv1.ResourceScope) (*apiextensionsv1.CustomResourceDefinition, error) {
	kind := versions[0].kind
	definition := &apiextensionsv1.CustomResourceDefinition{
		TypeMeta: metav1.TypeMeta{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition"},
		ObjectMeta: metav1.ObjectMeta{
			Name: plural(kind.Kind) + "." + kind.Group,
			// The groups of Kubernetes' own projects need this.
			Annotations: map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: "unapproved, made from a schema"},
		},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: kind.Group, Scope: scope,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind.Kind, Plural: plural(kind.Kind), Singular: strings.ToLower(kind.Kind)},
		},
	}
	for i, version := range versions {
		root := &apiextensionsv1.JSONSchemaProps{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(s.convertRoot(version.root), root); err != nil {
			return nil, err
		}
		served := apiextensionsv1.CustomResourceDefinitionVersion{
			Name: version.kind.Version, Served: true, Storage: i == 0, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root},
		}
		if _, hasStatus := root.Properties["status"]; hasStatus { // nearly always a subresource, and then a manifest's is dropped
			served.Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
		}
		definition.Spec.Versions = append(definition.Spec.Versions, served)
	}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(definition)
	return definition, validate(definition)
}

func validate(definition *apiextensionsv1.CustomResourceDefinition) error {
	var internal apiextensions.CustomResourceDefinition
	err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(definition.DeepCopy(), &internal, nil)
	if err != nil {
		return err
	}
	if faults := validation.ValidateCustomResourceDefinition(context.Background(), &internal); len(faults) > 0 {
		return faults[0]
	}
	return nil
}
