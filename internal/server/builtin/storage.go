package builtin

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	serveroptions "k8s.io/apiserver/pkg/server/options"
	serverstorage "k8s.io/apiserver/pkg/server/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/kubernetes/pkg/kubeapiserver"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

var storageFactory = sync.OnceValues(func() (*serverstorage.DefaultStorageFactory, error) {
	config := kubeapiserver.NewStorageFactoryConfig()
	config.APIResourceConfig = defaultVersions()
	return config.Complete(&serveroptions.EtcdOptions{DefaultStorageMediaType: runtime.ContentTypeProtobuf}).New()
})

// The embedded servers store JSON, in these versions. It decides what fits in etcd.
var jsonStorageVersions = map[string]string{codec.ExtensionsGroup: "v1beta1", codec.AggregatorGroup: "v1"}

// restOptions gives each registry its table, and the codec that a real server would use.
type restOptions struct {
	db *store.DB
}

func (o restOptions) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
	if name, ok := jsonStorageVersions[resource.Group]; ok {
		_, codecs := codec.SchemeFor(resource.Group)
		version := schema.GroupVersion{Group: resource.Group, Version: name}
		config := storagebackend.Config{Codec: codecs.LegacyCodec(version), EncodeVersioner: version}
		return o.db.RESTOptions(config.ForResource(resource)), nil
	}
	factory, err := storageFactory()
	if err != nil {
		return generic.RESTOptions{}, err
	}
	config, err := factory.NewConfig(resource, example)
	if err != nil {
		return generic.RESTOptions{}, err
	}
	return o.db.RESTOptions(config), nil
}
