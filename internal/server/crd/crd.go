// Package crd serves custom resources with upstream's handler, and does the
// work of the controllers that establish and remove their definitions.
package crd

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver"
	listers "k8s.io/apiextensions-apiserver/pkg/client/listers/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/controller/establish"
	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/cel/openapi/resolver"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubeverdict/kubeverdict/internal/server/informer"
	"github.com/kubeverdict/kubeverdict/internal/server/release"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

// errConversionWebhook is the answer to every call of a conversion webhook.
var errConversionWebhook = errors.New("conversion webhooks are not called offline")

// Definition is a CustomResourceDefinition.
type Definition = apiextensionsv1.CustomResourceDefinition

// Registry knows the stored definitions.
type Registry struct {
	db       *store.DB
	informer *informer.Informer
	lister   listers.CustomResourceDefinitionLister
	types    sync.Map // typesKey to func() (managedfields.TypeConverter, error)

	supply         func(schema.GroupKind) *Definition
	suppliedMu     sync.Mutex
	suppliedByName map[string]suppliedDefinition
}

type typesKey struct {
	definition *Definition
	version    string
}

// New returns the Registry of a DB. It asks supply for the definition of a kind that has no stored one; the answer may be nil.
func New(db *store.DB, informers *informer.Factory, supply func(schema.GroupKind) *Definition) *Registry {
	definitions := informers.For(&Definition{})
	return &Registry{
		db: db, informer: definitions, lister: listers.NewCustomResourceDefinitionLister(definitions.GetIndexer()),
		supply: supply, suppliedByName: map[string]suppliedDefinition{},
	}
}

// Informer and Lister make a Registry the informer that upstream's handler wants.
func (r *Registry) Informer() cache.SharedIndexInformer { return r.informer.ChangesOnly() }

// Lister lists the definitions.
func (r *Registry) Lister() listers.CustomResourceDefinitionLister { return handlerLister{r.lister, r} }

// All returns every stored definition, established or not, sorted by name.
func (r *Registry) All() []*Definition {
	all, _ := r.lister.List(labels.Everything()) // a lister over the store has no errors
	return all
}

// For returns the definition of a kind, stored or else supplied, or nil.
func (r *Registry) For(kind schema.GroupKind) *Definition {
	if stored := r.Stored(kind); stored != nil {
		return stored
	}
	return r.supplied(kind)
}

// Stored returns the stored definition of a kind, or nil. One that is established comes first.
func (r *Registry) Stored(kind schema.GroupKind) *Definition {
	var found *Definition
	for _, definition := range r.All() {
		if definition.Spec.Group == kind.Group && definition.Spec.Names.Kind == kind.Kind && (found == nil || !IsEstablished(found)) {
			found = definition
		}
	}
	return found
}

// IsEstablished reports whether a definition's resources are served.
func IsEstablished(definition *Definition) bool {
	return apihelpers.IsCRDConditionTrue(definition, apiextensionsv1.Established)
}

// Types returns the schema that server-side apply uses for one version.
func (r *Registry) Types(definition *Definition, version string) (managedfields.TypeConverter, error) {
	load, _ := r.types.LoadOrStore(typesKey{definition, version}, sync.OnceValues(func() (managedfields.TypeConverter, error) {
		openAPI, err := builder.BuildOpenAPIV3(definition, version, builder.Options{})
		if err != nil {
			return nil, err
		}
		return managedfields.NewTypeConverter(openAPI.Components.Schemas, definition.Spec.PreserveUnknownFields)
	}))
	return load.(func() (managedfields.TypeConverter, error))()
}

// Schema returns the OpenAPI schema that the server publishes for one version, with its references filled in.
func Schema(definition *Definition, version string) (*spec.Schema, error) {
	openAPI, err := builder.BuildOpenAPIV3(definition, version, builder.Options{})
	if err != nil {
		return nil, err
	}
	return resolver.PopulateRefs(func(ref string) (*spec.Schema, bool) {
		found, ok := openAPI.Components.Schemas[strings.TrimPrefix(ref, "#/components/schemas/")]
		return found, ok
	}, util.ToRESTFriendlyName(definition.Spec.Group+"/"+version+"."+definition.Spec.Names.Kind))
}

// NewHandler returns the handler of resource requests for custom resources.
// It passes those for which there is no definition to notFound.
func (r *Registry) NewHandler(admit admission.Interface, authz authorizer.Authorizer, notFound http.Handler) (http.Handler, error) {
	// Never run, but told of definitions whose names are accepted and which are not established.
	establisher := establish.NewEstablishingController(r, nil)
	// Each definition brings the shared schemas that it needs. Nil would make every list atomic.
	staticSchemas := map[string]*spec.Schema{}
	return apiserver.NewCustomResourceDefinitionHandler(nil, nil, r, notFound, restOptions{r.db}, admit, establisher,
		webhook.NewDefaultServiceResolver(), func(webhook.AuthenticationInfoResolver) webhook.AuthenticationInfoResolver { return offline{} },
		1, authz, time.Minute, 0, staticSchemas, release.MaxBodyBytes)
}

type restOptions struct {
	db *store.DB
}

// GetRESTOptions returns a fresh config each time, because the handler overwrites its codec.
func (o restOptions) GetRESTOptions(resource schema.GroupResource, _ runtime.Object) (generic.RESTOptions, error) {
	config := storagebackend.Config{Codec: unstructured.UnstructuredJSONScheme}
	return o.db.RESTOptions(config.ForResource(resource)), nil
}

// offline configures webhook clients whose requests go nowhere.
type offline struct{}

func (o offline) ClientConfigFor(string) (*rest.Config, error) {
	return &rest.Config{WrapTransport: func(http.RoundTripper) http.RoundTripper { return o }}, nil
}

func (o offline) ClientConfigForService(string, string, int) (*rest.Config, error) {
	return o.ClientConfigFor("")
}

func (offline) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errConversionWebhook
}
