package forgery

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/authz"
)

// Fix is a set of policies and bindings, and what trying them showed.
type Fix struct {
	Objects []server.Object
	// Closed counts the forgeries that they refuse, and Passed the ordinary writes that they let through.
	Closed, Passed int
	// Open says what they do not close, and Caveats who could take them away.
	Open, Caveats []string
}

// Fix reserves the trusted labels for their owners. It fails if the server refuses the policies, or they refuse an ordinary write.
func (s *Search) Fix() (*Fix, error) {
	fix := &Fix{Objects: s.guards()}
	defer s.cluster.Checkpoint()()
	for _, object := range fix.Objects {
		body, _ := json.Marshal(object) // it came from JSON
		s.cluster.Drop(server.TargetOf(object))
		if response := s.cluster.Do(server.Request{Verb: server.Create, Target: server.TargetOf(object), Body: body}); !response.Allowed() {
			return nil, fmt.Errorf("the server refuses the fix: %s", response.Status.Message)
		}
	}
	for _, f := range s.Forgeries {
		if again := *f.proof; f.Label.Stake > Information && !s.replay(&again) {
			fix.Closed++
		}
	}
	// Search anew, since whoever was stopped on one route may have another.
	guarded := *s
	guarded.cluster.Given = slices.Concat(s.cluster.Given, fix.Objects)
	for _, f := range guarded.search() {
		if f.Label.Stake > Information {
			fix.Open = append(fix.Open, fmt.Sprintf("%s can still %s, by %s", strings.Join(f.By, ", "), f.Deed, f.Route))
		}
	}
	if names := s.policyEditors(); len(names) > 0 && len(fix.Objects) > 0 {
		fix.Caveats = append(fix.Caveats, strings.Join(names, ", ")+" can change or delete these policies, which no policy can prevent")
	}
	var err error
	fix.Passed, err = s.tryOrdinaryWrites()
	return fix, err
}

func (s *Search) policyEditors() []string {
	names := sets.New[string]()
	for _, kind := range []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"} {
		for _, r := range s.routesFor(v1.SchemeGroupVersion.WithKind(kind), route{}, server.Patch, server.Update, server.Delete) {
			for _, binding := range s.bindings {
				if named, ok := r.openTo(binding); !ok || named != nil {
					continue
				}
				for _, subject := range binding.Subjects {
					if !s.isTrusted(subject, &Label{}) {
						names.Insert(authz.NameOf(subject))
					}
				}
			}
		}
	}
	return sets.List(names)
}

// tryOrdinaryWrites returns how many it tried. Each writer is given every right, so that only admission can object.
func (s *Search) tryOrdinaryWrites() (int, error) {
	const node, namespace, stranger = "ordinary-node", "ordinary-namespace", "ordinary-user"
	targets := map[schema.GroupVersionKind]server.Target{
		controller.NodeKind: {Kind: controller.NodeKind, Name: node}, controller.NamespaceKind: {Kind: controller.NamespaceKind, Name: namespace},
	}
	if err := s.cluster.Load(newObject(targets[controller.NodeKind]), newObject(targets[controller.NamespaceKind]), asObject(rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: stranger},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: user.AllAuthenticated}},
	})); err != nil {
		return 0, err
	}
	relabel := func(who server.Identity, kind schema.GroupVersionKind, key, value string) server.Request {
		body, _ := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{key: value}}}) // only strings
		return server.Request{User: who, Verb: server.Patch, Target: targets[kind], Body: body}
	}
	var requests []server.Request
	for _, label := range s.reserved() {
		for _, name := range slices.Concat(s.ownersOf(label.Owner), s.settings.Trust) {
			requests = append(requests, relabel(server.Identity{Name: name}, label.Kind, label.Key, *goals(label, nil)[0].value))
		}
		requests = append(requests, relabel(server.Identity{}, label.Kind, label.Key, *goals(label, nil)[0].value))
	}
	// The rest now meet objects that have every reserved label.
	kubelet := server.Identity{Name: kubeletPrefix + node, Groups: []string{user.NodesGroup}}
	requests = append(requests,
		relabel(kubelet, controller.NodeKind, corev1.LabelOSStable, "linux"),
		server.Request{User: kubelet, Verb: server.Patch, Target: targets[controller.NodeKind], Subresource: "status", Body: []byte(`{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`)},
		server.Request{
			User: server.Identity{Name: kubeletPrefix + "joining", Groups: kubelet.Groups}, Verb: server.Create, Target: server.Target{Kind: controller.NodeKind},
			Body: []byte(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "joining", "labels": {"kubernetes.io/hostname": "joining"}}}`),
		},
		relabel(server.Identity{Name: stranger}, controller.NodeKind, "ordinary-label", "true"),
		relabel(server.Identity{Name: stranger}, controller.NamespaceKind, "ordinary-label", "true"),
	)
	for _, request := range requests {
		for _, denial := range s.cluster.Do(request).Trace.PolicyDenials {
			if strings.HasPrefix(denial.Policy, guardPrefix) {
				return 0, fmt.Errorf("the fix would refuse an ordinary write by %s: %s", request.User.Info().GetName(), denial)
			}
		}
	}
	return len(requests), nil
}
