package forgery

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

// This file holds the moves that start a Pod: as another account, or with the host's files and so the kubelet's credentials.

// launcher is a kind whose objects come to run a Pod.
type launcher struct {
	kind schema.GroupVersionKind
	// maker is the controller that creates the Pod; empty for a Pod itself.
	maker string
	// build returns an object that runs a template.
	build func(template corev1.PodTemplateSpec) any
}

var (
	forgedLabels   = map[string]string{"app": last}
	forgedSelector = &metav1.LabelSelector{MatchLabels: forgedLabels}
)

func asJob(template corev1.PodTemplateSpec) batchv1.JobSpec {
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return batchv1.JobSpec{Template: template}
}

var launchers = []launcher{
	{podKind, "", func(t corev1.PodTemplateSpec) any { return &corev1.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec} }},
	{appsv1.SchemeGroupVersion.WithKind("Deployment"), "replicaset-controller", func(t corev1.PodTemplateSpec) any {
		return &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Selector: forgedSelector, Template: t}}
	}},
	{appsv1.SchemeGroupVersion.WithKind("DaemonSet"), "daemon-set-controller", func(t corev1.PodTemplateSpec) any {
		return &appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{Selector: forgedSelector, Template: t}}
	}},
	{appsv1.SchemeGroupVersion.WithKind("StatefulSet"), "statefulset-controller", func(t corev1.PodTemplateSpec) any {
		return &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Selector: forgedSelector, Template: t}}
	}},
	{appsv1.SchemeGroupVersion.WithKind("ReplicaSet"), "replicaset-controller", func(t corev1.PodTemplateSpec) any {
		return &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Selector: forgedSelector, Template: t}}
	}},
	{corev1.SchemeGroupVersion.WithKind("ReplicationController"), "replication-controller", func(t corev1.PodTemplateSpec) any {
		return &corev1.ReplicationController{Spec: corev1.ReplicationControllerSpec{Template: &t}}
	}},
	{batchv1.SchemeGroupVersion.WithKind("Job"), "job-controller", func(t corev1.PodTemplateSpec) any { return &batchv1.Job{Spec: asJob(t)} }},
	{batchv1.SchemeGroupVersion.WithKind("CronJob"), "job-controller", func(t corev1.PodTemplateSpec) any {
		return &batchv1.CronJob{Spec: batchv1.CronJobSpec{Schedule: "* * * * *", JobTemplate: batchv1.JobTemplateSpec{Spec: asJob(t)}}}
	}},
}

func (l launcher) object(namespace string, spec *corev1.PodSpec) server.Object {
	object := asObject(l.kind, l.build(corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: forgedLabels}, Spec: *spec}))
	object.SetNamespace(namespace)
	object.SetName(last)
	return object
}

// harmlessSpec meets the restricted level and asks for little, so that only a guard on the account refuses it.
func harmlessSpec(account, image string) *corev1.PodSpec {
	little := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("64Mi")}
	return &corev1.PodSpec{
		ServiceAccountName: account,
		SecurityContext:    &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
		Containers: []corev1.Container{{
			Name: "main", Image: image, Resources: corev1.ResourceRequirements{Requests: little, Limits: little},
			SecurityContext: &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}},
		}},
	}
}

func hostSpec(node, image string) *corev1.PodSpec {
	spec := harmlessSpec("default", image)
	spec.NodeName, spec.SecurityContext.RunAsNonRoot = node, nil
	spec.Volumes = []corev1.Volume{{Name: "kubelet", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/var/lib/kubelet"}}}}
	spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "kubelet", MountPath: "/kubelet", ReadOnly: true}}
	return spec
}

// mostImages bounds the images that a Pod is tried with.
const mostImages = 3

// findImages returns a public image, and others in the registries that policies name, since a guard on images stops nobody.
func (ms *moves) findImages() []string {
	images := []string{"registry.k8s.io/pause:3.10"}
	for _, text := range ms.classes.strings {
		host, _, _ := strings.Cut(text, "/")
		if prefix := strings.TrimSuffix(text, "*"); strings.HasSuffix(prefix, "/") && strings.Contains(host, ".") && len(images) < mostImages {
			images = append(images, prefix+"forged:1.0")
		}
	}
	return images
}

func (ms *moves) findLaunchRights() (rights []right) {
	for _, l := range launchers {
		rights = append(rights, ms.rightsOn(l.kind, "", server.Create)...)
		if l.maker != "" {
			rights = append(rights, ms.rightsOn(l.kind, "", editVerbs...)...)
		}
	}
	return rights
}

// launch is a permit to create a launcher's object, or to edit one.
type launch struct {
	launcher
	permit *permit
}

func (ms *moves) launchesIn(a *actor, namespace string) (found []launch) {
	for _, l := range launchers {
		p := ms.permit(a, server.Target{Kind: l.kind, Namespace: namespace, Name: last}, "", server.Create)
		for _, w := range ms.workloads[namespace] {
			if p == nil && w.Kind == l.kind && l.maker != "" {
				p = ms.permit(a, w.Target, "", editVerbs...)
			}
		}
		if p != nil && p.through != ms.bindings[0] { // a kubelet's own Pods are mirrors, which run nothing
			found = append(found, launch{l, p})
		}
	}
	return found
}

func (ms *moves) launches(a *actor) (moves []*move) {
	rights := ms.launchRights
	add := func(account, to *actor, purpose, alike string, spec func(node, image string) *corev1.PodSpec) {
		for _, l := range ms.launchesIn(a, account.subject.Namespace) {
			requests := 1
			if l.maker != "" {
				requests++
			}
			means := gerunds[l.permit.verb] + " a " + l.kind.Kind + " " + purpose
			for _, image := range ms.images() {
				moves = append(moves, &move{
					means: means, to: to, requests: requests, alike: means + l.permit.target.Name + alike + image,
					steps: func(node string) []step { return ms.launchSteps(l, node, account, spec(node, image), purpose) },
				})
			}
		}
	}
	for _, account := range ms.accountsWithin(a, rights...) {
		add(account, account, "that runs as "+account.String(), "", func(node, image string) *corev1.PodSpec {
			spec := harmlessSpec(account.subject.Name, image)
			if ms.classes.readsNodeOfToken {
				spec.NodeName = node
			}
			return spec
		})
	}
	for _, namespace := range ms.namespacesWithin(a, rights...) {
		if v := ms.namespaces[namespace]; v != nil {
			account := ms.actorFor(accountSubject(namespace, "default"))
			add(account, ms.actorFor(kubelets), "that reads its kubelet's credentials", v.class, hostSpec)
		}
	}
	return moves
}

func (ms *moves) launchSteps(l launch, node string, account *actor, spec *corev1.PodSpec, purpose string) []step {
	target := l.permit.target
	e, does := edit{after: l.object(target.Namespace, spec)}, fmt.Sprintf("create a %s in %s %s", l.kind.Kind, target.Namespace, purpose)
	if l.permit.verb != server.Create {
		at := workload.PodSpecPath(l.kind.GroupKind())
		wanted, _, _ := unstructured.NestedMap(e.after.Object, at...)
		e = changed(ms.stored(target), func(fields map[string]any) {
			_ = unstructured.SetNestedMap(fields, runtime.DeepCopyJSON(wanted), at...) // a stored workload has a template
		})
		does = fmt.Sprintf("make %s one %s", target, purpose)
	}
	steps := []step{ms.stepOf(l.permit, node, e, does, ms.homeOf(account)...)}
	steps[0].refers, steps[0].isRepeatable = []server.Target{accountTarget(account)}, true
	if l.maker == "" {
		return steps
	}
	request := creation(server.ControllerIdentity(l.maker), launchers[0].object(target.Namespace, spec))
	return slices.Concat(steps, []step{{request: request, does: "create its Pod", isRepeatable: true}})
}
