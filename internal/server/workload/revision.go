package workload

import (
	"context"
	"encoding/json"
	"maps"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kubernetes/pkg/controller"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	"k8s.io/kubernetes/pkg/controller/history"
	labelsutil "k8s.io/kubernetes/pkg/util/labels"
	"k8s.io/utils/ptr"
)

// StandInHash takes the place of a template's hash where that cannot matter, and in messages.
const StandInHash = "xxxxxxxxx"

// Hash returns the hash by which a workload's controller names its template; "" if it uses none.
func Hash(workload Object) string {
	switch w := workload.(type) {
	case *appsv1.Deployment:
		return controller.ComputeHash(&w.Spec.Template, w.Status.CollisionCount)
	case *appsv1.DaemonSet:
		return controller.ComputeHash(&w.Spec.Template, w.Status.CollisionCount)
	case *appsv1.StatefulSet:
		collisions := ptr.Deref(w.Status.CollisionCount, 0)
		return history.HashControllerRevision(&appsv1.ControllerRevision{Data: templatePatch(&w.Spec.Template)}, &collisions)
	}
	return ""
}

// HashMayOverflow reports whether a workload's name is so long that the length of its hash decides if a name or label is valid.
func HashMayOverflow(workload Object) bool {
	const longestHash = 10
	return len(workload.GetName())+len("-")+longestHash > validation.DNS1123LabelMaxLength
}

// Revision returns what a controller creates before any Pod: a Deployment's ReplicaSet, a CronJob's Job,
// or the ControllerRevision of a StatefulSet or DaemonSet. The number counts a workload's templates from 1.
func Revision(workload Object, hash string, number int64) (Submission, bool) {
	switch w := workload.(type) {
	case *appsv1.Deployment:
		return owned("deployment-controller", replicaSet(w, hash, number), w), true
	case *batchv1.CronJob:
		return owned("cronjob-controller", scheduledJob(w), w), true
	case *appsv1.StatefulSet:
		metadata := metav1.ObjectMeta{
			Name: history.ControllerRevisionName(w.Name, hash), Annotations: w.Annotations,
			Labels: labelsutil.CloneAndAddLabel(w.Spec.Template.Labels, history.ControllerRevisionHashLabel, hash),
		}
		return owned(statefulSetController, &appsv1.ControllerRevision{ObjectMeta: metadata, Data: templatePatch(&w.Spec.Template), Revision: number}, w), true
	case *appsv1.DaemonSet:
		metadata := metav1.ObjectMeta{
			Name: w.Name + "-" + hash, Annotations: w.Annotations,
			Labels: labelsutil.CloneAndAddLabel(w.Spec.Template.Labels, appsv1.DefaultDaemonSetUniqueLabelKey, hash),
		}
		return owned(daemonSetController, &appsv1.ControllerRevision{ObjectMeta: metadata, Data: templatePatch(&w.Spec.Template), Revision: number}, w), true
	}
	return Submission{}, false
}

func replicaSet(d *appsv1.Deployment, hash string, number int64) *appsv1.ReplicaSet {
	template := d.Spec.Template
	template.Labels = labelsutil.CloneAndAddLabel(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey, hash)
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: replicaSetName(d.Name, hash), Labels: template.Labels},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: d.Spec.Replicas, MinReadySeconds: d.Spec.MinReadySeconds, Template: template,
			Selector: labelsutil.CloneSelectorAndAddLabel(d.Spec.Selector, appsv1.DefaultDeploymentUniqueLabelKey, hash),
		},
	}
	const noHistory = 0 // only a ReplicaSet that is used again has one
	deploymentutil.SetNewReplicaSetAnnotations(silent, d, set, strconv.FormatInt(number, 10), false, noHistory)
	return set
}

var silent = logr.NewContext(context.Background(), logr.Discard())

func replicaSetName(deployment, hash string) string {
	return truncate(deployment, validation.DNS1123SubdomainMaxLength-len("-"+hash)) + "-" + hash
}

// scheduled is the time of every Job that a CronJob makes here, so that each run says the same.
var scheduled = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// scheduledSuffix ends the name of a CronJob's Job: the minutes from 1970 to its time.
var scheduledSuffix = strconv.FormatInt(scheduled.Unix()/60, 10)

func scheduledJob(cron *batchv1.CronJob) *batchv1.Job {
	at := scheduled
	if zone, err := time.LoadLocation(ptr.Deref(cron.Spec.TimeZone, "")); err == nil { // the server has refused any other
		at = at.In(zone)
	}
	template := cron.Spec.JobTemplate
	annotations := labels.Merge(template.Annotations, labels.Set{batchv1.CronJobScheduledTimestampAnnotation: at.Format(time.RFC3339)})
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: cron.Name + "-" + scheduledSuffix, Labels: maps.Clone(template.Labels), Annotations: annotations},
		Spec:       template.Spec,
	}
}

// templatePatch is the content of a ControllerRevision. Its keys are sorted, since a StatefulSet's hash is taken of these bytes.
func templatePatch(template *corev1.PodTemplateSpec) runtime.RawExtension {
	// A built-in object has nothing that JSON cannot hold.
	data, _ := json.Marshal(template)
	fields := map[string]any{"$patch": "replace"}
	_ = json.Unmarshal(data, &fields)
	data, _ = json.Marshal(map[string]any{"spec": map[string]any{"template": fields}})
	return runtime.RawExtension{Raw: data}
}
