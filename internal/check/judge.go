package check

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// address works out where an object goes, as kubectl does before it sends
// anything. It gives the verdict on an object that has nowhere to go.
func (a *applier) address(e *entry) {
	written := e.target.Namespace
	e.result.Namespace = written
	resource, served := a.cluster.Resolve(e.target.Kind)
	switch {
	case !served:
		a.unserved(e)
		return
	case !resource.Namespaced:
		e.target.Namespace = ""
	default:
		e.target.Namespace = cmp.Or(written, a.Namespace, metav1.NamespaceDefault)
	}
	e.result.Namespace = e.target.Namespace

	switch prefix := e.item.Object.GetGenerateName(); {
	case resource.Namespaced && a.Namespace != "" && e.target.Namespace != a.Namespace:
		e.refuseUnsent(fmt.Sprintf("the namespace from the provided object %q does not match the namespace %q", written, a.Namespace))
	case e.target.Name == "" && prefix != "":
		e.refuseUnsent(fmt.Sprintf("from %s: cannot use generate name with apply", prefix))
	}
}

func (e *entry) refuseUnsent(message string) {
	e.result.Verdict, e.result.Stage, e.result.Message = Denied, string(server.StageClient), message
	e.addCauses(diagnose.Status(e.item.Object, &metav1.Status{Message: message}))
}

func (a *applier) unserved(e *entry) {
	if e.target.Kind.Version == "" || e.target.Kind.Kind == "" {
		message := fmt.Sprintf("apiVersion %q is not of the form group/version", e.result.APIVersion)
		e.result.Verdict, e.result.Stage, e.result.Message = Denied, string(server.StageClient), message
		e.addCauses([]diagnose.Fault{{Field: "apiVersion", Path: objpath.Of("apiVersion"), Message: message}})
		return
	}
	why, ok := a.unservedKinds[e.target.Kind]
	if !ok {
		why = a.cluster.WhyUnserved(e.target.Kind)
		a.unservedKinds[e.target.Kind] = why
	}
	if !why.Certain {
		e.result.Verdict, e.result.Message = Unknown, why.Advice
		return
	}
	status := server.NotServed(e.target.Kind).Status
	e.deny(server.StageDiscovery, status)
	e.result.Message += ": " + why.Advice
	e.addCauses([]diagnose.Fault{{Field: why.Field, Path: objpath.Of(why.Field), Message: status.Message, Hint: why.Advice}})
}

// judge gives the verdict on an addressed object, and then on its Pods.
func (a *applier) judge(e *entry) {
	start := e.item.Locate(nil)
	e.result.File, e.result.Line = start.File, start.Line
	if e.result.Verdict == Unknown {
		e.refuseBadMetadata()
	}
	if e.result.Verdict != "" {
		return
	}
	if !a.ForceConflicts && a.cluster.OwnersUnknown(e.target) {
		e.force = true
		e.result.Assumptions = append(e.result.Assumptions, "no other manager owns the fields that change")
	}
	response := a.cluster.Do(a.request(e, e.item.Object))
	e.result.Warnings = append(e.result.Warnings, slices.Sorted(slices.Values(response.Warnings))...)
	e.noteWebhooks(response)

	if why := a.whyUnknown(e, response); why != "" {
		e.result.Verdict, e.result.Message = Unknown, why
		return
	}
	if !response.Allowed() {
		a.explainDenial(e, response)
		return
	}
	e.result.Verdict, e.result.Code = Allowed, response.Code
	a.judgePods(e, response)
}

// request is what kubectl sends for an object.
func (a *applier) request(e *entry, object server.Object) server.Request {
	fields := object.Object
	// A namespace that is no string stays, to be refused.
	if _, _, err := unstructured.NestedString(fields, "metadata", "namespace"); err == nil && object.GetNamespace() != e.target.Namespace {
		if metadata, ok := fields["metadata"].(map[string]any); ok {
			fields = maps.Clone(fields)
			fields["metadata"] = maps.Clone(metadata)
			(&unstructured.Unstructured{Object: fields}).SetNamespace(e.target.Namespace)
		}
	}
	body, _ := json.Marshal(fields) // it came from JSON
	return server.Request{
		User: a.User, Verb: server.Apply, Target: e.target, Subresource: a.Subresource, Body: body,
		FieldManager: a.FieldManager, Force: a.ForceConflicts || e.force, DryRun: e.dryRun,
	}
}

func (e *entry) noteWebhooks(response *server.Response) {
	for _, webhook := range response.Trace.Webhooks {
		if name := webhook.String(); !slices.Contains(e.result.NotEvaluated, name) {
			e.result.NotEvaluated = append(e.result.NotEvaluated, name)
		}
	}
}

// whyUnknown says what an answer rests on that we have not seen; "" if it stands.
func (a *applier) whyUnknown(e *entry, response *server.Response) string {
	if response.Unknown != "" {
		return response.Unknown
	}
	stage := response.Stage()
	for _, missing := range response.Trace.MissingParams {
		// A denial stands whatever another validation says, but a mutation might have mended the object.
		if response.Allowed() || missing.Mutating && (stage == server.StageValidation || stage == server.StageAdmission) {
			return fmt.Sprintf("policy %s needs its parameters, %s", missing.Policy, missing.Params)
		}
	}
	if response.Allowed() {
		return ""
	}
	if denials := response.Trace.PolicyDenials; len(denials) > 0 && a.assumed[namespaceTarget(e.target.Namespace)] &&
		!slices.ContainsFunc(denials, func(denial trace.PolicyDenial) bool { return !denial.ReadsNamespace }) {
		return fmt.Sprintf("policy %s reads Namespace %s, which is not in the input", denials[0].Policy, e.target.Namespace)
	}
	if role, ok := roleOf(e); ok && a.assumed[role] && response.Code == http.StatusNotFound && stage != server.StageAdmission {
		return fmt.Sprintf("whether this user may bind %s depends on its rules, and it is not in the input", reference{Target: role})
	}
	if _, missing, ok := strings.Cut(response.Status.Message, "RBAC: "); ok && stage == server.StageAuthorization && strings.Contains(missing, "not found") {
		return "this user is bound to a role that is not in the input: " + missing
	}
	return ""
}
