package server

import (
	"slices"

	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// interceptors are the kinds through which users' own rules see a request.
var interceptors = []runtime.Object{
	&v1.ValidatingAdmissionPolicy{}, &v1.MutatingAdmissionPolicy{}, &v1.ValidatingWebhookConfiguration{}, &v1.MutatingWebhookConfiguration{},
}

// HasInterceptors reports whether the cluster has any admission policy or webhook.
func (s *Server) HasInterceptors() bool {
	return slices.ContainsFunc(interceptors, func(kind runtime.Object) bool { return len(s.informers.For(kind).Table().List("")) > 0 })
}
