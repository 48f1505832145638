package server

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
)

// stream is a subresource that connects the client to a node.
type stream struct {
	// owner is the kind that has the subresource, and options the kind that admission sees.
	owner, options string
}

var streams = map[string]stream{
	"pods/exec":        {"Pod", "PodExecOptions"},
	"pods/attach":      {"Pod", "PodAttachOptions"},
	"pods/portforward": {"Pod", "PodPortForwardOptions"},
	"pods/proxy":       {"Pod", "PodProxyOptions"},
	"nodes/proxy":      {"Node", "NodeProxyOptions"},
	"services/proxy":   {"Service", "ServiceProxyOptions"},
}

// addConnectOptions puts the fields of an options object in the query, which is where a client sends them.
func addConnectOptions(query url.Values, body []byte) {
	var options map[string]any
	_ = json.Unmarshal(body, &options) // there may be none
	delete(options, "apiVersion")
	delete(options, "kind")
	for key, value := range options {
		values, isList := value.([]any)
		if !isList {
			values = []any{value}
		}
		for _, each := range values {
			query.Add(key, fmt.Sprint(each))
		}
	}
}

// connect runs upstream's handler, with its admission, up to where it would dial the node.
func (s *Server) connect(w http.ResponseWriter, req *http.Request, info *request.RequestInfo, to stream) {
	core := corev1.SchemeGroupVersion
	scope := &handlers.RequestScope{
		Namer:      handlers.ContextBasedNaming{Namer: meta.NewAccessor(), ClusterScoped: info.Namespace == ""},
		Serializer: legacyscheme.Codecs, ParameterCodec: legacyscheme.ParameterCodec,
		Creater: legacyscheme.Scheme, Convertor: legacyscheme.Scheme, Defaulter: legacyscheme.Scheme, Typer: legacyscheme.Scheme,
		EquivalentResourceMapper: runtime.NewEquivalentResourceRegistry(),
		Resource:                 core.WithResource(info.Resource), Subresource: info.Subresource, Kind: core.WithKind(to.options),
	}
	connecter := offlineConnecter{options: to.options}
	if !s.Has(Target{Kind: core.WithKind(to.owner), Namespace: info.Namespace, Name: info.Name}) {
		connecter.refusal = apierrors.NewNotFound(corev1.Resource(info.Resource), info.Name)
	}
	handlers.ConnectResource(connecter, scope, s.admission, "", true)(w, req)
}

// offlineConnecter answers that the connection would be made.
type offlineConnecter struct {
	options string
	refusal error
}

func (c offlineConnecter) NewConnectOptions() (options runtime.Object, takesPath bool, pathKey string) {
	options, _ = legacyscheme.Scheme.New(schema.GroupVersionKind{Version: runtime.APIVersionInternal, Kind: c.options}) // each is registered
	return options, false, ""
}

func (offlineConnecter) ConnectMethods() []string { return []string{http.MethodGet, http.MethodPost} }

func (c offlineConnecter) Connect(_ context.Context, _ string, _ runtime.Object, responder rest.Responder) (http.Handler, error) {
	return http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		responder.Object(http.StatusOK, &metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusOK})
	}), c.refusal
}
