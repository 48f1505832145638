package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/release/fields"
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
	if s.Has(r.Target) {
		return nil
	}
	typed := plainlyDecoded(r.Kind, object)
	if typed == nil {
		return nil
	}
	response, _ := s.shortcut(r, typed, false, "patch", "create") // Do gives the refusal.
	return response
}

// SurelyValid is the shortcut for asking whether a create would pass decoding and validation. The object may be stored already.
func (s *Server) SurelyValid(target Target, object Object) bool {
	typed := plainlyDecoded(target.Kind, object)
	if typed == nil {
		return false
	}
	_, err := s.shortcut(Request{Verb: Create, Target: target, DryRun: true}, typed, false, "create")
	return err == nil || apierrors.IsAlreadyExists(err) // The registry looks for the name after it has validated.
}

// plainlyDecoded returns a built-in object as its Go type, or nil if the codecs might read it otherwise.
func plainlyDecoded(kind schema.GroupVersionKind, object Object) runtime.Object {
	if !appliesAsItCreates(object) || len(NewerFields(object)) > 0 {
		return nil
	}
	typed, err := Convert(kind, object.Object)
	if err != nil || typed == nil || !fields.AllKnown(reflect.TypeOf(typed), object.Object) {
		return nil
	}
	return typed
}

var errNoShortcut = errors.New("the request must take the plain path")

// shortcut returns either a response that allows, or an error.
func (s *Server) shortcut(r Request, object runtime.Object, discard bool, verbs ...string) (response *Response, err error) {
	endpoint := s.builtins.EndpointFor(r.Kind)
	if endpoint == nil || r.Name == "" || r.Subresource != "" || r.Trace != trace.Verdict {
		return nil, errNoShortcut
	}
	defer func() {
		if recover() != nil { // Do says how the server's code fails
			response, err = nil, errNoShortcut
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
			return nil, errNoShortcut
		}
	}
	options := &metav1.CreateOptions{FieldManager: cmp.Or(r.FieldManager, "kubectl"), FieldValidation: cmp.Or(r.FieldValidation, metav1.FieldValidationStrict)}
	if options.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("CreateOptions")); r.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	if len(metav1validation.ValidateCreateOptions(options)) > 0 {
		return nil, errNoShortcut
	}
	if response.internal, err = endpoint.CreateUntracked(ctx, object, options, s.admission); err != nil {
		return nil, err
	}
	response.conclude()
	if !r.DryRun && !discard {
		s.afterWrite(resource.GroupResource(), key, nil, response)
	}
	return response, nil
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
