package snapshot

import (
	"context"
	"slices"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/policy"
)

// paramsUse is what a policy of either kind, or a binding of either kind, says about parameters.
type paramsUse struct {
	Spec struct {
		ParamKind  *v1.ParamKind `json:"paramKind"`
		PolicyName string        `json:"policyName"`
		ParamRef   *v1.ParamRef  `json:"paramRef"`
	} `json:"spec"`
}

// exportParams adds the objects that bindings refer to, and no others of their kinds.
func (e *exporter) exportParams(ctx context.Context) error {
	uses := map[server.Target]paramsUse{}
	var bindings []server.Target
	for _, object := range e.Objects {
		target := server.TargetOf(object)
		var use paramsUse
		if target.Kind.Group != v1.GroupName || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &use) != nil {
			continue
		}
		uses[target] = use
		if use.Spec.ParamRef != nil {
			bindings = append(bindings, target)
		}
	}
	for _, binding := range bindings {
		ref := uses[binding].Spec.ParamRef
		policyKind := v1.SchemeGroupVersion.WithKind(strings.TrimSuffix(binding.Kind.Kind, "Binding"))
		wanted := uses[server.Target{Kind: policyKind, Name: uses[binding].Spec.PolicyName}].Spec.ParamKind
		if wanted == nil {
			continue
		}
		kind := schema.FromAPIVersionAndKind(wanted.APIVersion, wanted.Kind)
		if kind.GroupKind() == (schema.GroupKind{Kind: "Secret"}) {
			e.Header.Incomplete["Secret"] = "a policy takes Secrets as parameters, and a snapshot holds none"
			continue
		}
		options := named(ref.Name)
		if ref.Selector != nil {
			selector, _ := metav1.LabelSelectorAsSelector(ref.Selector) // the server has validated it
			options = metav1.ListOptions{LabelSelector: selector.String()}
		}
		objects, listed, err := e.list(ctx, kind, ref.Namespace, options)
		if err != nil {
			return err
		}
		if listed {
			e.Header.Params = append(e.Header.Params, policy.NameParams(kind.GroupKind(), ref))
		}
		e.add(objects)
	}
	e.Header.Params = slices.Compact(slices.Sorted(slices.Values(e.Header.Params)))
	return nil
}
