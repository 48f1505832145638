package authz

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubeverdict/kubeverdict/internal/server/informer"
)

// Describe puts a request in words: "alice list pods in namespace shop".
func Describe(a authorizer.Attributes) string {
	if !a.IsResourceRequest() {
		return fmt.Sprint(a.GetUser().GetName(), " ", a.GetVerb(), " ", a.GetPath())
	}
	text := fmt.Sprint(a.GetUser().GetName(), " ", a.GetVerb(), " ", a.GetResource())
	add := func(prefix, value string) {
		if value != "" {
			text += prefix + value
		}
	}
	add(".", a.GetAPIGroup())
	add("/", a.GetSubresource())
	add(" named ", a.GetName())
	add(" in namespace ", a.GetNamespace())
	byField, _ := a.GetFieldSelector()
	for _, requirement := range byField {
		add(" with ", requirement.Field+string(requirement.Operator)+requirement.Value)
	}
	byLabel, _ := a.GetLabelSelector()
	add(" with labels ", byLabel.String())
	return text
}

// YesOrNo is the answer to "may they?".
func YesOrNo(allowed bool) string {
	if allowed {
		return "yes"
	}
	return "no"
}

// Explain decides a request, and names the binding, grant or relationship that does.
func (c *Chain) Explain(a authorizer.Attributes) (allowed bool, why string) {
	decision, reason, err := c.Authorize(context.Background(), a)
	if decision != authorizer.DecisionAllow {
		for _, holder := range c.listed(a) {
			if Includes(holder.Subject, a.GetUser()) {
				return true, holder.Through
			}
		}
	}
	switch node, _ := identifier.NodeIdentity(a.GetUser()); {
	case decision != authorizer.DecisionAllow && err != nil:
		return false, err.Error()
	case decision != authorizer.DecisionAllow:
		return false, cmp.Or(reason, "no binding or grant allows it")
	case reason != "":
		return true, reason
	case slices.Contains(a.GetUser().GetGroups(), user.SystemPrivilegedGroup):
		return true, "members of system:masters may do anything"
	default:
		return true, "Node authorizer: " + c.relationship(node, a)
	}
}

// relationship says why a node has access. Upstream's graph gives only yes or no.
func (c *Chain) relationship(node string, a authorizer.Attributes) string {
	byField, _ := a.GetFieldSelector()
	for _, requirement := range byField {
		if requirement.Field == "spec.nodeName" && requirement.Value == node {
			return "the field selector keeps to node " + node
		}
	}
	if a.GetName() == "" {
		return "every node may"
	}
	pods, _ := informer.Typed(c.informers).Core().V1().Pods().Lister().Pods(a.GetNamespace()).List(labels.Everything()) // a lister over the store has no errors
	for _, pod := range pods {
		if pod.Spec.NodeName == node && c.uses(pod, a) {
			if a.GetResource() == "pods" {
				return "the Pod is bound to node " + node
			}
			return fmt.Sprintf("Pod %s/%s on node %s uses it", pod.Namespace, pod.Name, node)
		}
	}
	if a.GetName() == node {
		return "it has the node's own name"
	}
	if slices.Contains([]string{"secrets", "configmaps", "volumeattachments", "resourceclaims", "resourceslices", "podcertificaterequests"}, a.GetResource()) {
		return "it belongs to node " + node + ", or to a volume or Pod there"
	}
	return "every node may; NodeRestriction limits a write to the node's own objects"
}

func (c *Chain) uses(pod *corev1.Pod, a authorizer.Attributes) bool {
	name := a.GetName()
	other := func(used string) bool { return used != name }
	claims := func(matches func(claim string) bool) bool {
		return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
			return volume.PersistentVolumeClaim != nil && matches(volume.PersistentVolumeClaim.ClaimName) || volume.Ephemeral != nil && matches(pod.Name+"-"+volume.Name)
		})
	}
	switch a.GetResource() {
	case "pods":
		return pod.Name == name
	case "secrets":
		return !podutil.VisitPodSecretNames(pod, other)
	case "configmaps":
		return !podutil.VisitPodConfigmapNames(pod, other)
	case "serviceaccounts":
		return pod.Spec.ServiceAccountName == name
	case "persistentvolumeclaims":
		return claims(func(claim string) bool { return claim == name })
	case "persistentvolumes":
		volume, err := informer.Typed(c.informers).Core().V1().PersistentVolumes().Lister().Get(name)
		return err == nil && volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.Namespace == pod.Namespace &&
			claims(func(claim string) bool { return claim == volume.Spec.ClaimRef.Name })
	}
	return false
}
