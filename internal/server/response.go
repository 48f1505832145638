package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/server/crd"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// Response is the server's answer.
type Response struct {
	Code int
	// Body is JSON: the object, or a Status.
	Body []byte
	// Status is set when the request was refused.
	Status   *metav1.Status
	Warnings []string

	// Unknown says why a real server's answer cannot be told from this one.
	Unknown string
	Trace   trace.Trace

	// internal is the stored object of a shortcut, which has no Body.
	internal runtime.Object
}

// Stage is the step of the write path that refused a request.
type Stage string

// The stages, in the order in which a request meets them.
const (
	StageClient        Stage = "client"
	StageDiscovery     Stage = "discovery"
	StageAuthorization Stage = "authorization"
	StageDecoding      Stage = "decoding"
	StageConflict      Stage = "conflict"
	StageValidation    Stage = "validation"
	StageAdmission     Stage = "admission"
	StageStorage       Stage = "storage"
)

// NewResponse reads an HTTP answer, from this server or a real one.
func NewResponse(code int, header http.Header, body []byte) *Response {
	response := &Response{Code: code, Body: body}
	warnings, _ := utilnet.ParseWarningHeaders(header.Values("Warning")) // clients drop malformed ones too
	for _, warning := range warnings {
		response.Warnings = append(response.Warnings, warning.Text)
	}
	if response.Allowed() {
		return response
	}
	response.Status = &metav1.Status{}
	if err := json.Unmarshal(body, response.Status); err != nil {
		return Refusal(code, "", strings.TrimSpace(string(body)))
	}
	if strings.Contains(response.Status.Message, crd.ErrConversionWebhook.Error()) {
		response.Unknown = "it needs a conversion webhook, which is not called offline"
	}
	return response
}

// Refusal is an answer that did not come from upstream's handlers.
func Refusal(code int, reason metav1.StatusReason, message string) *Response {
	status := &metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: message,
	}
	body, _ := json.Marshal(status) // a Status has nothing that JSON cannot hold
	return &Response{Code: code, Body: body, Status: status}
}

// Allowed reports whether the request succeeded.
func (r *Response) Allowed() bool {
	return r.Code < http.StatusMultipleChoices
}

// Stage returns the step that refused the request; empty if none did.
func (r *Response) Stage() Stage {
	switch {
	case r.Allowed():
		return ""
	case r.Trace.DeniedBy != "":
		return StageAdmission
	case r.Code == http.StatusForbidden:
		return StageAuthorization
	case !r.Trace.Authorized && r.Code == http.StatusNotFound:
		return StageDiscovery
	case !r.Trace.Authorized:
		return StageClient
	case r.Code == http.StatusUnprocessableEntity && strings.Contains(r.Status.Message, "is invalid: patch: "):
		return StageDecoding
	case r.Code == http.StatusUnprocessableEntity:
		return StageValidation
	case r.Code == http.StatusConflict:
		return StageConflict
	case r.Code == http.StatusBadRequest, r.Code == http.StatusUnsupportedMediaType,
		strings.HasPrefix(r.Status.Message, "failed to create typed patch"), strings.HasPrefix(r.Status.Message, "failed to convert new object"):
		return StageDecoding
	}
	return StageStorage
}

var policyInMessage = regexp.MustCompile(`(?:ValidatingAdmissionPolicy|policy) ['"]([^'"]+)['"].* denied request`)

// DeniedBy names what refused the request: the stage, then any admission plugin, then each policy that did.
func (r *Response) DeniedBy() []string {
	if r.Allowed() {
		return nil
	}
	names := []string{string(r.Stage())}
	if r.Trace.DeniedBy == "" {
		return names
	}
	return slices.Concat(names, []string{r.Trace.DeniedBy}, r.denyingPolicies())
}

func (r *Response) denyingPolicies() []string {
	policies := sets.New[string]()
	for _, denial := range r.Trace.PolicyDenials {
		policies.Insert(denial.Policy)
	}
	if match := policyInMessage.FindStringSubmatch(r.Status.Message); match != nil { // also for missing parameters, or a failed mutation
		policies.Insert(match[1])
	}
	return sets.List(policies)
}

// explainEnd adds the last steps: the outcome, and where a real server's may differ by chance.
func (r *Response) explainEnd() {
	t := &r.Trace
	for _, webhook := range t.Webhooks {
		t.Add(trace.Step{Stage: string(StageAdmission), Message: "not evaluated: " + webhook.String()})
	}
	if len(t.MutatedBy) > 1 {
		t.Add(trace.Step{Stage: "mutation", Message: "a real server runs these policies in random order, which may change the result: " + strings.Join(t.MutatedBy, ", ")})
	}
	if r.Allowed() {
		t.Add(trace.Step{Stage: string(StageStorage), Message: fmt.Sprintf("allowed (%d)", r.Code)})
		return
	}
	if policies := r.denyingPolicies(); len(policies) > 1 {
		t.Add(trace.Step{Stage: string(StageAdmission), Message: "a real server takes policies in random order, and names any one of these: " + strings.Join(policies, ", ")})
	}
	t.Add(trace.Step{Stage: string(r.Stage()), By: t.DeniedBy, Message: fmt.Sprintf("denied (%d)", r.Code)})
}
