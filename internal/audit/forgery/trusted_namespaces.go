package forgery

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubeverdict/kubeverdict/internal/celreads"
	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// This file finds the guards that choose Namespaces by their labels.

const (
	gatekeeperConstraints = "constraints.gatekeeper.sh"
	kyvernoGroup          = "kyverno.io"
	kyvernoCELGroup       = "policies.kyverno.io"
	gatewayGroup          = "gateway.networking.k8s.io"
)

// selectingGroups holds the API groups whose objects choose Namespaces, and what rests on their choice.
var selectingGroups = map[string]Stake{
	admissionv1.GroupName: Security, networkingv1.GroupName: Security,
	gatekeeperConstraints: Scope, "templates.gatekeeper.sh": Scope, "mutations.gatekeeper.sh": Scope,
	kyvernoGroup: Scope, kyvernoCELGroup: Scope, gatewayGroup: Scope, "policy.networking.k8s.io": Scope,
}

func (t *trust) addNamespaceGuards() {
	for _, object := range t.cluster.Given {
		stake, selects := selectingGroups[object.GroupVersionKind().Group]
		if !selects {
			continue
		}
		guard := t.cluster.Canonical(server.TargetOf(object))
		objpath.Walk(object.Object, func(path objpath.Path, value any) bool {
			if !isNamespaceSelector(object, path) {
				return path[0].Key != "metadata" && path[0].Key != "status"
			}
			t.addSelector(value, stake, guard, path)
			return false
		})
		t.addLabelsInCEL(object, guard)
	}
}

func isNamespaceSelector(object server.Object, path objpath.Path) bool {
	switch parent := path[:len(path)-1]; path[len(parent)].Key {
	case "namespaceSelector":
		return true
	case "namespaces": // of an AdminNetworkPolicy
		return object.GroupVersionKind().Group == "policy.networking.k8s.io"
	case "selector": // of a Gateway's allowedRoutes
		return parent.Key("from").Text(object.Object) == "Selector"
	}
	return false
}

func (t *trust) addSelector(written any, stake Stake, guard server.Target, at objpath.Path) {
	var selector metav1.LabelSelector
	fields, _ := written.(map[string]any)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector) != nil {
		return
	}
	t.addAll(controller.NamespaceKind, selector.MatchLabels, stake, Truster{guard.String(), guard, at.Key("matchLabels"), true})
	for i, e := range selector.MatchExpressions {
		t.add(controller.NamespaceKind, e.Key, e.Values, stake, Truster{guard.String(), guard, at.Key("matchExpressions").Index(i), true})
	}
}

func (t *trust) addLabelsInCEL(object server.Object, guard server.Target) {
	uses, first := celreads.Deciding(object.Object)
	for _, use := range uses.Fields {
		if key := labelKeyOf(use.Path, celreads.NamespaceObject); key != "" {
			// An empty string is what orValue gives for a label that is absent.
			values := slices.DeleteFunc(slices.Clone(use.Compared), func(value string) bool { return value == "" })
			t.add(controller.NamespaceKind, key, values, Scope, Truster{guard.String(), guard, first, guard.Kind == policyKind})
		}
	}
}
