package gatekeeper

import (
	"reflect"
	"strings"
	"sync"

	templatesv1beta1 "github.com/open-policy-agent/frameworks/constraint/pkg/apis/templates/v1beta1"
	configapi "github.com/open-policy-agent/gatekeeper/v3/apis/config/v1alpha1"
	expansionapi "github.com/open-policy-agent/gatekeeper/v3/apis/expansion/unversioned"
	mutationapi "github.com/open-policy-agent/gatekeeper/v3/apis/mutations/unversioned"
	syncsetapi "github.com/open-policy-agent/gatekeeper/v3/apis/syncset/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/crdgen"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

type definition = apiextensionsv1.CustomResourceDefinition

func (p *plugin) Definition(kind schema.GroupKind) *definition {
	if kind.Group != constraintGroup {
		return fixedDefinitions()[kind]
	}
	if t := p.templates().byKind[kind.Kind]; t != nil {
		return t.served()
	}
	if p.cluster.HoldsAll(templateKind) {
		return nil
	}
	orphan, _ := p.orphans.LoadOrStore(kind.Kind, missingTemplate(kind.Kind))
	return orphan.(*template).served()
}

// fixedDefinitions are made from Gatekeeper's Go types, since its module embeds no CRD.
var fixedDefinitions = sync.OnceValue(func() map[schema.GroupKind]*definition {
	all := []string{"v1", "v1beta1", "v1alpha1"}
	shapes := map[schema.GroupKind]struct {
		of       reflect.Type
		versions []string
	}{
		templateKind:       {reflect.TypeFor[templatesv1beta1.ConstraintTemplate](), all},
		configKind:         {reflect.TypeFor[configapi.Config](), all[2:]},
		syncSetKind:        {reflect.TypeFor[syncsetapi.SyncSet](), all[2:]},
		expansionKind:      {reflect.TypeFor[expansionapi.ExpansionTemplate](), all[1:]},
		assignKind:         {reflect.TypeFor[mutationapi.Assign](), all},
		assignMetadataKind: {reflect.TypeFor[mutationapi.AssignMetadata](), all},
		assignImageKind:    {reflect.TypeFor[mutationapi.AssignImage](), all[2:]},
		modifySetKind:      {reflect.TypeFor[mutationapi.ModifySet](), all},
	}
	definitions := map[schema.GroupKind]*definition{}
	for _, kind := range info.Kinds {
		if shape, ok := shapes[kind.GroupKind()]; ok {
			definitions[kind.GroupKind()] = define(kind, shape.versions, func(version string) *crdgen.Schema {
				root := crdgen.Of(shape.of, crdgen.Options{Refine: refine(version)})
				root.Properties["status"] = anyObject()
				return root
			})
		}
	}
	return definitions
})

// refine adds to a type's schema what Gatekeeper's markers do.
func refine(version string) func(reflect.Type, *crdgen.Schema) {
	return func(t reflect.Type, s *crdgen.Schema) {
		setDefault := func(field, value string) {
			property := s.Properties[field]
			property.Default = &apiextensionsv1.JSON{Raw: []byte(value)}
			s.Properties[field] = property
		}
		legacy := "true"
		if version == "v1" {
			legacy = "false"
		}
		switch t {
		case reflect.TypeFor[apiextensionsv1.JSONSchemaProps]():
			*s = anyObject()
		case reflect.TypeFor[templatesv1beta1.CRDSpec]():
			setDefault("validation", `{"legacySchema":`+legacy+`}`)
		case reflect.TypeFor[templatesv1beta1.Validation]():
			setDefault("legacySchema", legacy)
		}
	}
}

// looseDefinition takes any constraint of a kind whose template we do not have.
func looseDefinition(kind string) *definition {
	served := server.EngineKind{GroupVersionKind: schema.GroupVersionKind{Group: constraintGroup, Kind: kind}, Resource: strings.ToLower(kind)}
	return define(served, []string{"v1beta1", "v1alpha1"}, func(string) *crdgen.Schema {
		return &crdgen.Schema{Type: "object", Properties: map[string]crdgen.Schema{"spec": anyObject(), "status": anyObject()}}
	})
}

// define returns a CRD that stores the first of its versions.
func define(kind server.EngineKind, versions []string, schemaOf func(version string) *crdgen.Schema) *definition {
	inVersion := func(version string) *definition {
		return crdgen.Definition(kind.GroupKind().WithVersion(version), kind.Resource, kind.Namespaced, schemaOf(version))
	}
	whole := inVersion(versions[0])
	for _, version := range versions[1:] {
		served := inVersion(version).Spec.Versions[0]
		served.Storage = false
		whole.Spec.Versions = append(whole.Spec.Versions, served)
	}
	return whole
}

func anyObject() crdgen.Schema {
	return crdgen.Schema{Type: "object", XPreserveUnknownFields: new(true)}
}
