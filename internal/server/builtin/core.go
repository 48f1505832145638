package builtin

import (
	"context"
	"errors"
	"time"

	"gopkg.in/go-jose/go-jose.v2/jwt"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	serverstorage "k8s.io/apiserver/pkg/server/storage"
	"k8s.io/kubernetes/pkg/apis/core"
	kubeletclient "k8s.io/kubernetes/pkg/kubelet/client"
	configmapstore "k8s.io/kubernetes/pkg/registry/core/configmap/storage"
	endpointsstore "k8s.io/kubernetes/pkg/registry/core/endpoint/storage"
	eventstore "k8s.io/kubernetes/pkg/registry/core/event/storage"
	limitrangestore "k8s.io/kubernetes/pkg/registry/core/limitrange/storage"
	namespacestore "k8s.io/kubernetes/pkg/registry/core/namespace/storage"
	nodestore "k8s.io/kubernetes/pkg/registry/core/node/storage"
	volumestore "k8s.io/kubernetes/pkg/registry/core/persistentvolume/storage"
	claimstore "k8s.io/kubernetes/pkg/registry/core/persistentvolumeclaim/storage"
	podstore "k8s.io/kubernetes/pkg/registry/core/pod/storage"
	podtemplatestore "k8s.io/kubernetes/pkg/registry/core/podtemplate/storage"
	controllerstore "k8s.io/kubernetes/pkg/registry/core/replicationcontroller/storage"
	quotastore "k8s.io/kubernetes/pkg/registry/core/resourcequota/storage"
	secretstore "k8s.io/kubernetes/pkg/registry/core/secret/storage"
	servicestore "k8s.io/kubernetes/pkg/registry/core/service/storage"
	accountstore "k8s.io/kubernetes/pkg/registry/core/serviceaccount/storage"
	"k8s.io/kubernetes/pkg/serviceaccount"
)

var audiences = authenticator.Audiences{"https://kubernetes.default.svc.cluster.local"}

// coreProvider replaces upstream's, which needs etcd for its allocators. It leaves
// out what would reach a node: exec, attach, log, proxy, portforward, componentstatuses.
type coreProvider struct {
	api *API
}

func (coreProvider) GroupName() string { return core.GroupName }

func (p coreProvider) NewRESTStorage(_ serverstorage.APIResourceConfigSource, options generic.RESTOptionsGetter) (genericapiserver.APIGroupInfo, error) {
	storages := map[string]rest.Storage{}
	secrets, err := secretstore.NewREST(options)
	if err != nil {
		return genericapiserver.APIGroupInfo{}, err
	}
	storages["secrets"] = secrets
	err = errors.Join(addPlainResources(storages, options), p.addPodsAndTheirUsers(storages, options, secrets))
	return onlyV1(storages), err
}

// addPlainResources adds those that depend on nothing but their own table.
func addPlainResources(s map[string]rest.Storage, options generic.RESTOptionsGetter) error {
	var errs [10]error
	s["configmaps"], errs[0] = configmapstore.NewREST(options)
	s["endpoints"], errs[1] = endpointsstore.NewREST(options)
	s["events"], errs[2] = eventstore.NewREST(options, 0)
	s["limitranges"], errs[3] = limitrangestore.NewREST(options)
	s["podtemplates"], errs[4] = podtemplatestore.NewREST(options)
	s["namespaces"], s["namespaces/status"], s["namespaces/finalize"], errs[5] = namespacestore.NewREST(options)
	s["persistentvolumes"], s["persistentvolumes/status"], errs[6] = volumestore.NewREST(options)
	s["persistentvolumeclaims"], s["persistentvolumeclaims/status"], errs[7] = claimstore.NewREST(options)
	s["resourcequotas"], s["resourcequotas/status"], errs[8] = quotastore.NewREST(options)

	var controllers controllerstore.ControllerStorage
	controllers, errs[9] = controllerstore.NewStorage(options)
	s["replicationcontrollers"] = controllers.Controller
	s["replicationcontrollers/status"] = controllers.Status
	s["replicationcontrollers/scale"] = controllers.Scale
	return errors.Join(errs[:]...)
}

func (p coreProvider) addPodsAndTheirUsers(s map[string]rest.Storage, options generic.RESTOptionsGetter, secrets rest.Getter) error {
	client := p.api.Client
	nodes, err := nodestore.NewStorage(options, kubeletclient.KubeletClientConfig{}, nil)
	if err != nil {
		return err
	}
	s["nodes"], s["nodes/status"] = nodes.Node, nodes.Status

	pods, err := podstore.NewStorage(options, nodes.KubeletConnectionInfo, nil, client.PolicyV1(), p.api.Authorizer)
	if err != nil {
		return err
	}
	s["pods"], s["pods/status"], s["pods/resize"], s["pods/ephemeralcontainers"] = pods.Pod, pods.Status, pods.Resize, pods.EphemeralContainers
	s["pods/eviction"], s["pods/binding"], s["bindings"] = pods.Eviction, pods.Binding, pods.LegacyBinding

	webhooks := client.AdmissionregistrationV1()
	accounts, err := accountstore.NewREST(options, placeholderIssuer{}, audiences, p.api.Authorizer, 0, pods.Pod.Store, secrets, nodes.Node.Store,
		webhooks.ValidatingWebhookConfigurations(), webhooks.MutatingWebhookConfigurations(), true, serviceaccount.ExpirationExtensionSeconds*time.Second)
	if err != nil {
		return err
	}
	s["serviceaccounts"], s["serviceaccounts/token"] = accounts, accounts.Token

	allocators, err := newAllocators(p.api.Informers, p.api.ServiceRanges)
	if err != nil {
		return err
	}
	s["services"], s["services/status"], _, err = servicestore.NewREST(options, allocators.ranges[0].IPFamily(), allocators.addresses, allocators.ports, nil, pods.Pod, nil)
	return err
}

// placeholderIssuer lets a TokenRequest be judged. There is no key to sign with.
type placeholderIssuer struct{}

func (placeholderIssuer) GenerateToken(context.Context, *jwt.Claims, any) (string, error) {
	return "not-a-token", nil
}
