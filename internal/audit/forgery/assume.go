package forgery

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// assumeWhatIsMissing gives the writes something to land on. Not in the input does not mean absent.
func (w *world) assumeWhatIsMissing(labels []*Label) {
	var named []server.Target
	for _, object := range w.cluster.Given {
		named = append(named, server.NamespaceTarget(w.cluster.Canonical(server.TargetOf(object)).Namespace))
	}
	in, _ := controller.ReadNodes(w.cluster.Server) // NFD could not read the rest either
	for _, node := range in.Nodes {
		named = append(named, server.Target{Kind: controller.NodeKind, Name: node.Name})
	}
	missing := w.ifMissing(slices.DeleteFunc(distinct(named), func(target server.Target) bool { return target.Name == "" })...)
	if len(in.Nodes) == 0 && slices.ContainsFunc(labels, func(label *Label) bool { return label.Kind == controller.NodeKind }) {
		missing = append(missing, newObject(server.Target{Kind: controller.NodeKind, Name: "any-node"}))
	}
	w.assume(missing...)
}

func (w *world) assume(objects ...server.Object) {
	w.assumed = append(w.assumed, objects...)
	_ = w.cluster.Load(objects...) // they are of served kinds, and have names
}

func newObject(target server.Target) server.Object {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(target.Kind)
	object.SetNamespace(target.Namespace)
	object.SetName(target.Name)
	return object
}

// asObject returns a typed object with no status and no server-set metadata, as a client would write it.
func asObject(kind schema.GroupVersionKind, typed any) server.Object {
	object := &unstructured.Unstructured{}
	_ = json.Unmarshal(mustMarshal(typed), &object.Object) // it is JSON, of a struct
	object.SetGroupVersionKind(kind)
	delete(object.Object, "status")
	return withoutHistory(object, "managedFields")
}

// withoutHistory takes out what differs between runs, and the last-applied annotation, which only repeats the object.
func withoutHistory(object server.Object, more ...string) server.Object {
	object = object.DeepCopy()
	for _, field := range append(more, "uid", "resourceVersion", "creationTimestamp", "generation") {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	return object
}

// stored returns an object as a client would write it back; nil if there is none.
func (w *world) stored(target server.Target) server.Object {
	object := &unstructured.Unstructured{}
	if response := w.cluster.Do(server.Request{Verb: server.Get, Target: target}); !response.Allowed() || object.UnmarshalJSON(response.Body) != nil {
		return nil
	}
	return withoutHistory(object, "managedFields")
}

func orDefault(namespace string) string {
	return cmp.Or(namespace, corev1.NamespaceDefault)
}

// servedAs returns a deployer's kind in a version that is served; nothing if the cluster has no such kind.
// One whose CRD is only missing from the input counts as served, and each step brings a stand-in.
func (w *world) servedAs(kind schema.GroupVersionKind) schema.GroupVersionKind {
	if kind = w.inServedVersion(kind); !w.resourceOf(kind).Empty() {
		return kind
	}
	if w.cluster.HoldsAll(definitionKind.GroupKind()) {
		return schema.GroupVersionKind{}
	}
	w.resources[kind] = server.Resource{GroupVersionResource: kind.GroupVersion().WithResource(strings.ToLower(kind.Kind) + "s"), Kind: kind, Namespaced: true, Custom: true}
	w.standIns[kind] = []server.Object{w.standInFor(w.resources[kind])}
	return kind
}

// standInFor returns a CRD that takes any object, in each version that the input has.
func (w *world) standInFor(resource server.Resource) server.Object {
	kind, versions := resource.Kind, []string{resource.Version}
	for _, object := range w.given[kind.GroupKind()] {
		versions = append(versions, object.GroupVersionKind().Version)
	}
	definition := &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: resource.GroupResource().String()},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: kind.Group, Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind.Kind, Plural: resource.Resource},
		},
	}
	anything := &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}}
	for i, version := range distinct(versions) {
		definition.Spec.Versions = append(definition.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{Name: version, Served: true, Storage: i == 0, Schema: anything})
	}
	return asObject(definitionKind, definition)
}
