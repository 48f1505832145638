package deployer

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

var mayBeMutated = finding.Doubt{Label: "may be changed by admission before their deployer reads them", Remedy: "give what it adds with --var, or write it out"}

// mutators returns the admission that names the followed object's group, and so may change the object before its deployer reads it.
func (s *Site) mutators() (holes sight.Holes) {
	for _, kind := range []string{"MutatingWebhookConfiguration", "MutatingAdmissionPolicy"} {
		for _, item := range s.List(schema.GroupKind{Group: admissionv1.GroupName, Kind: kind}) {
			if namesKind(item, s.step.Kind) {
				holes = append(holes, sight.Without(mayBeMutated, kind+" "+item.Object.GetName()))
			}
		}
	}
	return holes
}

// namesKind passes over a rule for every group. Such admission is not written for deployers' objects.
func namesKind(admission *input.Item, kind schema.GroupKind) (names bool) {
	resource, _ := meta.UnsafeGuessKindToResource(kind.WithVersion("")) // It is right for every deployer's kinds.
	objpath.Walk(admission.Object.Object, func(_ objpath.Path, value any) bool {
		rule, _ := value.(map[string]any)
		groups, _ := rule["apiGroups"].([]any)
		resources, _ := rule["resources"].([]any)
		names = names || slices.Contains(groups, any(kind.Group)) && (slices.Contains(resources, any(resource.Resource)) || slices.Contains(resources, any("*")))
		return !names
	})
	return names
}
