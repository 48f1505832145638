package cluster

import (
	"cmp"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// Policies finds where admission policies are written.
type Policies map[finding.Subject]*input.Item

// FindPolicies indexes the policies among items. Of two with one name, the later wins, as in the cluster.
func FindPolicies(items ...*input.Item) Policies {
	policies := Policies{}
	for _, item := range items {
		if item == nil || item.Object == nil {
			continue
		}
		// Any custom object may be an engine's policy.
		if kind := item.Object.GroupVersionKind(); kind.Group == admissionv1.GroupName || !server.IsBuiltinGroup(kind.Group) {
			policies[item.Subject()] = item
			policies[finding.Subject{Kind: kind.Kind, Name: item.Object.GetName()}] = item // Its namespace may be left to the client.
		}
	}
	return policies
}

// Locate returns the position of a policy's field; the zero Place for a policy that was not read from a file.
func (p Policies) Locate(policy *trace.Policy, field objpath.Path) finding.Place {
	named := finding.Subject{Kind: policy.Kind, Namespace: policy.Namespace, Name: policy.Name}
	if item := cmp.Or(p[named], p[finding.Subject{Kind: policy.Kind, Name: policy.Name}]); item != nil {
		return item.Locate(field)
	}
	return finding.Place{}
}

// Place fills in the file and line of each step that is about a policy.
func (p Policies) Place(steps []trace.Step) {
	for i, step := range steps {
		if step.Policy != nil {
			position := p.Locate(step.Policy, step.Field)
			steps[i].File, steps[i].Line = position.File, position.Line
		}
	}
}

// PoliciesReadSecrets reports whether there is a Secret among items, and a policy that may read one while it judges another object.
func PoliciesReadSecrets(items []*input.Item, engines server.Engines) bool {
	if !slices.ContainsFunc(items, (*input.Item).IsSecret) {
		return false
	}
	return slices.ContainsFunc(items, func(item *input.Item) bool {
		if item.Object == nil {
			return false
		}
		kind, _, _ := unstructured.NestedString(item.Object.Object, "spec", "paramKind", "kind")
		return kind == "Secret" || engines.Reads(item.Object).Covers(schema.GroupKind{Kind: "Secret"})
	})
}
