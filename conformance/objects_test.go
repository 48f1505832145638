package conformance

import (
	"encoding/json"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

func objectsOf(t testing.TB, manifests string) (objects []server.Object) {
	t.Helper()
	for _, item := range input.Parse(input.File{Path: "manifests", Named: true}, []byte(manifests)).Items {
		if item.Fault != nil {
			t.Fatal(item.Fault)
		}
		objects = append(objects, item.Object)
	}
	return objects
}

// write sends a body as the administrator, until the server has caught up enough to take it.
func (c *realCluster) write(t testing.TB, request server.Request, body any) {
	t.Helper()
	var err error
	request.Body, err = json.Marshal(body)
	must(t, err)
	var refusal *metav1.Status
	defer func() {
		if refusal != nil {
			t.Log(refusal.Message)
		}
	}()
	eventually(t, "the server to take "+request.String(), func() bool {
		response, err := c.Send(t.Context(), request)
		must(t, err)
		refusal = response.Status
		return response.Allowed()
	})
}

func (c *realCluster) apply(t testing.TB, manifests string) {
	t.Helper()
	for _, object := range objectsOf(t, manifests) {
		c.write(t, server.Request{Verb: server.Apply, Target: server.TargetOf(object), Force: true}, object)
	}
}

// asAccount returns a client configuration with a real token, bound to a Pod if one is named.
func (c *realCluster) asAccount(t testing.TB, namespace, name, pod string) *rest.Config {
	t.Helper()
	request := &authenticationv1.TokenRequest{}
	if pod != "" {
		request.Spec.BoundObjectRef = &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod}
	}
	issued, err := c.typed.CoreV1().ServiceAccounts(namespace).CreateToken(t.Context(), name, request, metav1.CreateOptions{})
	must(t, err)
	config := rest.CopyConfig(c.config)
	config.BearerToken = issued.Status.Token
	return config
}
