package server

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

// Every object on a real server has managedFields. Ours lack them if they were
// seeded, or loaded from a file: `kubectl get` hides them, and nobody types them.

// OwnersUnknown reports whether an object was loaded with no managedFields.
func (s *Server) OwnersUnknown(target Target) bool {
	resource, served := s.Resolve(target.Kind)
	if !served {
		return false
	}
	row, object := s.unowned(resource, target)
	return object != nil && row.Origin == store.Direct
}

// ensureOwners gives a seeded object's fields to the API server and, where the
// state is whole, a loaded object's to kubectl, as if it had created the object.
// It waits for a request to name the object, because the schemas are slow to load.
func (s *Server) ensureOwners(resource Resource, target Target) {
	row, object := s.unowned(resource, target)
	if object == nil || row.Origin == store.Direct && s.options.PartialState {
		return
	}
	creator := "kubectl"
	if row.Origin == store.Seeded {
		creator = "kube-apiserver"
	}
	owned, err := s.own(resource, object, creator)
	if err != nil {
		return // it does not fit its schema, and so has no owners on a real server either
	}
	owned.Key, owned.Revision, owned.Origin = row.Key, row.Revision, store.Requested
	s.db.Table(resource.GroupResource()).Swap(row.Key, row, owned)
}

// unowned returns a stored object if no request wrote it and it has no managedFields.
func (s *Server) unowned(resource Resource, target Target) (*store.Row, runtime.Object) {
	row := s.db.Table(resource.GroupResource()).Get(resource.keyOf(target))
	if row == nil || row.Origin == store.Requested {
		return nil, nil
	}
	var (
		object runtime.Object
		err    error
	)
	if resource.Custom {
		object, err = runtime.Decode(unstructured.UnstructuredJSONScheme, row.Data)
	} else {
		object, err = codec.Decode(row, resource.GroupVersion())
	}
	if err != nil {
		return nil, nil
	}
	if accessor, err := meta.Accessor(object); err != nil || len(accessor.GetManagedFields()) > 0 {
		return nil, nil
	}
	return row, object
}

func (s *Server) own(resource Resource, object runtime.Object, manager string) (*store.Row, error) {
	if !resource.Custom {
		owned, err := s.builtins.EndpointFor(resource.Kind).Own(object, manager)
		if err != nil {
			return nil, err
		}
		return codec.Encode(owned), nil
	}
	custom := object.(Object)
	entries, err := s.crds.Owners(custom, manager)
	if err != nil {
		return nil, err
	}
	custom.SetManagedFields(entries)
	data, err := custom.MarshalJSON()
	return &store.Row{Data: data}, err
}
