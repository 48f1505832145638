package server

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/cel/openapi/resolver"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubeverdict/kubeverdict/internal/server/builtin"
	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/crd"
)

// ResolveSchema returns the OpenAPI schema of a served kind, with its references filled in.
func (s *Server) ResolveSchema(kind schema.GroupVersionKind) (*spec.Schema, error) {
	switch resource, served := s.Resolve(kind); {
	case !served:
		return nil, resolver.ErrSchemaNotFound
	case resource.Custom:
		return crd.Schema(s.crds.For(kind.GroupKind()), kind.Version)
	}
	return builtin.Schemas().ResolveSchema(kind)
}

// Defaulted returns the fields of a built-in kind as the server would hold them; nil if they do not fit the kind.
func Defaulted(kind schema.GroupVersionKind, fields map[string]any) map[string]any {
	object, err := Convert(kind, fields)
	if err != nil || object == nil {
		return nil
	}
	scheme, _ := codec.SchemeFor(kind.Group)
	scheme.Default(object)
	defaulted, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object) // nil on error
	return defaulted
}

// Versions returns all that a custom resource's definition has, served or not.
func (s *Server) Versions(resource Resource) []string {
	if !resource.Custom {
		return []string{resource.Version}
	}
	var versions []string
	for _, version := range s.crds.For(resource.Kind.GroupKind()).Spec.Versions {
		versions = append(versions, version.Name)
	}
	return versions
}
