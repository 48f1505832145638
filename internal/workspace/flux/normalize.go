package flux

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
)

// LostField is the rule of a field that never reaches the server.
var LostField = &finding.Rule{
	Name:     "lost-field",
	Severity: finding.Error,
	Summary:  "Flux drops this field without a word, so it has no effect.",
	Help: "kustomize-controller decodes each object of a built-in kind into its Go type before it applies it, " +
		"and so loses the unknown fields that the server would refuse from kubectl. It also loses all the labels of an object if one is no string.",
	Example: "containers:\n  - name: web\n    securityContex: {runAsNonRoot: true}\n",
	Remedy:  "Correct the field's name or its indentation, or remove it.",
}

// normalize does what Flux's package ssa/normalize does before an apply, as far as a verdict can depend on it.
func normalize(item *input.Item) []finding.Finding {
	object := item.Object
	switch object.GetKind() {
	case "CustomResourceDefinition":
		dropInvalidBundle(object)
		return nil
	case "Role", "ClusterRole":
		return nil
	}
	unstructured.RemoveNestedField(object.Object, "status")
	typed, err := scheme.Scheme.New(object.GroupVersionKind())
	if err != nil {
		return nil
	}
	err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, typed, true)
	strict, onlyUnknown := runtime.AsStrictDecodingError(err)
	if err != nil && !onlyUnknown {
		return nil // Flux too sends such an object as it is.
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return nil
	}
	delete(fields, "status")

	var lost []finding.Finding
	if onlyUnknown {
		for _, unknown := range strict.Errors() {
			lost = append(lost, lostField(item, unknown))
		}
	}
	item.Object = &unstructured.Unstructured{Object: fields}
	return lost
}

// withPlainData moves a Secret's stringData into its data, so that Flux owns each key and can drop it later.
// It is done only as the Secret is sent, since places and holes go by the manifest's paths.
func withPlainData(object *unstructured.Unstructured) *unstructured.Unstructured {
	texts, _, _ := unstructured.NestedStringMap(object.Object, "stringData")
	data, hasData := object.Object["data"]
	if _, isMap := data.(map[string]any); object.GetAPIVersion() != "v1" || len(texts) == 0 || hasData && !isMap { // What has the wrong type stays, to be refused.
		return object
	}
	return &unstructured.Unstructured{Object: helm.AsStored(object)}
}

func lostField(item *input.Item, unknown error) finding.Finding {
	var field string
	_, _ = fmt.Sscanf(unknown.Error(), "unknown field %q", &field) // If the wording changes, the place is the object's start.
	path, _ := objpath.Resolve(field, item.Object.Object)
	lost := LostField.At(item.Locate(path), unknown.Error()+": Flux drops it without a word, and kubectl would be refused")
	lost.Subject, lost.Path = item.Subject(), path
	return lost
}

// dropUnreadable takes out all the labels, or all the annotations, if one is no string. Flux then reads none, and writes its own in their place.
func dropUnreadable(item *input.Item, field string) (lost []finding.Finding) {
	at := objpath.Of("metadata", field)
	value, _ := at.Get(item.Object.Object)
	entries, _ := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		path := objpath.Of("metadata", field, key)
		if _, isText := entries[key].(string); isText || entries[key] == nil || item.Holes.At(path) != nil {
			continue
		}
		found := LostField.At(item.Locate(path), fmt.Sprintf("%s must be a string: Flux drops all the %s of %s without a word", path, field, item.Subject()))
		found.Subject, found.Path = item.Subject(), path
		found.Hint = "put it in quotes; for a value that Flux substitutes, write ${quote}${NAME}${quote} with the variable quote: '\"'"
		lost = append(lost, found)
	}
	if lost != nil {
		at.Remove(item.Object.Object)
	}
	return lost
}

// dropInvalidBundle takes out the stand-in that generators leave for a CA injector to replace.
func dropInvalidBundle(definition *unstructured.Unstructured) {
	at := []string{"spec", "conversion", "webhook", "clientConfig", "caBundle"}
	bundle, err := base64.StdEncoding.DecodeString(objpath.Of(at...).Text(definition.Object))
	if err == nil {
		_, err = certutil.ParseCertsPEM(bundle)
	}
	if err != nil {
		unstructured.RemoveNestedField(definition.Object, at...)
	}
}
