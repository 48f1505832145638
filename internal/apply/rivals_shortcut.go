package apply

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// surelyRefuses reports whether a CRD's text shows that server-side apply cannot decode an entry under it either.
// That spares serving the CRD of every past release for one misspelt field. False only means that it must be tried.
func (p *pass) surelyRefuses(definition server.Object, e *entry) bool {
	if !p.shortcuts || p.sender.subresource != "" || e.Target.Name == "" || p.sender.clientFor(e.Object).Method != deployment.ServerSide {
		return false
	}
	list := objpath.Of("spec", "versions").List(definition.Object)
	return slices.ContainsFunc(list, func(version any) bool {
		fields, _ := version.(map[string]any)
		schema, _, _ := unstructured.NestedFieldNoCopy(fields, "schema", "openAPIV3Schema")
		return fields["name"] == any(e.Target.Kind.Version) && slices.ContainsFunc(e.Result.Causes, func(cause finding.Finding) bool {
			value, exists := cause.Path.Get(e.object().Object)
			return exists && len(cause.Path) > 0 && !slices.Contains(implicitFields, cause.Path[0].Key) && hasNoPlaceFor(schema, cause.Path, value)
		})
	})
}

// implicitFields are those that an object has whatever its schema lists.
var implicitFields = []string{"apiVersion", "kind", "metadata"}

// hasNoPlaceFor reports whether a schema plainly lacks a field on a path, or wants a list where the value is a map.
func hasNoPlaceFor(root any, path objpath.Path, value any) bool {
	schema, _ := root.(map[string]any)
	for _, step := range path {
		if schema["x-kubernetes-preserve-unknown-fields"] != nil || schema["x-kubernetes-embedded-resource"] != nil || schema["additionalProperties"] != nil {
			return false
		}
		next := schema["items"]
		if !step.IsIndex {
			properties, _ := schema["properties"].(map[string]any)
			if next = properties[step.Key]; next == nil {
				return len(properties) > 0
			}
		}
		schema, _ = next.(map[string]any)
	}
	_, isMap := value.(map[string]any)
	return isMap && schema["type"] == any("array") && schema["x-kubernetes-preserve-unknown-fields"] == nil
}
