package server

import (
	"encoding/json"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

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
