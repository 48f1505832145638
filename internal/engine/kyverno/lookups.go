package kyverno

import (
	"fmt"
	"strings"

	"github.com/kyverno/sdk/extensions/cel/libs/http"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// lookups answers one evaluation's questions about the world outside the request, and remembers how well it could.
type lookups struct {
	cluster *server.Server
	// unanswered is the first question that had no answer. Kyverno's libraries keep only the text of an error.
	unanswered error
	// unseen is a kind that was listed, of which the state has no object though the cluster may.
	unseen string
	// readSecret and readNamespace are set once an object of that kind has been read.
	readSecret, readNamespace bool
}

// callsResourceLibrary errs towards yes.
func callsResourceLibrary(policy server.Object) bool {
	return policy.GroupVersionKind().Group == celGroup && review.Mentions(policy, ".Get(", ".get(", ".List(", ".list(")
}

func (l *lookups) cannotAnswer(format string, args ...any) error {
	err := review.Unavailable(fmt.Sprintf(format, args...))
	if l.unanswered == nil {
		l.unanswered = err
	}
	return err
}

func (l *lookups) kindOf(apiVersion, name string) (schema.GroupVersionKind, error) {
	version, err := schema.ParseGroupVersion(apiVersion)
	if err != nil {
		return schema.GroupVersionKind{}, err
	}
	kind, known := l.cluster.KindOf(schema.GroupResource{Group: version.Group, Resource: name})
	if !known || strings.Contains(name, "/") {
		return schema.GroupVersionKind{}, l.cannotAnswer("it reads %s of %s, which the input does not define", name, apiVersion)
	}
	return kind.WithVersion(version.Version), nil
}

// take returns an object in the version that was asked for, and notes that it is read.
func (l *lookups) take(stored server.Object, kind schema.GroupVersionKind) (server.Object, error) {
	object := review.InVersion(l.cluster, stored, kind)
	if object == nil {
		return nil, l.cannotAnswer("it reads a %s of %s, which is not served", kind.Kind, kind.GroupVersion())
	}
	l.readSecret = l.readSecret || kind.GroupKind() == schema.GroupKind{Kind: "Secret"}
	l.readNamespace = l.readNamespace || kind.GroupKind() == schema.GroupKind{Kind: "Namespace"}
	return object, nil
}

func (l *lookups) get(kind schema.GroupVersionKind, namespace, name string) (server.Object, error) {
	object := l.cluster.Object(kind.GroupKind(), namespace, name)
	switch {
	case object != nil:
		return l.take(object, kind)
	case l.cluster.HoldsAll(kind.GroupKind()):
		return nil, apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: kind.Kind}, name)
	}
	return nil, l.cannotAnswer("it reads %s %s, which is not in the input", kind.Kind, strings.TrimPrefix(namespace+"/"+name, "/"))
}

func (l *lookups) list(kind schema.GroupVersionKind, namespace string, selector labels.Selector) ([]server.Object, error) {
	all := l.cluster.Objects(kind.GroupKind(), namespace)
	if len(all) == 0 && !l.cluster.HoldsAll(kind.GroupKind()) {
		l.unseen = kind.Kind
	}
	var selected []server.Object
	for _, stored := range all {
		if !selector.Matches(labels.Set(stored.GetLabels())) {
			continue
		}
		object, err := l.take(stored, kind)
		if err != nil {
			return nil, err
		}
		selected = append(selected, object)
	}
	return selected, nil
}

// doubt says why a denial may be wrong, or is nil.
func (l *lookups) doubt() error {
	if l.unseen == "" {
		return nil
	}
	return review.Unavailable("it looks for objects of kind " + l.unseen + ", and the input has none")
}

// The methods below are what Kyverno's CEL libraries call.

func (l *lookups) GetResource(apiVersion, resource, namespace, name string) (*unstructured.Unstructured, error) {
	kind, err := l.kindOf(apiVersion, resource)
	if err != nil {
		return nil, err
	}
	return l.get(kind, namespace, name)
}

func (l *lookups) ListResources(apiVersion, resource, namespace string, selector map[string]string) (*unstructured.UnstructuredList, error) {
	kind, err := l.kindOf(apiVersion, resource)
	if err != nil {
		return nil, err
	}
	objects, err := l.list(kind, namespace, labels.SelectorFromSet(selector))
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": apiVersion, "kind": kind.Kind + "List"}}
	for _, object := range objects {
		list.Items = append(list.Items, *object)
	}
	return list, err
}

func (l *lookups) PostResource(apiVersion, resource, _ string, _ map[string]any) (*unstructured.Unstructured, error) {
	return nil, l.cannotAnswer("it posts to %s of %s", resource, apiVersion)
}

func (l *lookups) ToGVR(apiVersion, kind string) (*schema.GroupVersionResource, error) {
	served, ok := l.cluster.Resolve(schema.FromAPIVersionAndKind(apiVersion, kind))
	if !ok {
		return nil, l.cannotAnswer("it reads %s of %s, which the input does not define", kind, apiVersion)
	}
	return &served.GroupVersionResource, nil
}

func (l *lookups) Get(string, map[string]string) (any, error) {
	return nil, l.cannotAnswer("it calls http.Get, which needs the network")
}

func (l *lookups) Post(string, any, map[string]string) (any, error) {
	return nil, l.cannotAnswer("it calls http.Post, which needs the network")
}

func (l *lookups) Client(string) (http.ContextInterface, error) { return l, nil }

func (l *lookups) GetGlobalReference(name, _ string) (any, error) {
	return nil, l.cannotAnswer("it reads the GlobalContextEntry %s, which Kyverno fills as it runs", name)
}
