package server

import "k8s.io/apimachinery/pkg/runtime/schema"

// MayBeCounted reports whether a quota refuses what its usage may hold already, in an object of the target's kind that we have not seen.
func (s *Server) MayBeCounted(target Target, response *Response) bool {
	return response.Trace.DeniedBy == "ResourceQuota" && s.QuotaCountsUnseen(target.Namespace) && !s.HoldsAll(target.Kind.GroupKind())
}

// IsComplete reports whether a snapshot has every object of a kind.
func (s *Server) IsComplete(kind schema.GroupKind) bool {
	return s.options.CompleteKinds.Has(kind)
}

// Defines reports whether a custom kind has a CRD, stored or from an engine.
func (s *Server) Defines(kind schema.GroupKind) bool {
	return s.crds.For(kind) != nil
}
