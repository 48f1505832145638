package server

import (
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
	response := s.send(&request, resource)
	if response.Allowed() && !request.DryRun && request.Verb != Get {
		s.afterWrite(resource.GroupResource(), resource.keyOf(request.Target), response)
	}
	return response
}

func (s *Server) send(request *Request, resource Resource) (response *Response) {
	defer func() {
		// A real server survives a panic in a handler, and so do we.
		if failure := recover(); failure != nil {
			cause, _, _ := strings.Cut(fmt.Sprint(failure), "\n")
			response = Refusal(http.StatusInternalServerError, metav1.StatusReasonInternalError, "the API server's code failed: "+cause)
			response.Unknown = response.Status.Message
		}
	}()
	req, err := request.HTTP(resource)
	if err != nil {
		return Refusal(http.StatusBadRequest, metav1.StatusReasonBadRequest, err.Error())
	}
	if request.Verb != Create {
		s.ensureOwners(resource, request.Target)
	}

	t := trace.Trace{Level: request.Trace, Secret: resource.GroupResource() == corev1.Resource("secrets")}
	if t.Explains() && request.Verb != Patch {
		_ = json.Unmarshal(request.Body, &t.Sent) // the server says what is wrong with any other body
	}
	answer := s.serve(req, request.User.Info(), &t)
	response = NewResponse(answer.Code, answer.Header(), answer.Body.Bytes())
	response.Trace = t
	response.conclude()
	return response
}
