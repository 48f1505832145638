package server

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/rest"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// Verb is what a request does.
type Verb string

// The verbs. Apply is server-side apply, and Connect opens a stream such as pods/exec.
const (
	Create Verb = "create"
	Update Verb = "update"
	Apply  Verb = "apply"
	Patch  Verb = "patch"
	Delete Verb = "delete"
	Get    Verb = "get"

	List             Verb = "list"
	Watch            Verb = "watch"
	DeleteCollection Verb = "deletecollection"
	Connect          Verb = "connect"
)

var methods = map[Verb]string{
	Create: http.MethodPost, Update: http.MethodPut, Apply: http.MethodPatch, Patch: http.MethodPatch, Delete: http.MethodDelete, Get: http.MethodGet,
	List: http.MethodGet, Watch: http.MethodGet, DeleteCollection: http.MethodDelete, Connect: http.MethodPost,
}

// Valid reports whether v is one of the verbs.
func (v Verb) Valid() bool {
	return methods[v] != ""
}

// Writes reports whether the verb can change what is stored.
func (v Verb) Writes() bool {
	return methods[v] != http.MethodGet && v != Connect
}

// TakesSelectors reports whether the verb is about all the objects that selectors select, and not about one by name.
func (v Verb) TakesSelectors() bool {
	return v == List || v == Watch || v == DeleteCollection
}

// Request is one call of the API.
type Request struct {
	User Identity
	Verb Verb
	Target
	Subresource string

	// The selectors and AllNamespaces are for the verbs that take selectors.
	FieldSelector, LabelSelector string
	AllNamespaces                bool

	// Body is JSON: the object, for Patch the patch, and for Connect any options, such as a PodExecOptions.
	Body      []byte
	PatchType types.PatchType

	// FieldManager defaults to kubectl, and FieldValidation to Strict.
	FieldManager    string
	FieldValidation string
	Force           bool
	DryRun          bool

	Trace trace.Level
}

// Target names an object.
type Target struct {
	Kind schema.GroupVersionKind
	// Namespace is ignored for a cluster-scoped kind, and defaults to "default" for the others.
	Namespace string
	Name      string
}

// String names it as people do: "Deployment shop/web".
func (t Target) String() string {
	return t.Kind.Kind + " " + strings.TrimPrefix(t.Namespace+"/"+t.Name, "/")
}

// Subject is its name in a finding.
func (t Target) Subject() finding.Subject {
	return finding.Subject{Kind: t.Kind.Kind, Namespace: t.Namespace, Name: t.Name}
}

// Identity is who makes a request. The zero value is admin, in system:masters.
type Identity struct {
	Name   string
	Groups []string
	Extra  map[string][]string
}

// Info adds the groups that impersonation adds.
func (id Identity) Info() user.Info {
	groups := slices.Clone(id.Groups)
	if len(groups) == 0 {
		if id.Name == "" {
			groups = []string{user.SystemPrivilegedGroup}
		} else if namespace, _, err := serviceaccount.SplitUsername(id.Name); err == nil {
			groups = serviceaccount.MakeGroupNames(namespace)
		}
	}
	everyone := user.AllAuthenticated
	if id.Name == user.Anonymous || slices.Contains(groups, user.AllUnauthenticated) {
		everyone = user.AllUnauthenticated
	}
	if !slices.Contains(groups, everyone) {
		groups = append(groups, everyone)
	}
	return &user.DefaultInfo{Name: cmp.Or(id.Name, "admin"), Groups: groups, Extra: id.Extra}
}

// IsPrivileged reports whether it is in the group that may do anything.
func (id Identity) IsPrivileged() bool {
	return id.Name == "" && len(id.Groups) == 0 || slices.Contains(id.Groups, user.SystemPrivilegedGroup)
}

// HTTP returns the request as a client sends it for the given resource, with
// a path and no host. It refuses the names that client-go refuses.
func (r *Request) HTTP(resource Resource) (*http.Request, error) {
	path, err := r.path(resource)
	if err != nil {
		return nil, err
	}
	contentType := runtime.ContentTypeJSON
	switch r.Verb {
	case Apply:
		contentType = string(types.ApplyYAMLPatchType)
	case Patch:
		contentType = string(cmp.Or(r.PatchType, types.MergePatchType))
	}
	return &http.Request{
		Method:        methods[r.Verb],
		URL:           &url.URL{Path: path, RawQuery: r.query().Encode()},
		Header:        http.Header{"Content-Type": {contentType}, "User-Agent": {"kubectl"}},
		Body:          io.NopCloser(bytes.NewReader(r.Body)),
		ContentLength: int64(len(r.Body)),
	}, nil
}

func (r *Request) path(resource Resource) (string, error) {
	segments := []string{"", "apis", resource.Group, resource.Version}
	if resource.Group == "" {
		segments = []string{"", "api", resource.Version}
	}
	if namespace := resource.namespaceOf(r.Target); namespace != "" && !r.AllNamespaces {
		if problems := rest.IsValidPathSegmentName(namespace); len(problems) > 0 {
			return "", fmt.Errorf("invalid namespace %q: %v", namespace, problems)
		}
		segments = append(segments, "namespaces", namespace)
	}
	segments = append(segments, resource.Resource)
	if r.Verb != Create && !r.Verb.TakesSelectors() || r.Subresource != "" {
		if r.Name == "" {
			return "", errors.New("resource name may not be empty")
		}
		if problems := rest.IsValidPathSegmentName(r.Name); len(problems) > 0 {
			return "", fmt.Errorf("invalid resource name %q: %v", r.Name, problems)
		}
		segments = append(segments, r.Name)
	}
	if r.Subresource != "" {
		segments = append(segments, r.Subresource)
	}
	return strings.Join(segments, "/"), nil
}

func (r *Request) query() url.Values {
	query := url.Values{}
	if r.DryRun {
		query.Set("dryRun", "All")
	}
	switch r.Verb {
	case Create, Update, Apply, Patch:
		query.Set("fieldManager", cmp.Or(r.FieldManager, "kubectl"))
		query.Set("fieldValidation", cmp.Or(r.FieldValidation, "Strict"))
	case Watch:
		query.Set("watch", "true")
		query.Set("timeoutSeconds", "1") // a real server would otherwise keep it open
	case Connect:
		addConnectOptions(query, r.Body)
	}
	for key, selector := range map[string]string{"fieldSelector": r.FieldSelector, "labelSelector": r.LabelSelector} {
		if selector != "" {
			query.Set(key, selector)
		}
	}
	if r.Force {
		query.Set("force", "true")
	}
	return query
}

// WithCurrentVersion returns the body of an update with the stored resourceVersion, unless it has one.
func WithCurrentVersion(do func(Request) *Response, request Request) []byte {
	var object, current unstructured.Unstructured
	if utiljson.Unmarshal(request.Body, &object.Object) != nil || object.GetResourceVersion() != "" {
		return request.Body
	}
	if stored := do(Request{Verb: Get, Target: request.Target}); !stored.Allowed() || current.UnmarshalJSON(stored.Body) != nil {
		return request.Body
	}
	object.SetResourceVersion(current.GetResourceVersion())
	body, _ := utiljson.Marshal(object.Object) // it came from JSON
	return body
}
