package server

import (
	"context"
	"net/http"
	"net/http/httptest"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	auditapi "k8s.io/apiserver/pkg/apis/audit"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/kubernetes/pkg/api/legacyscheme"

	"github.com/kubeverdict/kubeverdict/internal/server/authz"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

var requestInfos = &request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// newHandler keeps the filters of upstream's chain that can change an answer.
func (s *Server) newHandler() http.Handler {
	handler := filters.WithAuthorization(http.HandlerFunc(s.route), authorizer.AuthorizerFunc(s.authorize), legacyscheme.Codecs)
	return filters.WithRequestInfo(filters.WithWarningRecorder(handler), requestInfos)
}

func (s *Server) authorize(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	if t := trace.From(ctx); t.Explains() {
		allowed, why := s.authorizer.Explain(a)
		t.Add(trace.Step{Stage: string(StageAuthorization), Message: "may " + authz.Describe(a) + "? " + authz.YesOrNo(allowed), Details: []string{why}})
	}
	return s.authorizer.Authorize(ctx, a)
}

// serve passes an HTTP request through the server, as an authenticated user.
func (s *Server) serve(req *http.Request, who user.Info, t *trace.Trace) *httptest.ResponseRecorder {
	ctx := audit.WithAuditContext(request.WithUser(trace.With(context.Background(), t), who))
	if t.Level >= trace.Coverage {
		log := audit.AuditContextFrom(ctx)
		_ = log.Init(audit.RequestAuditConfig{Level: auditapi.LevelMetadata}, nil) // it fails only the second time
		defer func() { t.AuditAnnotations = log.GetEventAnnotations() }()
	}
	recorder := httptest.NewRecorder()
	s.handler.ServeHTTP(recorder, req.WithContext(ctx))
	return recorder
}

func (s *Server) route(w http.ResponseWriter, req *http.Request) {
	trace.From(req.Context()).Authorized = true
	info, _ := request.RequestInfoFrom(req.Context())
	if !info.IsResourceRequest {
		notFound(w, req)
		return
	}
	resource := schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}
	if stream, ok := streams[info.Resource+"/"+info.Subresource]; ok && resource.GroupVersion() == corev1.SchemeGroupVersion {
		s.connect(w, req, info, stream)
		return
	}
	if info.Verb == string(Watch) {
		req, info = asList(req, *info)
	}
	if endpoint := s.builtins.Endpoint(resource, info.Subresource); endpoint != nil {
		endpoint.Serve(w, req, info.Verb, s.admission)
		return
	}
	custom, err := s.customHandler()
	if err != nil {
		responsewriters.InternalError(w, req, err)
		return
	}
	custom.ServeHTTP(w, req)
}

// asList turns an authorized watch into the list with which it would begin, since nothing happens later.
func asList(req *http.Request, info request.RequestInfo) (*http.Request, *request.RequestInfo) {
	info.Verb = string(List)
	req = req.Clone(request.WithRequestInfo(req.Context(), &info))
	query := req.URL.Query()
	query.Del("watch")
	req.URL.RawQuery = query.Encode()
	return req, &info
}

func notFound(w http.ResponseWriter, req *http.Request) {
	err := apierrors.NewGenericServerResponse(http.StatusNotFound, "", schema.GroupResource{}, "", "", 0, false)
	responsewriters.ErrorNegotiated(err, legacyscheme.Codecs, schema.GroupVersion{}, w, req)
}

var apiServerUser = &user.DefaultInfo{Name: user.APIServerUser, Groups: []string{user.AllAuthenticated, user.SystemPrivilegedGroup}}

// newLoopbackClient returns the client through which plugins and registries
// call their own server. It has no transport but a function call.
func (s *Server) newLoopbackClient() (kubernetes.Interface, error) {
	config := &rest.Config{Host: "http://loopback.invalid", QPS: -1, WarningHandler: rest.NoWarnings{}}
	config.ContentType = runtime.ContentTypeProtobuf
	return kubernetes.NewForConfigAndClient(config, &http.Client{Transport: loopback{s}})
}

type loopback struct {
	server *Server
}

func (l loopback) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", "kube-apiserver") // it names the field manager
	return l.server.serve(req, apiServerUser, &trace.Trace{}).Result(), nil
}
