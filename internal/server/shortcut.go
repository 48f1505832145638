package server

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// Most of a request's time goes to codecs and to field tracking, and most requests make a new built-in object and
// are allowed. A shortcut runs the same authorizers, admission and registry without those two. It only ever answers
// "allowed": on any doubt or refusal it stores nothing and returns nil, and the caller asks Do.
//
// The object gets no managedFields, so the caller must know that nothing will read them or apply the object again.
// The response has no Body; use Object.

// ApplyNew is the shortcut for a server-side apply.
func (s *Server) ApplyNew(r Request, object Object) *Response {
	scheme, _ := codec.SchemeFor(r.Kind.Group)
	typed, err := scheme.New(r.Kind)
	if err != nil || s.Has(r.Target) || !appliesAsItCreates(object) || len(NewerFields(object)) > 0 ||
		runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, typed, true) != nil {
		return nil
	}
	return s.shortcut(r, typed, false, "patch", "create")
}

func (s *Server) shortcut(r Request, object runtime.Object, discard bool, verbs ...string) (response *Response) {
	endpoint := s.builtins.EndpointFor(r.Kind)
	if endpoint == nil || r.Name == "" || r.Subresource != "" || r.Trace != trace.Verdict {
		return nil
	}
	defer func() {
		if recover() != nil { // Do says how the server's code fails
			response = nil
		}
	}()
	resource, who := builtinResource(endpoint), r.User.Info()
	key := resource.keyOf(r.Target)
	info := &request.RequestInfo{
		IsResourceRequest: true, Verb: verbs[0], APIGroup: resource.Group, APIVersion: resource.Version, Resource: resource.Resource, Namespace: key.Namespace,
	}
	if r.Verb == Apply {
		info.Name = r.Name
	}
	if r.Kind.Kind == "Namespace" {
		info.Namespace = r.Name
	}

	response = &Response{Code: http.StatusCreated, Trace: trace.Trace{Authorized: true, Discard: discard}}
	ctx := audit.WithAuditContext(request.WithUser(trace.With(context.Background(), &response.Trace), who))
	ctx = warning.WithWarningRecorder(request.WithNamespace(request.WithRequestInfo(ctx, info), info.Namespace), (*warnings)(&response.Warnings))
	for _, verb := range verbs {
		if decision, _, _ := s.authorizer.Authorize(ctx, authorizer.AttributesRecord{
			User: who, ResourceRequest: true, Verb: verb, APIGroup: info.APIGroup, APIVersion: info.APIVersion, Resource: info.Resource, Namespace: info.Namespace, Name: info.Name,
		}); decision != authorizer.DecisionAllow {
			return nil
		}
	}
	options := &metav1.CreateOptions{FieldManager: cmp.Or(r.FieldManager, "kubectl"), FieldValidation: cmp.Or(r.FieldValidation, metav1.FieldValidationStrict)}
	if options.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("CreateOptions")); r.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	if len(metav1validation.ValidateCreateOptions(options)) > 0 {
		return nil
	}
	var err error
	if response.internal, err = endpoint.CreateUntracked(ctx, object, options, s.admission); err != nil {
		return nil
	}
	response.conclude()
	if !r.DryRun && !discard {
		s.afterWrite(resource.GroupResource(), key, nil, response)
	}
	return response
}

// Object returns the built-in object of an allowed write as its versioned Go type.
func (r *Response) Object(kind schema.GroupVersionKind) (runtime.Object, error) {
	if r.internal == nil {
		return Decode(kind, r.Body)
	}
	scheme, _ := codec.SchemeFor(kind.Group)
	return scheme.UnsafeConvertToVersion(r.internal, kind.GroupVersion())
}

// warnings keeps what would reach a client in Warning headers, up to upstream's limits on their length.
type warnings []string

func (w *warnings) AddWarning(_, text string) {
	const maxTotalRunes = 4096
	if text == "" || slices.Contains(*w, text) || strings.ContainsFunc(text, unicode.IsControl) {
		return
	}
	if *w = append(*w, text); len(strings.Join(*w, "")) > maxTotalRunes {
		panic("too many warnings for a shortcut") // they come before the write
	}
}
