package conformance

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/kubeverdict/kubeverdict/internal/server"
)

// realCluster sends our requests to a kube-apiserver.
type realCluster struct {
	t      *testing.T
	config *rest.Config
	host   *url.URL
	client *http.Client
}

func newRealCluster(t *testing.T, config *rest.Config) *realCluster {
	t.Helper()
	client, err := rest.HTTPClientFor(config)
	must(t, err)
	host, err := url.Parse(config.Host)
	must(t, err)
	return &realCluster{t: t, config: config, host: host, client: client}
}

func (c *realCluster) Do(request server.Request) *server.Response {
	resource, served := c.resolve(request.Kind)
	if !served {
		return server.NotServed(request.Kind)
	}
	req, err := request.HTTP(resource)
	must(c.t, err)
	if user := request.User; user.Name != "" {
		req.Header["Impersonate-User"], req.Header["Impersonate-Group"] = []string{user.Name}, user.Groups
	}
	response, err := c.send(req)
	must(c.t, err)
	return response
}

func (c *realCluster) resolve(kind schema.GroupVersionKind) (server.Resource, bool) {
	path := "/apis/" + kind.GroupVersion().String()
	if kind.Group == "" {
		path = "/api/" + kind.Version
	}
	response, err := c.get(path)
	must(c.t, err)
	var list metav1.APIResourceList
	if response.Allowed() {
		must(c.t, json.Unmarshal(response.Body, &list))
	}
	for _, resource := range list.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			return server.Resource{GroupVersionResource: kind.GroupVersion().WithResource(resource.Name), Kind: kind, Namespaced: resource.Namespaced}, true
		}
	}
	return server.Resource{}, false
}

func (c *realCluster) get(path string) (*server.Response, error) {
	return c.send(&http.Request{Method: http.MethodGet, URL: &url.URL{Path: path}, Header: http.Header{}})
}

func (c *realCluster) send(req *http.Request) (*server.Response, error) {
	req.URL.Scheme, req.URL.Host = c.host.Scheme, c.host.Host
	answer, err := c.client.Do(req.WithContext(c.t.Context()))
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	return server.NewResponse(answer.StatusCode, answer.Header, body), err
}

func (c *realCluster) waitFor(path string) {
	c.t.Helper()
	if !eventually(3*time.Minute, func() bool {
		response, err := c.get(path)
		return err == nil && response.Allowed()
	}) {
		c.t.Fatalf("%s never became ready", path)
	}
}
