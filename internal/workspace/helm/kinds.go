package helm

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

const definitionKind = "CustomResourceDefinition"

// ServedBy returns what an object adds to Cluster.APIVersions. Only a CRD adds anything.
func ServedBy(object map[string]any) []string {
	if object["kind"] != definitionKind {
		return nil
	}
	kind := input.DefinedKind(&unstructured.Unstructured{Object: object})
	versions := objpath.Of("spec", "versions").List(object)
	var served []string
	for _, version := range versions {
		fields, _ := version.(map[string]any)
		if name, ok := fields["name"].(string); ok && fields["served"] == true {
			served = append(served, kind.Group+"/"+name, kind.Group+"/"+name+"/"+kind.Kind)
		}
	}
	return served
}

func servedByItems(items []*input.Item) (served []string) {
	for _, item := range items {
		if item.Object != nil {
			served = append(served, ServedBy(item.Object.Object)...)
		}
	}
	return served
}

// lateKinds holds the kinds whose CRD is in the chart, but is not in the cluster when Helm looks the kinds up.
// It does so once, before it sends any object but those of crds/. The values say what to do.
type lateKinds map[string]string

// whyNotMapped returns Helm's refusal of an object of a late kind, or "".
func (l lateKinds) whyNotMapped(object *unstructured.Unstructured) string {
	remedy, isLate := l[object.GetAPIVersion()+"/"+object.GetKind()]
	if !isLate {
		return ""
	}
	return fmt.Sprintf("no matches for kind %q in version %q: %s", object.GetKind(), object.GetAPIVersion(), remedy)
}
