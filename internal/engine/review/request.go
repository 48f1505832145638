// Package review holds what the engines that run as admission webhooks have in common:
// the request as a webhook gets it, limits on evaluation, caches, and what they tell the trace.
package review

import (
	"cmp"
	"context"

	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	webhookerrors "k8s.io/apiserver/pkg/admission/plugin/webhook/errors"

	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/admit"
	"github.com/kubeverdict/kubeverdict/internal/server/policy"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// Stage is the phase of admission, as explanations name it.
type Stage string

// The phases in which a webhook is called.
const (
	Mutating   Stage = "mutation"
	Validating Stage = "admission"
)

// Request is one call of an engine's webhook. Nothing changes it or its objects, so an evaluation
// that was given up may go on reading it.
type Request struct {
	admission.Attributes
	Interfaces admission.ObjectInterfaces
	Cluster    *server.Server
	Trace      *trace.Trace
	Stage      Stage

	// Kind and Resource are in the version in which the webhook gets the objects.
	Kind     schema.GroupVersionKind
	Resource schema.GroupVersionResource
	// Object is nil for a delete.
	Object server.Object
	// Old is nil unless the request is an update or a delete.
	Old server.Object
	// Namespace is nil for a cluster-scoped object, which a Namespace is too.
	Namespace *corev1.Namespace
}

// New converts what an admission plugin is given.
func New(ctx context.Context, cluster *server.Server, stage Stage, a admission.Attributes, o admission.ObjectInterfaces) (*Request, error) {
	r := &Request{Attributes: a, Interfaces: o, Cluster: cluster, Trace: trace.From(ctx), Stage: stage, Kind: a.GetKind(), Resource: a.GetResource()}
	if a.GetNamespace() != "" && !r.IsNamespace() {
		r.Namespace = cluster.Namespace(a.GetNamespace())
	}
	return r, r.convert()
}

func (r *Request) convert() (err error) {
	if r.Object, err = admit.Unstructured(r.GetObject(), inKind{r.Attributes, r.Kind}, r.Interfaces); err != nil {
		return err
	}
	r.Old, err = admit.Unstructured(r.GetOldObject(), inKind{r.Attributes, r.Kind}, r.Interfaces)
	return err
}

// inKind is a request whose objects are wanted in some version.
type inKind struct {
	admission.Attributes
	kind schema.GroupVersionKind
}

func (a inKind) GetKind() schema.GroupVersionKind { return a.kind }

// IsNamespace reports whether the request is about a Namespace.
func (r *Request) IsNamespace() bool {
	return r.Resource.GroupResource() == corev1.Resource("namespaces")
}

// Subject returns the object, or for a delete the old one.
func (r *Request) Subject() server.Object {
	return cmp.Or(r.Object, r.Old)
}

// WithObject returns the request as it is after a mutation.
func (r *Request) WithObject(object server.Object) *Request {
	mutated := *r
	mutated.Object = object
	return &mutated
}

// Match returns the request in the version that some match resources name, or nil if they do not match it.
// As for a webhook, equivalent versions match unless they say otherwise.
func (r *Request) Match(resources v1.MatchResources) (*Request, error) {
	resources.MatchPolicy = cmp.Or(resources.MatchPolicy, new(v1.Equivalent))
	matches, resource, kind, err := r.Cluster.Matcher().Matches(r.Attributes, r.Interfaces, policy.Criteria(resources))
	if err != nil || !matches {
		return nil, err
	}
	if kind == r.Kind {
		return r, nil
	}
	converted := *r
	converted.Kind, converted.Resource = kind, resource
	return &converted, converted.convert()
}

// WhyNoMatch says which selector or exclusion leaves out a request that the resource rules cover; otherwise "".
func (r *Request) WhyNoMatch(resources v1.MatchResources) string {
	resources.MatchPolicy = cmp.Or(resources.MatchPolicy, new(v1.Equivalent))
	if covered, _ := r.Match(v1.MatchResources{ResourceRules: resources.ResourceRules, MatchPolicy: resources.MatchPolicy}); covered == nil {
		return ""
	}
	return policy.WhyNoMatch(r.Cluster.Matcher(), &resources, r.Attributes, r.Interfaces)
}

// Fields returns the `request` of the AdmissionReview, as JSON values.
func (r *Request) Fields() map[string]any {
	request := cel.CreateAdmissionRequest(r.Attributes, metav1.GroupVersionResource(r.Resource), metav1.GroupVersionKind(r.Kind))
	fields := Must(runtime.DefaultUnstructuredConverter.ToUnstructured(request))
	fields["object"], fields["oldObject"] = Value(r.Object), Value(r.Old)
	return fields
}

// Value returns an object as a JSON value, which is null for nil.
func Value(object server.Object) any {
	if object == nil {
		return nil
	}
	return object.Object
}

// NamespaceValue returns a Namespace as a JSON value, which is null for nil.
func NamespaceValue(namespace *corev1.Namespace) any {
	if namespace == nil {
		return nil
	}
	return Must(runtime.DefaultUnstructuredConverter.ToUnstructured(namespace))
}

// Must is for a call that no input can make fail, such as one that sets up a CEL environment.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Decode returns a stored object as a Go value, and passes over the fields that it does not have. With an error, the value is incomplete.
func Decode[T any](object server.Object) (*T, error) {
	typed := new(T)
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed)
}

// InVersion returns a stored object as a client would get it in some version, or nil if that version is not served.
func InVersion(cluster *server.Server, object server.Object, kind schema.GroupVersionKind) server.Object {
	if object.GroupVersionKind() == kind {
		return object
	}
	resource, served := cluster.Resolve(kind)
	if !served {
		return nil
	}
	converted := object.DeepCopy()
	if !resource.Custom {
		typed := cluster.Stored(server.Target{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()})
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
		if err != nil {
			return nil
		}
		converted.Object = fields
	}
	converted.SetGroupVersionKind(kind)
	return converted
}

// Refusal is the server's answer when a webhook denies a request.
func Refusal(webhook string, code int32, reason metav1.StatusReason, message string) error {
	return webhookerrors.ToStatusErr(webhook, &metav1.Status{Code: code, Reason: reason, Message: message})
}
