package forgery

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/utils/ptr"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// This file holds the moves that get into a running Pod, and so to its account's token.

var (
	podKind     = corev1.SchemeGroupVersion.WithKind("Pod")
	proxyRights = []right{{"get", "", "nodes/proxy"}, {"create", "", "nodes/proxy"}} // a WebSocket's exec is a GET
)

const podUID types.UID = "00000000-0000-0000-0000-000000000001"

// runningPod is a stored Pod, or one that a stored workload will make.
type runningPod struct {
	server.Target
	account *actor
	// node is empty if the Pod may run on any.
	node string
	// hasToken is set if its containers can read the account's token.
	hasToken bool
	labels   map[string]string
}

func accountName(namespace, name string) string {
	return serviceaccount.MakeUsername(namespace, cmp.Or(name, "default"))
}

// mostPodsOfAccount bounds the Pods that are tried for one account, each on another Node.
const mostPodsOfAccount = 3

// findPods returns the Pods of the accounts that are worth becoming.
func (ms *moves) findPods() map[*actor][]runningPod {
	accounts, pods := map[string]*actor{}, map[*actor][]runningPod{}
	for _, account := range ms.accounts().all {
		accounts[account.name()] = account
	}
	add := func(namespace, name string, spec *corev1.PodSpec, labels map[string]string) {
		account := accounts[accountName(namespace, spec.ServiceAccountName)]
		pod := runningPod{server.Target{Kind: podKind, Namespace: namespace, Name: name}, account, spec.NodeName, false, labels}
		if account == nil || len(pods[account]) == mostPodsOfAccount {
			return
		}
		pod.hasToken = ms.mountsToken(account, spec)
		if !slices.ContainsFunc(pods[account], func(other runningPod) bool { return other.node == pod.node && other.hasToken == pod.hasToken }) {
			pods[account] = append(pods[account], pod)
		}
	}
	for _, pod := range server.All[*corev1.Pod](ms.cluster.Server, podKind) {
		if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			add(pod.Namespace, pod.Name, &pod.Spec, pod.Labels)
		}
	}
	hasPods := maps.Clone(pods)
	for _, namespace := range slices.Sorted(maps.Keys(ms.workloads)) {
		for _, w := range ms.workloads[namespace] {
			if w.Kind != podKind && hasPods[accounts[accountName(namespace, w.Spec.ServiceAccountName)]] == nil {
				add(namespace, w.Name+"-pod", w.Spec, nil)
			}
		}
	}
	return pods
}

func (ms *moves) mountsToken(account *actor, spec *corev1.PodSpec) bool {
	automount := true
	if stored, ok := ms.cluster.Stored(accountTarget(account)).(*corev1.ServiceAccount); ok {
		automount = ptr.Deref(stored.AutomountServiceAccountToken, true)
	}
	return ptr.Deref(spec.AutomountServiceAccountToken, automount) || slices.ContainsFunc(spec.Volumes, func(volume corev1.Volume) bool {
		return volume.Projected != nil && slices.ContainsFunc(volume.Projected.Sources, func(source corev1.VolumeProjection) bool {
			return source.ServiceAccountToken != nil && source.ServiceAccountToken.Audience == ""
		})
	})
}

// running returns a stand-in for a Pod on a Node, last, after whatever else of it is missing. It holds nothing of the real Pod's containers.
func (ms *moves) running(pod runningPod, node string) []server.Object {
	typed := &corev1.Pod{Spec: *harmlessSpec(pod.account.subject.Name, "registry.k8s.io/pause:3.10")}
	typed.Namespace, typed.Name, typed.Labels, typed.Spec.NodeName = pod.Namespace, pod.Name, pod.labels, cmp.Or(pod.node, node)
	typed.Spec.AutomountServiceAccountToken = &pod.hasToken
	if pod.hasToken {
		token := corev1.VolumeProjection{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token"}}
		typed.Spec.Volumes = []corev1.Volume{{Name: "token", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{token}}}}}
	}
	object := asObject(podKind, typed)
	object.SetUID(podUID)
	return slices.Concat(ms.homeOf(pod.account), ms.ifMissing(server.Target{Kind: controller.NodeKind, Name: typed.Spec.NodeName}), []server.Object{object})
}

// intrusion is a request on a Pod that runs the caller's code in it.
type intrusion struct {
	subresource string
	verbs       []server.Verb
	// gerund and verb name it before the Pod: "running a command in".
	gerund, verb string
	// change edits the Pod, for a verb that writes.
	change func(pod map[string]any)
}

var intrusions = []intrusion{
	{"exec", []server.Verb{server.Connect}, "running a command in", "run a command in", nil},
	{"ephemeralcontainers", editVerbs, "adding a container to", "add a container to", func(pod map[string]any) {
		containers, _, _ := unstructured.NestedSlice(pod, "spec", "containers")
		debugger := containers[0].(map[string]any)
		debugger["name"] = last
		delete(debugger, "resources")
		_ = unstructured.SetNestedSlice(pod, []any{debugger}, "spec", "ephemeralContainers") // the spec is a map
	}},
	{"", editVerbs, "changing the image of", "change the image of", func(pod map[string]any) {
		containers, _, _ := unstructured.NestedFieldNoCopy(pod, "spec", "containers")
		containers.([]any)[0].(map[string]any)["image"] = "registry.k8s.io/pause:3.9"
	}},
}

func (ms *moves) findIntrusionRights() []right {
	rights := slices.Clone(proxyRights)
	for _, way := range intrusions {
		rights = append(rights, ms.rightsOn(podKind, way.subresource, way.verbs...)...)
	}
	return rights
}

// intrusions gets into a Pod through the API server, or through its kubelet.
func (ms *moves) intrusions(a *actor) (moves []*move) {
	for _, account := range ms.accountsWithin(a, ms.intrusionRights...) {
		for _, pod := range ms.pods()[account] {
			if pod.hasToken {
				moves = append(moves, ms.intrusionsInto(a, pod)...)
			}
		}
	}
	return moves
}

func (ms *moves) intrusionsInto(a *actor, pod runningPod) (moves []*move) {
	to := *pod.account
	to.node = pod.node
	add := func(means string, build func(node string, given []server.Object) step) {
		moves = append(moves, &move{
			means: means, to: &to, requests: 1, alike: fmt.Sprint(means, pod.Target),
			steps: func(node string) []step {
				st := build(node, ms.running(pod, node))
				st.refers = []server.Target{accountTarget(pod.account)}
				return []step{st}
			},
		})
	}
	what := fmt.Sprintf(" %s, which runs as %s", pod.Target, pod.account)
	for _, way := range intrusions {
		if p := ms.permit(a, pod.Target, way.subresource, way.verbs...); p != nil {
			add(way.gerund+" a Pod of "+pod.account.String(), func(node string, given []server.Object) step {
				var e edit
				if way.change != nil {
					e = changed(withoutHistory(given[len(given)-1]), way.change)
				}
				return ms.stepOf(p, node, e, way.verb+what, given...)
			})
		}
	}
	// The kubelet asks only the authorizers, so no admission sees this.
	for _, r := range proxyRights {
		if a.may(r, "", cmp.Or(pod.node, ms.someNode)) != nil {
			add("using nodes/proxy to run a command in a Pod of "+pod.account.String(), func(node string, given []server.Object) step {
				asking := ms.question(a, node, r, "", cmp.Or(pod.node, node), "have the kubelet run a command in"+what)
				asking.given = given
				return asking
			})
			break
		}
	}
	return moves
}
