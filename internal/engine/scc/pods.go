package scc

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

const noneAdmits = "unable to validate against any security context constraint: %v"

func (p *plugin) admitPod(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	q, old := p.queryOf(a, o)
	switch {
	case q == nil:
		return nil
	case old == nil:
		q.leeway = changeAnything
	case q.required() != old.Annotations[securityv1.RequiredSCCAnnotation]:
		return admission.NewForbidden(a, fmt.Errorf("invalid change of required security context constraint annotation: %s", securityv1.RequiredSCCAnnotation))
	case a.GetSubresource() == "ephemeralcontainers":
		q.leeway = changeEphemeralContainers
	}
	found, err := p.search(ctx, *q)
	p.record(trace.From(ctx), *q, found)
	if err != nil {
		return admission.NewForbidden(a, err)
	}
	if !a.GetReinvocationContext().IsReinvoke() {
		explain(trace.From(ctx), *q, found)
		annotateAudit(a, found)
	}
	if found.admitted == nil {
		return admission.NewForbidden(a, fmt.Errorf(noneAdmits, found.errors(q.pod).ToAggregate()))
	}
	metav1.SetMetaDataAnnotation(&found.admitted.ObjectMeta, securityv1.ValidatedSCCAnnotation, found.chosen().Name)
	metav1.SetMetaDataAnnotation(&found.admitted.ObjectMeta, securityv1.ValidatedSCCSubjectTypeAnnotation, string(found.chosen().usableBy))
	return o.GetObjectConvertor().Convert(found.admitted, a.GetObject(), nil)
}

// validatePod searches again, since a webhook may have changed the Pod.
func (p *plugin) validatePod(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	q, _ := p.queryOf(a, o)
	if q == nil {
		return nil
	}
	q.preferred = q.pod.Annotations[securityv1.ValidatedSCCAnnotation]
	if required := q.required(); required != "" && required != q.preferred {
		return admission.NewForbidden(a, fmt.Errorf("required scc/%s does not match the suggested scc/%s", required, q.preferred))
	}
	found, err := p.search(ctx, *q)
	switch {
	case err != nil:
		return admission.NewForbidden(a, err)
	case found.admitted == nil:
		p.record(trace.From(ctx), *q, found)
		return admission.NewForbidden(a, fmt.Errorf(noneAdmits, found.errors(q.pod)))
	}
	_ = a.AddAnnotation(auditPrefix+"chosen", found.chosen().Name) // it fails only for a key that has another value
	return nil
}

// validateConnection lets into a Pod only those who could have created it.
func (p *plugin) validateConnection(ctx context.Context, a admission.Attributes) error {
	namespace := p.judgedNamespace(a.GetNamespace())
	if namespace == nil || a.GetSubresource() != "exec" && a.GetSubresource() != "attach" {
		return nil
	}
	pod, ok := p.cluster.Stored(server.Target{Kind: corev1.SchemeGroupVersion.WithKind("Pod"), Namespace: namespace.Name, Name: a.GetName()}).(*corev1.Pod)
	if !ok {
		return admission.NewNotFound(a)
	}
	if isWindows(pod) {
		return nil
	}
	found, err := p.search(ctx, query{namespace: namespace, pod: pod, requester: a.GetUserInfo(), leeway: changeAnything})
	if err == nil && found.admitted == nil {
		err = fmt.Errorf(noneAdmits, found.errors(pod).ToAggregate())
	}
	if err != nil {
		const format = "%s operation is not allowed because the pod's security context exceeds your permissions: %s"
		return admission.NewForbidden(a, fmt.Errorf(format, a.GetSubresource(), admission.NewForbidden(a, err).Error()))
	}
	return nil
}

// FillTemplate applies the SCC that would admit a Pod which its own ServiceAccount creates.
func (p *plugin) FillTemplate(namespaceName string, template *corev1.PodTemplateSpec) *corev1.PodSpec {
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Spec.ServiceAccountName = cmp.Or(pod.Spec.ServiceAccountName, "default")
	q := query{namespace: p.judgedNamespace(namespaceName), pod: pod, leeway: changeAnything}
	if q.namespace == nil || isWindows(pod) {
		return &template.Spec
	}
	q.requester = server.Identity{Name: q.account().GetName()}.Info()
	found, err := p.search(context.Background(), q)
	if err != nil || found.admitted == nil {
		return &template.Spec
	}
	return &found.admitted.Spec
}

// queryOf returns nil for a request that SCCs do not judge. The old Pod is nil for a create.
func (p *plugin) queryOf(a admission.Attributes, o admission.ObjectInterfaces) (q *query, old *corev1.Pod) {
	namespace := p.judgedNamespace(a.GetNamespace())
	if namespace == nil || !slices.Contains([]string{"", "ephemeralcontainers", "resize"}, a.GetSubresource()) {
		return nil, nil
	}
	pod := versionedPod(a.GetObject(), o)
	if a.GetOperation() == admission.Update {
		old = versionedPod(a.GetOldObject(), o)
	}
	if isWindows(pod) || old != nil && onlyBookkeepingDiffers(pod, old) {
		return nil, nil
	}
	return &query{namespace: namespace, pod: pod, requester: a.GetUserInfo()}, old
}

// versionedPod shares memory with the object.
func versionedPod(object runtime.Object, o admission.ObjectInterfaces) *corev1.Pod {
	pod := &corev1.Pod{}
	return review.Must(pod, o.GetObjectConvertor().Convert(object, pod, nil))
}

func isWindows(pod *corev1.Pod) bool {
	return pod.Spec.OS != nil && pod.Spec.OS.Name == corev1.Windows
}

// onlyBookkeepingDiffers holds for the updates of the garbage collector and of the network controller.
func onlyBookkeepingDiffers(pod, old *corev1.Pod) bool {
	essence := func(pod *corev1.Pod) *corev1.Pod {
		pod = pod.DeepCopy()
		pod.OwnerReferences, pod.Finalizers, pod.ManagedFields = nil, nil, nil
		delete(pod.Annotations, "k8s.ovn.org/pod-networks")
		return pod
	}
	return equality.Semantic.DeepEqual(essence(pod), essence(old))
}

var exemptNamespaces = []string{"default", "kube-public", "kube-system", "openshift", "openshift-infra", "openshift-node"}

// judgedNamespace returns nil for a Namespace that skips SCCs, or that is not there.
func (p *plugin) judgedNamespace(name string) *corev1.Namespace {
	namespace := p.cluster.Namespace(name)
	if namespace == nil || slices.Contains(exemptNamespaces, name) {
		return nil
	}
	level := namespace.Labels["openshift.io/run-level"]
	if level == "0" || level == "1" || namespace.Labels["security.openshift.io/disable-securitycontextconstraints"] == "true" {
		return nil
	}
	return namespace
}
