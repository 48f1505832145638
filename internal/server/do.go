package server

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// Do answers a request, and then lets the controllers catch up with what it wrote.
func (s *Server) Do(request Request) *Response {
	resource, served := s.Resolve(request.Kind)
	if !served {
		return NotServed(request.Kind)
	}
	key := resource.keyOf(request.Target)
	old := s.db.Table(resource.GroupResource()).Get(key)
	response := s.send(&request, resource)
	if response.Allowed() && !request.DryRun && request.Verb.Writes() {
		s.afterWrite(resource.GroupResource(), key, old, response)
	}
	return response
}

func (s *Server) send(request *Request, resource Resource) *Response {
	return s.sendWith(request, resource, trace.Trace{})
}

func (s *Server) sendWith(request *Request, resource Resource, t trace.Trace) (response *Response) {
	defer func() {
		// A real server survives a panic in a handler, and so do we.
		if failure := recover(); failure != nil {
			cause, _, _ := strings.Cut(fmt.Sprint(failure), "\n")
			response = Refusal(http.StatusInternalServerError, metav1.StatusReasonInternalError, "the API server's code failed: "+cause)
			response.Unknown = response.Status.Message
		}
	}()
	disguised := s.disguiseNewerFields(request, resource)
	req, err := cmp.Or(disguised, request).HTTP(resource)
	if err != nil {
		return Refusal(http.StatusBadRequest, metav1.StatusReasonBadRequest, err.Error())
	}
	if request.Verb != Create {
		s.ensureOwners(resource, request.Target)
	}

	t.Level, t.Secret = request.Trace, resource.GroupResource() == corev1.Resource("secrets")
	if t.Explains() && request.Verb != Patch {
		_ = json.Unmarshal(request.Body, &t.Sent) // the server says what is wrong with any other body
	}
	answer := s.serve(req, request.User.Info(), &t)
	body := answer.Body.Bytes()
	if disguised != nil {
		body = revealNewerFields(answer.Header(), body)
	}
	response = NewResponse(answer.Code, answer.Header(), body)
	response.Trace = t
	s.doubtResize(request.Target, response)
	response.conclude()
	return response
}
