package builtin

import (
	"net/http"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints"
	"k8s.io/apiserver/pkg/endpoints/deprecation"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/release"
)

var patchTypes = []string{
	string(types.JSONPatchType), string(types.MergePatchType), string(types.StrategicMergePatchType), string(types.ApplyYAMLPatchType),
}

// Endpoint is one resource or subresource in one version.
type Endpoint struct {
	Resource    schema.GroupVersionResource
	Subresource string
	// Kind is that of the body, which for a subresource may be of another group.
	Kind       schema.GroupVersionKind
	Namespaced bool
	// Aliases holds the singular and short names.
	Aliases []string

	storage     rest.Storage
	deprecation string
	scope       func() *handlers.RequestScope
}

func (api *API) newEndpoint(resource schema.GroupVersionResource, subresource string, storage, parent rest.Storage) (*Endpoint, error) {
	scheme, _ := codec.SchemeFor(resource.Group)
	kind, err := endpoints.GetResourceKind(resource.GroupVersion(), storage, scheme)
	if err != nil {
		return nil, err
	}
	example, err := scheme.New(kind)
	if err != nil {
		return nil, err
	}
	e := &Endpoint{Resource: resource, Subresource: subresource, Kind: kind, Namespaced: parent.(rest.Scoper).NamespaceScoped(), storage: storage}
	e.Aliases = []string{strings.ToLower(kind.Kind)}
	if names, ok := storage.(rest.ShortNamesProvider); ok {
		e.Aliases = append(e.Aliases, names.ShortNames()...)
	}
	example.GetObjectKind().SetGroupVersionKind(kind)
	if deprecation.IsDeprecated(example, 1, release.Minor()) {
		e.deprecation = deprecation.WarningMessage(example)
	}
	e.scope = sync.OnceValue(func() *handlers.RequestScope { return api.newScope(e) })
	return e, nil
}

// newScope follows upstream's installer, which hides the scope behind go-restful routes.
func (api *API) newScope(e *Endpoint) *handlers.RequestScope {
	scheme, codecs := codec.SchemeFor(e.Resource.Group)
	scope := &handlers.RequestScope{
		Namer:                    handlers.ContextBasedNaming{Namer: meta.NewAccessor(), ClusterScoped: !e.Namespaced},
		Serializer:               codecs,
		ParameterCodec:           runtime.NewParameterCodec(scheme),
		Creater:                  scheme,
		Convertor:                scheme,
		Defaulter:                scheme,
		Typer:                    scheme,
		UnsafeConvertor:          runtime.UnsafeObjectConvertor(scheme),
		Authorizer:               api.Authorizer,
		EquivalentResourceMapper: api.equivalents,
		Resource:                 e.Resource,
		Subresource:              e.Subresource,
		Kind:                     e.Kind,
		HubGroupVersion:          schema.GroupVersion{Group: e.Kind.Group, Version: runtime.APIVersionInternal},
		MetaGroupVersion:         metav1.SchemeGroupVersion,
		MaxRequestBodyBytes:      release.MaxBodyBytes,
	}
	scope.AcceptsGroupVersionDelegate, _ = e.storage.(rest.GroupVersionAcceptor)

	var resetFields map[fieldpath.APIVersion]fieldpath.Filter
	switch strategy := e.storage.(type) {
	case rest.ResetFieldsStrategy:
		resetFields = fieldpath.NewExcludeFilterSetMap(strategy.GetResetFields())
	case rest.ResetFieldsFilterStrategy:
		resetFields = strategy.GetResetFieldsFilter()
	}
	manager, err := managedfields.NewDefaultFieldManager(api.Types(), scope.UnsafeConvertor, scheme, scheme, e.Kind, scope.HubGroupVersion, e.Subresource, resetFields)
	if err != nil {
		panic(err) // only for a nil type converter
	}
	scope.FieldManager = manager
	return scope
}

// Serve answers a request whose context holds its RequestInfo.
func (e *Endpoint) Serve(w http.ResponseWriter, req *http.Request, verb string, admit admission.Interface) {
	handler := e.handler(verb, admit)
	if handler == nil {
		err := apierrors.NewGenericServerResponse(http.StatusMethodNotAllowed, "", schema.GroupResource{}, "", "", 0, false)
		responsewriters.ErrorNegotiated(err, e.scope().Serializer, schema.GroupVersion{}, w, req)
		return
	}
	warning.AddWarning(req.Context(), "", e.deprecation)
	handler(w, req)
}

// handler is built for each request: upstream's closures wrap the admit that they capture, every call.
func (e *Endpoint) handler(verb string, admit admission.Interface) http.HandlerFunc {
	scope := e.scope()
	switch verb {
	case "create":
		if creater, ok := e.storage.(rest.NamedCreater); ok {
			return handlers.CreateNamedResource(creater, scope, admit)
		}
		if creater, ok := e.storage.(rest.Creater); ok {
			return handlers.CreateResource(creater, scope, admit)
		}
	case "update":
		if updater, ok := e.storage.(rest.Updater); ok {
			return handlers.UpdateResource(updater, scope, admit)
		}
	case "patch":
		if patcher, ok := e.storage.(rest.Patcher); ok {
			return handlers.PatchResource(patcher, scope, admit, patchTypes)
		}
	case "delete":
		if deleter, ok := e.storage.(rest.GracefulDeleter); ok {
			return handlers.DeleteResource(deleter, true, scope, admit)
		}
	case "deletecollection":
		if deleter, ok := e.storage.(rest.CollectionDeleter); ok {
			return handlers.DeleteCollection(deleter, true, scope, admit)
		}
	case "get":
		if getter, ok := e.storage.(rest.Getter); ok {
			return handlers.GetResource(getter, scope)
		}
	case "list":
		if lister, ok := e.storage.(rest.Lister); ok {
			return handlers.ListResource(lister, nil, scope, false, 0)
		}
	}
	return nil
}

// Own returns a versioned object with all its fields owned by the manager that created it.
func (e *Endpoint) Own(object runtime.Object, manager string) (runtime.Object, error) {
	scope := e.scope()
	empty, err := scope.Creater.New(e.Kind)
	if err != nil {
		return nil, err
	}
	if namespace, ok := object.(*corev1.Namespace); ok { // the server adds these itself, after it has noted the owner
		empty.(*corev1.Namespace).Spec.Finalizers = namespace.Spec.Finalizers
	}
	return scope.FieldManager.Update(empty, object, manager)
}
