package kubeverdict

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Request is one call of the API.
type Request struct {
	User User
	// Verb is create (the default), update, apply, patch, delete or get.
	Verb string
	// Object is the body; for patch, the patch. It is YAML or JSON in a string or
	// []byte, or any value that marshals to JSON. A built-in Go type needs no TypeMeta.
	Object any
	// Target defaults to what Object names.
	Target      Target
	Subresource string
	// PatchType defaults to a merge patch.
	PatchType types.PatchType

	// FieldManager defaults to kubectl.
	FieldManager string
	// FieldValidation is Strict (the default), Warn or Ignore.
	FieldValidation string
	Force, DryRun   bool
}

// Target names an object. The Namespace of a namespaced kind defaults to "default".
type Target struct {
	APIVersion, Kind, Namespace, Name string
}

// Verdict is the server's answer.
type Verdict struct {
	Allowed bool
	// Code is the HTTP status. Reason and Message are those of a refusal.
	Code            int
	Reason, Message string
	// DeniedBy names the stage that refused, then any admission plugin, then each policy that did.
	DeniedBy []string
	Warnings []string
	// NotEvaluated names the admission webhooks that a real server would have called.
	NotEvaluated []string
	// Body is the response as JSON: the object as it was stored, or a Status.
	Body []byte
}

// ErrUnknown is wrapped by the error of a request whose answer cannot be told
// offline, such as one that needs a conversion webhook.
var ErrUnknown = errors.New("the verdict is unknown")

// Do makes a request, and stores what it writes. A refusal is a Verdict, not an error.
func (c *Cluster) Do(request Request) (Verdict, error) {
	prepared, err := request.prepare()
	if err != nil {
		return Verdict{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	response := c.state.Do(prepared)
	if response.Unknown != "" {
		return Verdict{}, fmt.Errorf("%w: %s", ErrUnknown, response.Unknown)
	}
	verdict := Verdict{Allowed: response.Allowed(), Code: response.Code, DeniedBy: response.DeniedBy(), Warnings: response.Warnings, Body: response.Body}
	if !verdict.Allowed {
		verdict.Reason, verdict.Message = string(response.Status.Reason), response.Status.Message
	}
	for _, webhook := range response.Trace.Webhooks {
		verdict.NotEvaluated = append(verdict.NotEvaluated, webhook.String())
	}
	return verdict, nil
}

func (r Request) prepare() (server.Request, error) {
	request := server.Request{
		User: server.Identity(r.User), Verb: cmp.Or(server.Verb(r.Verb), server.Create), Subresource: r.Subresource, PatchType: r.PatchType,
		FieldManager: r.FieldManager, FieldValidation: r.FieldValidation, Force: r.Force, DryRun: r.DryRun,
		Target: server.Target{Kind: schema.FromAPIVersionAndKind(r.Target.APIVersion, r.Target.Kind), Namespace: r.Target.Namespace, Name: r.Target.Name},
	}
	if !request.Verb.Valid() {
		return request, fmt.Errorf("unknown verb %q", r.Verb)
	}
	body, err := toJSON(r.Object)
	if err != nil {
		return request, err
	}
	if object := (&unstructured.Unstructured{}); r.Target == (Target{}) && utiljson.Unmarshal(body, &object.Object) == nil {
		request.Target = server.TargetOf(object)
	}
	if request.Kind.Kind == "" || request.Kind.Version == "" {
		return request, errors.New("the request's Target or Object needs an apiVersion and a kind")
	}
	if request.Verb != server.Get && request.Verb != server.Delete {
		request.Body = body
	}
	return request, nil
}

func toJSON(object any) ([]byte, error) {
	switch object := object.(type) {
	case string:
		return toJSON([]byte(object))
	case []byte:
		documents := slices.DeleteFunc(input.Split("Object", object), func(document *input.Document) bool {
			value, fault := document.Value()
			return value == nil && fault == nil
		})
		if len(documents) != 1 {
			return nil, fmt.Errorf("the Object holds %d documents, and a request takes one", len(documents))
		}
		data, fault := documents[0].JSON()
		if fault != nil {
			return nil, fault
		}
		return data, nil
	case runtime.Object:
		if kinds, _, err := scheme.Scheme.ObjectKinds(object); err == nil {
			object = object.DeepCopyObject()
			object.GetObjectKind().SetGroupVersionKind(kinds[0])
		}
		return json.Marshal(object)
	}
	return json.Marshal(object)
}
