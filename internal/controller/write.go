package controller

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// patch sends the difference between two versions of an object, and reports whether the server took it.
func patch(cluster *server.Server, request server.Request, before, after any) bool {
	// Built-in objects have nothing that JSON cannot hold, and every patch rule that they need.
	old, _ := json.Marshal(before)
	current, _ := json.Marshal(after)
	request.Body, _ = strategicpatch.CreateTwoWayMergePatch(old, current, before)
	request.Verb, request.PatchType = server.Patch, types.StrategicMergePatchType
	return string(request.Body) == "{}" || cluster.Do(request).Allowed()
}

// WriteNode makes nfd-master's requests.
func WriteNode(cluster *server.Server, master server.Identity, before, after *corev1.Node) {
	request := server.Request{User: master, FieldManager: "nfd-master", Target: server.Target{Kind: NodeKind, Name: before.Name}}
	status := request
	status.Subresource = "status"
	if patch(cluster, status, corev1.Node{Status: before.Status}, corev1.Node{Status: after.Status}) {
		patch(cluster, request, corev1.Node{ObjectMeta: before.ObjectMeta, Spec: before.Spec}, corev1.Node{ObjectMeta: after.ObjectMeta, Spec: after.Spec})
	}
}

// WriteNamespace makes the syncer's requests. If one is refused, the Namespace stays as it is then.
func WriteNamespace(cluster *server.Server, namespace *corev1.Namespace, outcome *labelsync.Outcome) {
	request := server.Request{User: syncerUser, Target: server.Target{Kind: NamespaceKind, Name: namespace.Name}}
	apply := func(wanted *corev1apply.NamespaceApplyConfiguration, force bool) {
		request.Verb, request.FieldManager, request.Force = server.Apply, labelsync.Manager, force
		request.Body, _ = json.Marshal(wanted) // it holds only strings
		cluster.Do(request)
	}
	if len(outcome.TakeOver) > 0 {
		without := namespace.DeepCopy()
		for key := range outcome.TakeOver {
			delete(without.Labels, key)
		}
		request.FieldManager = labelsync.HistoricalManager
		if !patch(cluster, request, namespace, without) {
			return
		}
		// What the syncer owns already must be in the apply, or it would be dropped.
		owned, err := corev1apply.ExtractNamespace(namespace, labelsync.Manager)
		if err != nil {
			owned = corev1apply.Namespace(namespace.Name)
		}
		apply(owned.WithLabels(outcome.TakeOver), false)
	}
	if outcome.Write {
		apply(outcome.Wanted(namespace.Name), outcome.Force)
	}
}
