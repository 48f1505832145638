package server

import (
	"net/http"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/release"
	"github.com/kubeverdict/kubeverdict/internal/server/release/fields"
)

// NewerFields returns the fields of a built-in object that came after the selected release.
func NewerFields(object Object) []fields.Unknown {
	if of := olderType(object.GroupVersionKind()); of != nil {
		return fields.Find(release.Minor(), of, object.Object)
	}
	return nil
}

// olderType returns the Go type of a built-in kind, unless the release is the newest.
func olderType(kind schema.GroupVersionKind) reflect.Type {
	if release.Minor() == release.Newest {
		return nil
	}
	scheme, _ := codec.SchemeFor(kind.Group)
	return scheme.AllKnownTypes()[kind]
}

// disguiseNewerFields returns the request with a body in which upstream knows no more than the selected release would; nil if it needs none.
func (s *Server) disguiseNewerFields(request *Request, resource Resource) *Request {
	if resource.Custom || len(request.Body) == 0 || release.Minor() == release.Newest {
		return nil
	}
	endpoint := s.builtins.Endpoint(resource.GroupVersionResource, request.Subresource)
	if endpoint == nil {
		return nil
	}
	disguised := *request
	if disguised.Body = fields.Disguise(release.Minor(), olderType(endpoint.Kind), request.Body); disguised.Body == nil {
		return nil
	}
	return &disguised
}

// revealNewerFields undoes the disguise in an answer.
func revealNewerFields(header http.Header, body []byte) []byte {
	for i, warning := range header["Warning"] {
		header["Warning"][i] = fields.Reveal(warning)
	}
	return []byte(fields.Reveal(string(body)))
}
