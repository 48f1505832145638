// Package codec moves built-in objects in and out of the store's rows, for the
// code that works beside the request path: informers, controllers and loading.
package codec

import (
	"fmt"
	"strconv"

	extensionsserver "k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	aggregatorscheme "k8s.io/kube-aggregator/pkg/apiserver/scheme"
	"k8s.io/kubernetes/pkg/api/legacyscheme"

	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

// The groups of the two servers that kube-apiserver embeds, each with a scheme of its own.
const (
	ExtensionsGroup = "apiextensions.k8s.io"
	AggregatorGroup = "apiregistration.k8s.io"
)

// SchemeFor returns the scheme and codecs that would know a built-in group.
func SchemeFor(group string) (*runtime.Scheme, serializer.CodecFactory) {
	switch group {
	case ExtensionsGroup:
		return extensionsserver.Scheme, extensionsserver.Codecs
	case AggregatorGroup:
		return aggregatorscheme.Scheme, aggregatorscheme.Codecs
	}
	return legacyscheme.Scheme, legacyscheme.Codecs
}

// Schemes returns every scheme of built-in kinds.
func Schemes() []*runtime.Scheme {
	return []*runtime.Scheme{legacyscheme.Scheme, extensionsserver.Scheme, aggregatorscheme.Scheme}
}

// KindOf returns the kind of a built-in Go type. Any other type is a bug.
func KindOf(object runtime.Object) schema.GroupVersionKind {
	for _, scheme := range Schemes() {
		if kinds, _, err := scheme.ObjectKinds(object); err == nil {
			return kinds[0]
		}
	}
	panic(fmt.Sprintf("%T is not a built-in kind", object))
}

// Decode returns a row's object in the given version, as a client would get it.
func Decode(row *store.Row, version schema.GroupVersion) (runtime.Object, error) {
	scheme, codecs := SchemeFor(version.Group)
	object, stored, err := codecs.UniversalDeserializer().Decode(row.Data, nil, nil)
	if err != nil {
		return nil, err
	}
	if stored.GroupVersion() != version {
		for _, step := range []runtime.GroupVersioner{runtime.InternalGroupVersioner, version} {
			if object, err = scheme.UnsafeConvertToVersion(object, step); err != nil {
				return nil, err
			}
		}
	}
	object.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	return object, meta.NewAccessor().SetResourceVersion(object, strconv.FormatUint(row.Revision, 10))
}

// Encode defaults a versioned object, in place, and returns it as a row with no revision.
func Encode(object runtime.Object) *store.Row {
	kind := KindOf(object)
	scheme, _ := SchemeFor(kind.Group)
	scheme.Default(object)
	object.GetObjectKind().SetGroupVersionKind(kind)
	accessor, err := meta.Accessor(object)
	if err != nil {
		panic(err) // every stored kind has metadata
	}
	accessor.SetResourceVersion("")
	data, err := runtime.Encode(protobuf.NewSerializer(scheme, scheme), object)
	if err != nil {
		panic(err) // generated marshalling of a built-in type has no way to fail
	}
	return &store.Row{Key: store.Key{Namespace: accessor.GetNamespace(), Name: accessor.GetName()}, Data: data}
}
