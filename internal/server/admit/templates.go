package admit

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	podsecurity "k8s.io/pod-security-admission/admission"
)

// filledTemplates shows Pod Security a workload's template as the platform would complete it,
// so that it warns only of what will be so in the Pods.
type filledTemplates struct {
	admission.ValidationInterface
	fill func(namespace string, template *corev1.PodTemplateSpec) *corev1.PodSpec
}

func (f filledTemplates) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	var extractor podsecurity.DefaultPodSpecExtractor
	resource := a.GetResource().GroupResource()
	if !extractor.HasPodSpec(resource) || resource == corev1.Resource("pods") || a.GetSubresource() != "" {
		return f.ValidationInterface.Validate(ctx, a, o)
	}
	filled := a.GetObject().DeepCopyObject()
	versioned, err := admission.ConvertToGVK(filled, a.GetKind(), o)
	if err != nil {
		return err
	}
	metadata, spec, err := extractor.ExtractPodSpec(versioned)
	if err != nil || spec == nil { // the plugin says so itself
		return f.ValidationInterface.Validate(ctx, a, o)
	}
	*spec = *f.fill(a.GetNamespace(), &corev1.PodTemplateSpec{ObjectMeta: *metadata, Spec: *spec})
	if err := o.GetObjectConvertor().Convert(versioned, filled, nil); err != nil {
		return err
	}
	return f.ValidationInterface.Validate(ctx, withObject{a, filled}, o)
}

type withObject struct {
	admission.Attributes
	object runtime.Object
}

func (w withObject) GetObject() runtime.Object { return w.object }
