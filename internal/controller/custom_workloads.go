package controller

import (
	"encoding/json"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/kubeverdict/kubeverdict/internal/controller/rollout"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

// This file follows the custom kinds that hold a template of Pods.

const sccPlugin = "security.openshift.io/SecurityContextConstraint"

var customTemplate = objpath.Of("spec", "template")

// podOwners holds, for the custom kinds whose controllers pass the template on as it is, the kind to which they pass it.
var podOwners = map[schema.GroupKind]schema.GroupVersionKind{
	{Group: "argoproj.io", Kind: "Rollout"}:                appsv1.SchemeGroupVersion.WithKind("ReplicaSet"),
	{Group: "apps.openshift.io", Kind: "DeploymentConfig"}: corev1.SchemeGroupVersion.WithKind("ReplicationController"),
}

func isCustomWorkload(o *outcome.Object) bool {
	return !server.IsBuiltinGroup(o.Target.Kind.Group) && customTemplate.Key("spec").Key("containers").IsIn(o.Manifest.Object.Object)
}

// judgeCustom judges one Pod of a custom workload, or says that it has not.
func (w *workloadWatcher) judgeCustom(o *outcome.Object) {
	owner, setsImages := ownerFor(o)
	if owner != nil {
		result := w.manager.Judge(rollout.Workload{Object: owner, DryRun: true})
		if result.Refusal == nil || isOwnFault(result.Refusal.Response, setsImages) {
			reportRollout(w.change, o, result)
			return
		}
	}
	o.Result.Assume(finding.Assume("the Pods of a " + o.Target.Kind.Kind + " are admitted"))
}

// isOwnFault is false for a refusal that may rest on what we neither assume nor count for such a workload, or on an image that is filled in later.
func isOwnFault(response *server.Response, setsImages bool) bool {
	return !slices.Contains([]string{"ServiceAccount", "Priority", "RuntimeClass", "ResourceQuota"}, response.Trace.DeniedBy) &&
		(!setsImages || len(response.Trace.PolicyDenials) == 0 || response.Trace.DeniedBy == sccPlugin)
}

// ownerFor returns nil for a kind that is not known. It also reports whether a trigger replaces the images.
func ownerFor(o *outcome.Object) (owner workload.Object, setsImages bool) {
	kind, known := podOwners[o.Target.Kind.GroupKind()]
	if !known {
		return nil, false
	}
	written := o.Manifest.Object.Object
	template, _ := customTemplate.Get(written)
	replicas, _ := objpath.Of("spec", "replicas").Get(written)
	data, _ := json.Marshal(map[string]any{"spec": map[string]any{"replicas": replicas, "template": template}}) // It came from JSON.
	decoded, err := server.Decode(kind, data)
	if err != nil {
		return nil, false
	}
	owner = decoded.(workload.Object)
	owner.GetObjectKind().SetGroupVersionKind(kind)
	owner.SetName(o.Target.Name)
	owner.SetNamespace(o.Target.Namespace)
	owner.SetUID(uuid.NewUUID())
	objpath.Walk(written["spec"], func(path objpath.Path, _ any) bool {
		setsImages = setsImages || path[len(path)-1].Key == "imageChangeParams"
		return path[0].Key == "triggers"
	})
	spec := &workload.Template(owner).Spec
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			if setsImages && strings.TrimSpace(containers[i].Image) == "" {
				containers[i].Image = "from-the-trigger"
			}
		}
	}
	return owner, setsImages
}
