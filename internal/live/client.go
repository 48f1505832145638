// Package live talks to a real cluster. Nothing offline imports it.
package live

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Config returns the client configuration of a kubeconfig context, found as kubectl finds it.
func Config(kubeconfig, contextName string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	loaded, err := rules.Load()
	if err != nil {
		return nil, err
	}
	// Not the deferred loader, which falls back to the cluster that this process runs in.
	return clientcmd.NewNonInteractiveClientConfig(*loaded, contextName, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
}

// Client sends our requests to a kube-apiserver. Its own user must be allowed to impersonate.
type Client struct {
	base *url.URL
	http *http.Client
}

// NewClient does not connect yet.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.Timeout = time.Minute
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	client, err := rest.HTTPClientFor(config)
	return &Client{base: base, http: client}, err
}

// Send makes a request as its user. It fails only if there is no answer.
func (c *Client) Send(ctx context.Context, request server.Request) (*server.Response, error) {
	resource, served, err := c.resolve(ctx, request.Kind)
	if err != nil || !served {
		return server.NotServed(request.Kind), err
	}
	req, err := request.HTTP(resource)
	if err != nil {
		return server.Refusal(http.StatusBadRequest, metav1.StatusReasonBadRequest, err.Error()), nil // it is the answer, as from our own server
	}
	who := request.User.Info()
	req.Header.Set(authenticationv1.ImpersonateUserHeader, who.GetName())
	req.Header[authenticationv1.ImpersonateGroupHeader] = who.GetGroups()
	for key, values := range who.GetExtra() {
		req.Header[authenticationv1.ImpersonateUserExtraHeaderPrefix+url.PathEscape(key)] = values
	}
	return c.do(ctx, req)
}

// resolve asks each time, because a test may add or remove a CRD.
func (c *Client) resolve(ctx context.Context, kind schema.GroupVersionKind) (server.Resource, bool, error) {
	path := "/apis/" + kind.GroupVersion().String()
	if kind.Group == "" {
		path = "/api/" + kind.Version
	}
	response, err := c.Get(ctx, path)
	if err != nil || response.Code == http.StatusNotFound {
		return server.Resource{}, false, err
	}
	if !response.Allowed() {
		return server.Resource{}, false, apierrors.FromObject(response.Status)
	}
	var list metav1.APIResourceList
	err = json.Unmarshal(response.Body, &list)
	for _, resource := range list.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			return server.Resource{GroupVersionResource: kind.GroupVersion().WithResource(resource.Name), Kind: kind, Namespaced: resource.Namespaced}, true, nil
		}
	}
	return server.Resource{}, false, err
}

// Get reads a path as the client's own user.
func (c *Client) Get(ctx context.Context, path string) (*server.Response, error) {
	return c.do(ctx, &http.Request{Method: http.MethodGet, URL: &url.URL{Path: path}, Header: http.Header{}})
}

func (c *Client) do(ctx context.Context, req *http.Request) (*server.Response, error) {
	req.URL.Scheme, req.URL.Host, req.URL.Path = c.base.Scheme, c.base.Host, strings.TrimSuffix(c.base.Path, "/")+req.URL.Path
	answer, err := c.http.Do(req.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	return server.NewResponse(answer.StatusCode, answer.Header, body), err
}
