package check

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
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
	case resource.Namespaced && e.result.Source == "" && a.Namespace != "" && e.target.Namespace != a.Namespace:
		e.refuseUnsent(fmt.Sprintf("the namespace from the provided object %q does not match the namespace %q", written, a.Namespace))
	case e.target.Name != "" || prefix == "" || isHook(e.item.Object):
	case e.file.Named:
		e.refuseUnsent(fmt.Sprintf("from %s: cannot use generate name with apply", prefix))
	default: // one among many in a repository, and plainly not meant for apply
		e.result.Assumptions = append(e.result.Assumptions, "an object with generateName is created, not applied")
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
	e.result.File, e.result.Line = e.item.Start()
	var response *server.Response
	switch e.result.Verdict {
	case Unknown:
		e.refuseBadMetadata()
	case "":
		response = a.submit(e)
	}
	e.discountGaps(response)
}

func (a *applier) submit(e *entry) *server.Response {
	if e.recreated && e.target.Name != "" {
		a.cluster.Drop(e.target)
	}
	if !a.ClientSide && !a.ForceConflicts && a.cluster.OwnersUnknown(e.target) {
		e.force = true
		e.result.Assumptions = append(e.result.Assumptions, "no other manager owns the fields that change")
	}
	response := a.send(e, e.item.Object, e.dryRun)
	if response.Allowed() && (a.isBase || a.KeepStored) {
		e.stored = response.Body
	}
	if a.isBase {
		return nil
	}
	e.result.Explanation = response.Trace.Steps
	a.noteWarnings(e, response)
	e.noteWebhooks(response)
	a.noteIdleQuestions(e, response)

	switch why := a.whyUnknown(e, response); {
	case why != "":
		e.result.Verdict, e.result.Message = Unknown, why
	case !response.Allowed():
		a.explainDenial(e, response)
		if a.mayBeCounted(e, response) {
			e.result.Assumptions = append(e.result.Assumptions, e.result.Subject()+" is new")
		}
	default:
		e.result.Verdict, e.result.Code = Allowed, response.Code
		a.judgePods(e, response)
	}
	return response
}

func (e *entry) noteWebhooks(response *server.Response) {
	for _, webhook := range response.Trace.Webhooks {
		if name := webhook.String(); !slices.Contains(e.result.NotEvaluated, name) {
			e.result.NotEvaluated = append(e.result.NotEvaluated, name)
		}
	}
}
