package check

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

	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

// reference is an object that another needs to exist.
type reference struct {
	server.Target
	// fields are those of a stand-in that agrees with the referrer.
	fields map[string]any
}

// assume puts in the cluster what a phase's objects refer to and nobody has given us.
// Not in the input does not mean absent.
func (a *applier) assume(phase []*entry) {
	for _, e := range phase {
		if a.assumed[e.target] && !e.dryRun { // the base only referred to it
			delete(a.assumed, e.target)
			a.cluster.Drop(e.target)
		}
	}
	var standIns []server.Object
	refs := make([][]reference, len(phase))
	parallel.Each(len(phase), func(i int) {
		refs[i] = slices.DeleteFunc(references(phase[i]), func(ref reference) bool {
			return !a.assumed[ref.Target] && (a.cluster.Has(ref.Target) || a.cluster.HoldsAll(ref.Kind.GroupKind()))
		})
	})
	for i, e := range phase {
		for _, ref := range refs[i] {
			if !a.assumed[ref.Target] {
				a.assumed[ref.Target] = true
				if ref.fields != nil {
					standIns = append(standIns, ref.standIn())
				}
			}
			e.result.Assumptions = append(e.result.Assumptions, ref.String()+" exists")
		}
	}
	for _, standIn := range standIns {
		// It fails only for a field copied from a malformed Pod, which is then refused for that field.
		_ = a.cluster.Load(standIn)
	}
}

func (r reference) standIn() server.Object {
	object := &unstructured.Unstructured{Object: r.fields}
	object.SetGroupVersionKind(r.Kind)
	object.SetNamespace(r.Namespace)
	object.SetName(r.Name)
	return object
}

func namespaceTarget(name string) server.Target {
	return server.Target{Kind: corev1.SchemeGroupVersion.WithKind("Namespace"), Name: name}
}

// references leaves out names that no cluster could hold, so that the server refuses them.
func references(e *entry) []reference {
	if e.result.Verdict != "" {
		return nil
	}
	object, namespace := e.item.Object, e.target.Namespace
	var refs []reference
	if namespace != "" {
		if len(content.IsDNS1123Label(namespace)) > 0 && !strings.Contains(namespace, "${") {
			return nil
		}
		refs = append(refs, reference{namespaceTarget(namespace), map[string]any{}})
	}
	if role, ok := roleOf(e); ok {
		refs = append(refs, reference{Target: role}) // no stand-in: what it grants is not known
	}
	keys := workload.PodSpecPath(e.target.Kind.GroupKind())
	if keys == nil {
		return refs
	}

	value, _ := objpath.Of(keys...).Get(object.Object)
	fields, _ := value.(map[string]any)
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
func roleOf(e *entry) (server.Target, bool) {
	if phaseOfKind[e.target.Kind.GroupKind()] != phaseRoleBindings {
		return server.Target{}, false
	}
	kind, name := text(e.item.Object, "roleRef", "kind"), text(e.item.Object, "roleRef", "name")
	role := server.Target{Kind: rbacv1.SchemeGroupVersion.WithKind(kind), Name: name}
	if kind == "Role" {
		role.Namespace = e.target.Namespace
	}
	return role, name != "" && (kind == "ClusterRole" || role.Namespace != "")
}
