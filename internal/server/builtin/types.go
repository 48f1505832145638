package builtin

import (
	"fmt"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/cel/openapi/resolver"
	openapinamer "k8s.io/apiserver/pkg/endpoints/openapi"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/kube-openapi/pkg/builder3"
	"k8s.io/kube-openapi/pkg/common"
	openapiutil "k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"
	generatedopenapi "k8s.io/kubernetes/pkg/generated/openapi"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
)

// The schemas of prerelease versions are loaded only for a cluster that may serve them.
var stableTypes, allTypes = &lazyTypes{}, &lazyTypes{prereleases: true}

// Types gives server-side apply the schemas of built-in kinds, loading one group at a time.
func (api *API) Types() managedfields.TypeConverter {
	if len(api.RuntimeConfig) > 0 {
		return allTypes
	}
	return stableTypes
}

type lazyTypes struct {
	prereleases bool
	groups      sync.Map // group name to func() (managedfields.TypeConverter, error)
}

func (t *lazyTypes) ObjectToTyped(object runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	group := object.GetObjectKind().GroupVersionKind().Group
	load, ok := t.groups.Load(group)
	if !ok {
		load, _ = t.groups.LoadOrStore(group, sync.OnceValues(func() (managedfields.TypeConverter, error) { return t.load(group) }))
	}
	converter, err := load.(func() (managedfields.TypeConverter, error))()
	if err != nil {
		return nil, fmt.Errorf("loading the schemas of group %q: %w", group, err)
	}
	return converter.ObjectToTyped(object, options...)
}

func (*lazyTypes) TypedToObject(value *typed.TypedValue) (runtime.Object, error) {
	return managedfields.NewDeducedTypeConverter().TypedToObject(value) // this direction needs no schema
}

var openAPI = sync.OnceValue(func() *common.OpenAPIV3Config {
	return genericapiserver.DefaultOpenAPIV3Config(definitions, openapinamer.NewDefinitionNamer(codec.Schemes()...))
})

// definitions parses each reference once; there are thousands, of a few hundred names.
func definitions(ref common.ReferenceCallback) map[string]common.OpenAPIDefinition {
	refs := map[string]spec.Ref{}
	return generatedopenapi.GetOpenAPIDefinitions(func(name string) spec.Ref {
		if _, ok := refs[name]; !ok {
			refs[name] = ref(name)
		}
		return refs[name]
	})
}

// building is held by load, since upstream's builder writes to the definitions that it is given.
var building sync.Mutex

// load covers every served version, because managedFields entries are converted between them.
func (t *lazyTypes) load(group string) (managedfields.TypeConverter, error) {
	building.Lock()
	defer building.Unlock()
	scheme, _ := codec.SchemeFor(group)
	config := openAPI()
	var names []string
	for _, version := range scheme.PrioritizedVersionsForGroup(group) {
		if isPrerelease(version.Version) && !t.prereleases {
			continue
		}
		for kind := range maps.Keys(scheme.KnownTypes(version)) {
			example, err := scheme.New(schema.GroupVersionKind{Group: group, Version: version.Version, Kind: kind})
			if err != nil {
				return nil, err
			}
			name := openapiutil.GetCanonicalTypeName(example)
			if _, ok := config.Definitions[name]; ok {
				names = append(names, name)
			}
		}
	}
	schemas, err := builder3.BuildOpenAPIDefinitionsForResources(config, names...)
	if err != nil {
		return nil, err
	}
	return managedfields.NewTypeConverter(schemas, false)
}

// Schemas gives the OpenAPI schemas of built-in kinds.
var Schemas = sync.OnceValue(func() resolver.SchemaResolver {
	return resolver.NewDefinitionsSchemaResolver(definitions, codec.Schemes()...)
})
