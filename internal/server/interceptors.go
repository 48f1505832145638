package server

import (
	"slices"

	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubeverdict/kubeverdict/internal/server/policy"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// interceptors are the kinds through which users' own rules see a request.
var interceptors = []runtime.Object{
	&v1.ValidatingAdmissionPolicy{}, &v1.MutatingAdmissionPolicy{}, &v1.ValidatingWebhookConfiguration{}, &v1.MutatingWebhookConfiguration{},
}

// HasInterceptors reports whether the cluster has any admission policy, webhook or engine in use.
func (s *Server) HasInterceptors() bool {
	return slices.ContainsFunc(s.engines, (*runningEngine).inUse) ||
		slices.ContainsFunc(interceptors, func(kind runtime.Object) bool { return len(s.informers.For(kind).Table().List("")) > 0 })
}

// AdmissionMayAuthorize reports whether any of users' rules may ask the authorizer. A webhook can do so only in a match condition.
func (s *Server) AdmissionMayAuthorize() bool {
	if slices.ContainsFunc(s.engines, (*runningEngine).inUse) {
		return true
	}
	return slices.ContainsFunc(interceptors, func(kind runtime.Object) bool {
		return slices.ContainsFunc(s.informers.For(kind).GetIndexer().List(), func(stored any) bool {
			switch stored := stored.(type) {
			case *v1.ValidatingWebhookConfiguration:
				return slices.ContainsFunc(stored.Webhooks, func(webhook v1.ValidatingWebhook) bool { return len(webhook.MatchConditions) > 0 })
			case *v1.MutatingWebhookConfiguration:
				return slices.ContainsFunc(stored.Webhooks, func(webhook v1.MutatingWebhook) bool { return len(webhook.MatchConditions) > 0 })
			}
			return true
		})
	})
}

// Policies describes the stored admission policies, bound or not, and then those of the engines.
func (s *Server) Policies() []*trace.Policy {
	var policies []*trace.Policy
	for _, kind := range []runtime.Object{&v1.MutatingAdmissionPolicy{}, &v1.ValidatingAdmissionPolicy{}} {
		for _, stored := range s.informers.For(kind).GetIndexer().List() {
			policies = append(policies, policy.Describe(stored.(runtime.Object)))
		}
	}
	for _, engine := range s.engines {
		if engine.inUse() {
			policies = append(policies, engine.plugin().Policies()...)
		}
	}
	return policies
}
