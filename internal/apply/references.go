package apply

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// reference is an object that another needs to exist.
type reference struct {
	server.Target
	// fields are those of a stand-in that agrees with the referrer.
	fields map[string]any
}

func (r reference) standIn() server.Object {
	object := &unstructured.Unstructured{Object: r.fields}
	object.SetGroupVersionKind(r.Kind)
	object.SetNamespace(r.Namespace)
	object.SetName(r.Name)
	return object
}

// referencesOf leaves out names that no cluster could hold, so that the server refuses them.
func referencesOf(o *outcome.Object) []reference {
	if o.Result.Verdict != "" {
		return nil
	}
	object, namespace := o.Manifest.Object, o.Target.Namespace
	var refs []reference
	if namespace != "" {
		if len(content.IsDNS1123Label(namespace)) > 0 && !sight.HasPlaceholder(namespace) {
			return nil
		}
		refs = append(refs, reference{server.NamespaceTarget(namespace), map[string]any{}})
	}
	if role, ok := roleOf(o); ok {
		refs = append(refs, reference{Target: role}) // no stand-in: what it grants is not known
	}
	keys := workload.PodSpecPath(o.Target.Kind.GroupKind())
	if keys == nil {
		return refs
	}

	fields := objpath.Of(keys...).Map(object.Object)
	spec := &unstructured.Unstructured{Object: fields}
	inPod := []reference{
		{
			server.Target{Kind: corev1.SchemeGroupVersion.WithKind("ServiceAccount"), Namespace: namespace, Name: cmp.Or(text(spec, "serviceAccountName"), text(spec, "serviceAccount"))},
			map[string]any{},
		},
		{
			server.Target{Kind: schedulingv1.SchemeGroupVersion.WithKind("PriorityClass"), Name: text(spec, "priorityClassName")},
			map[string]any{"value": fields["priority"], "preemptionPolicy": fields["preemptionPolicy"]},
		},
		{
			server.Target{Kind: nodev1.SchemeGroupVersion.WithKind("RuntimeClass"), Name: text(spec, "runtimeClassName")},
			map[string]any{"handler": "assumed", "overhead": overhead(fields["overhead"])},
		},
	}
	return append(refs, slices.DeleteFunc(inPod, func(ref reference) bool {
		return ref.Name == "" || len(content.IsDNS1123Subdomain(ref.Name)) > 0 ||
			ref.Kind.Kind == "ServiceAccount" && ref.Name == "default" || // every namespace has it
			ref.Kind.Kind == "PriorityClass" && strings.HasPrefix(ref.Name, "system-") // reserved
	})...)
}

func overhead(ofPod any) any {
	if ofPod == nil {
		return nil
	}
	return map[string]any{"podFixed": ofPod}
}

// roleOf returns the role that a binding refers to.
func roleOf(o *outcome.Object) (server.Target, bool) {
	if phaseOfKind[o.Target.Kind.GroupKind()] != phaseRoleBindings {
		return server.Target{}, false
	}
	kind, name := text(o.Manifest.Object, "roleRef", "kind"), text(o.Manifest.Object, "roleRef", "name")
	role := server.Target{Kind: rbacv1.SchemeGroupVersion.WithKind(kind), Name: name}
	if kind == "Role" {
		role.Namespace = o.Target.Namespace
	}
	return role, name != "" && (kind == "ClusterRole" || role.Namespace != "")
}

func isRole(kind schema.GroupKind) bool {
	return kind.Group == rbacGroup && phaseOfKind[kind] == phaseAccountsAndRoles
}

// canBeReferredTo reports whether a reference may have the kind.
func canBeReferredTo(kind schema.GroupKind) bool {
	return isRole(kind) || slices.Contains([]string{"Namespace", "ServiceAccount", "PriorityClass", "RuntimeClass"}, kind.Kind) && server.IsBuiltinGroup(kind.Group)
}
