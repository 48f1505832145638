// Package workload makes the objects that a workload's controller would submit.
// It keeps to what admission can see; nothing here schedules or tracks anything.
package workload

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage/names"
	"k8s.io/kubernetes/pkg/controller"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	"k8s.io/utils/ptr"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
)

// hash stands for a template's hash. Real ones have nine or ten characters, and
// the shorter cannot make a label too long that a real one would leave valid.
const hash = "xxxxxxxxx"

// Object is a versioned built-in object.
type Object interface {
	runtime.Object
	metav1.Object
}

// Submission is one create by a controller. The object has its kind set.
type Submission struct {
	Controller string
	Object     Object
}

var podSpecPaths = map[schema.GroupKind][]string{
	{Kind: "Pod"}:                        {"spec"},
	{Kind: "ReplicationController"}:      {"spec", "template", "spec"},
	{Group: "apps", Kind: "Deployment"}:  {"spec", "template", "spec"},
	{Group: "apps", Kind: "ReplicaSet"}:  {"spec", "template", "spec"},
	{Group: "apps", Kind: "StatefulSet"}: {"spec", "template", "spec"},
	{Group: "apps", Kind: "DaemonSet"}:   {"spec", "template", "spec"},
	{Group: "batch", Kind: "Job"}:        {"spec", "template", "spec"},
	{Group: "batch", Kind: "CronJob"}:    {"spec", "jobTemplate", "spec", "template", "spec"},
}

// PodSpecPath returns the keys that lead to the Pod spec of a Pod or workload; nil for another kind.
func PodSpecPath(kind schema.GroupKind) []string {
	return podSpecPaths[kind]
}

// Demand is what a workload asks of its namespace.
type Demand struct {
	// Standing is the number of Pods that it keeps running; 0 for Pods that come and go.
	Standing int
	// Idle is set when it makes no Pod until it is scaled up or resumed.
	Idle bool
	// Selector matches the Pods that it has already.
	Selector labels.Selector
}

// DemandOf counts a DaemonSet as one Pod, since the nodes that it runs on are not known.
func DemandOf(workload Object) Demand {
	scaled := func(replicas *int32, selector *metav1.LabelSelector) Demand {
		count := int(ptr.Deref(replicas, 1))
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		if err != nil {
			parsed = labels.Nothing()
		}
		return Demand{Standing: count, Idle: count == 0, Selector: parsed}
	}
	switch w := workload.(type) {
	case *appsv1.Deployment:
		demand := scaled(w.Spec.Replicas, w.Spec.Selector)
		demand.Idle = demand.Idle || w.Spec.Paused
		return demand
	case *appsv1.ReplicaSet:
		return scaled(w.Spec.Replicas, w.Spec.Selector)
	case *appsv1.StatefulSet:
		return scaled(w.Spec.Replicas, w.Spec.Selector)
	case *appsv1.DaemonSet:
		return scaled(nil, w.Spec.Selector)
	case *corev1.ReplicationController:
		return scaled(w.Spec.Replicas, metav1.SetAsLabelSelector(w.Spec.Selector))
	case *batchv1.Job:
		demand := scaled(w.Spec.Parallelism, w.Spec.Selector)
		return Demand{Idle: demand.Idle || ptr.Deref(w.Spec.Suspend, false), Selector: demand.Selector}
	case *batchv1.CronJob:
		return Demand{Idle: ptr.Deref(w.Spec.Suspend, false), Selector: labels.Nothing()}
	}
	return Demand{Selector: labels.Nothing()}
}

// Intermediate returns the ReplicaSet of a Deployment or the Job of a CronJob; nil for a workload that owns its Pods.
func Intermediate(workload Object) *Submission {
	switch w := workload.(type) {
	case *appsv1.Deployment:
		set := &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Replicas: w.Spec.Replicas, Selector: w.Spec.Selector.DeepCopy(), Template: w.Spec.Template}}
		hashed := labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash}
		set.Spec.Selector.MatchLabels = labels.Merge(set.Spec.Selector.MatchLabels, hashed)
		set.Spec.Template.Labels = labels.Merge(set.Spec.Template.Labels, hashed)
		set.Name, set.Labels, set.Annotations = truncate(w.Name, 252-len(hash))+"-"+hash, set.Spec.Template.Labels, w.Annotations
		set.UID = w.UID // for its Pods' owner reference, where the set itself is not submitted
		return new(submission("deployment-controller", set, w))
	case *batchv1.CronJob:
		template := w.Spec.JobTemplate
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: w.Name + "-00000000", Labels: template.Labels, Annotations: template.Annotations}, Spec: template.Spec}
		return new(submission("cronjob-controller", job, w))
	}
	return nil
}

// Replica returns what a Pod owner submits for its nth Pod, counting from 0: any claims, then the Pod.
func Replica(owner Object, n int) []Submission {
	switch w := owner.(type) {
	case *appsv1.ReplicaSet:
		return []Submission{submission("replicaset-controller", newPod(&w.Spec.Template, w, n), w)}
	case *corev1.ReplicationController:
		return []Submission{submission("replication-controller", newPod(w.Spec.Template, w, n), w)}
	case *appsv1.DaemonSet:
		template := daemonutil.CreatePodTemplate(w.Spec.Template, &w.Generation, hash)
		template.Spec.Affinity = daemonutil.ReplaceDaemonSetPodNodeNameNodeAffinity(template.Spec.Affinity, "any-node")
		return []Submission{submission("daemon-set-controller", newPod(&template, w, n), w)}
	case *batchv1.Job:
		if ptr.Deref(w.Spec.ManagedBy, batchv1.JobControllerName) != batchv1.JobControllerName {
			return nil
		}
		pod := newPod(&w.Spec.Template, w, n)
		pod.Finalizers = append(pod.Finalizers, batchv1.JobTrackingFinalizer)
		return []Submission{submission("job-controller", pod, w)}
	case *appsv1.StatefulSet:
		return statefulReplica(w, n)
	}
	return nil
}

func statefulReplica(set *appsv1.StatefulSet, n int) []Submission {
	const statefulSetController = "statefulset-controller"
	if set.Spec.Ordinals != nil {
		n += int(set.Spec.Ordinals.Start)
	}
	pod := newPod(&set.Spec.Template, set, n)
	pod.Name = fmt.Sprintf("%s-%d", set.Name, n)
	pod.Spec.Hostname, pod.Spec.Subdomain = pod.Name, set.Spec.ServiceName
	maps.Copy(pod.Labels, map[string]string{
		appsv1.StatefulSetPodNameLabel: pod.Name, appsv1.PodIndexLabel: strconv.Itoa(n), appsv1.StatefulSetRevisionLabel: set.Name + "-" + hash,
	})

	var submissions []Submission
	for _, template := range set.Spec.VolumeClaimTemplates {
		claim := template.DeepCopy()
		claim.Name, claim.Namespace = template.Name+"-"+pod.Name, set.Namespace
		claim.Labels = labels.Merge(claim.Labels, set.Spec.Selector.MatchLabels)
		claim.SetGroupVersionKind(codec.KindOf(claim))
		submissions = append(submissions, Submission{statefulSetController, claim})

		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == template.Name })
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: template.Name, VolumeSource: source})
	}
	return append(submissions, submission(statefulSetController, pod, set))
}

// newPod names the Pod itself, so that messages about it are the same on every run.
func newPod(template *corev1.PodTemplateSpec, owner Object, n int) *corev1.Pod {
	pod, _ := controller.GetPodFromTemplate(template, owner, nil) // fails only for an owner with no metadata
	pod.Name = truncate(pod.GenerateName, names.MaxGeneratedNameLength) + "xxxxx"
	if n > 0 {
		pod.Name = fmt.Sprintf("%s%05d", truncate(pod.GenerateName, names.MaxGeneratedNameLength), n)
	}
	return pod
}

func submission(controllerName string, object, owner Object) Submission {
	object.SetNamespace(owner.GetNamespace())
	object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, codec.KindOf(owner))})
	object.GetObjectKind().SetGroupVersionKind(codec.KindOf(object))
	return Submission{controllerName, object}
}

func truncate(name string, length int) string {
	return name[:min(len(name), length)]
}
