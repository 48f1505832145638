package cluster

import (
	"encoding/json"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	nodev1 "k8s.io/api/node/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
	"github.com/kubeverdict/kubeverdict/internal/plain"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/policy"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/stable"
)

// InvalidState is the rule for state that is loaded as it is, though a real server would have refused it.
var InvalidState = &finding.Rule{
	Name:     "invalid-state",
	Severity: finding.Warning,
	Summary:  "A policy, role or other guard in the state is one that the server would refuse.",
	Help: "State is loaded as it is, so the object counts here. No real cluster has it, and what it allows or denies here may not happen there. " +
		"Objects that were exported from a cluster are taken on trust.",
	Example: `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
rules: [{apiGroups: [""], resources: [pods]}]
`,
	Remedy: "Correct the field that the message names.",
}

// decidesVerdicts reports whether an object changes what the server does with others, and is not from a snapshot.
// Any other object may be given in part, as a test's fixtures often are.
func (c *Cluster) decidesVerdicts(object server.Object) bool {
	kind := object.GroupVersionKind().GroupKind()
	if c.IsComplete(kind) {
		return false
	}
	switch kind.Group {
	case admissionv1.GroupName, rbacv1.GroupName, schedulingv1.GroupName, nodev1.GroupName:
		return true
	}
	return kind.Group == "" && slices.Contains([]string{"LimitRange", "Namespace", "ResourceQuota"}, kind.Kind)
}

// InvalidDefinitions is the same rule for the state's CRDs of some kinds. Load leaves CRDs out, since they are slow to validate.
func (c *Cluster) InvalidDefinitions(kinds []schema.GroupVersionKind) []finding.Finding {
	return c.findInvalid(func(object server.Object) bool {
		return object.GroupVersionKind().GroupKind() == DefinitionKind &&
			slices.ContainsFunc(kinds, func(used schema.GroupVersionKind) bool { return used.GroupKind() == input.DefinedKind(object) })
	})
}

func (c *Cluster) findInvalid(matters func(server.Object) bool) (findings []finding.Finding) {
	guards := slices.DeleteFunc(slices.Clone(c.Items), func(item *input.Item) bool {
		return !matters(item.Object) || item.Object.GetUID() != "" || len(item.Holes.Of(sight.Value)) > 0
	})
	refusals := make([]*metav1.Status, len(guards))
	parallel.Each(len(guards), func(i int) { refusals[i] = c.validate(guards[i].Object) })
	for i, item := range guards {
		if refusals[i] == nil {
			continue
		}
		target := c.Canonical(server.TargetOf(item.Object))
		fault := diagnose.Status(item.Object, stable.Sorted(refusals[i]))[0]
		f := InvalidState.At(item.Locate(fault.Path), target.String()+" counts here, but the server would refuse it: "+plain.Message(fault.Statement()))
		f.Subject = target.Subject()
		f.Path, f.Reason = fault.Path, fault.Message
		findings = append(findings, f)
	}
	return findings
}

// validate returns the server's refusal to decode or validate an object, or nil. What admission says of it does not count.
func (c *Cluster) validate(object server.Object) *metav1.Status {
	target, object := c.asNew(object)
	if c.SurelyValid(target, object) {
		return nil
	}
	return c.refusalOf(target, object)
}

// asNew returns a copy of a stored object that can be sent in a create.
func (c *Cluster) asNew(object server.Object) (server.Target, server.Object) {
	object = object.DeepCopy()
	if name, static := policy.CutStatic(object.GetName()); static && object.GroupVersionKind().Group == admissionv1.GroupName {
		object.SetName(name) // The API refuses the suffix that the server's own files must have.
	}
	target := c.Canonical(server.TargetOf(object))
	if target.Namespace != "" {
		target.Namespace = metav1.NamespaceDefault // Its own need not be in the state.
	}
	object.SetNamespace(target.Namespace)
	object.SetResourceVersion("")
	return target, object
}

func (c *Cluster) refusalOf(target server.Target, object server.Object) *metav1.Status {
	body, _ := json.Marshal(object.Object) // It came from JSON.
	response := c.Do(server.Request{Verb: server.Create, Target: target, Body: body, DryRun: true})
	if stage := response.Stage(); stage == server.StageDecoding || stage == server.StageValidation {
		return response.Status
	}
	return nil
}
