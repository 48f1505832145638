package apply

import (
	"cmp"
	"encoding/json"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// sender makes the requests of one client.
type sender struct {
	cluster     *server.Server
	client      deployment.Client
	user        server.Identity
	subresource string
	trace       trace.Level
}

// senderFor fills in from the command line what a deployment leaves open.
func (s *Session) senderFor(client deployment.Client) sender {
	kubectl := s.options.Kubectl
	out := sender{cluster: s.cluster.Server, user: s.options.User, trace: s.options.Trace}
	client.Namespace = cmp.Or(client.Namespace, kubectl.Namespace)
	if client.Method == 0 {
		client.Method = cmp.Or(kubectl.Method, deployment.ServerSide)
		client.FieldManager = cmp.Or(kubectl.FieldManager, client.FieldManager)
		client.FieldValidation = cmp.Or(kubectl.FieldValidation, client.FieldValidation)
		client.ForceConflicts = client.ForceConflicts || kubectl.ForceConflicts
		out.subresource = s.options.Subresource
	}
	if name := cmp.Or(client.User, client.Administrator); name != "" {
		out.user = server.Identity{Name: name}
	}
	out.client = client
	return out
}

// clientFor returns the client with the method that it uses for one object.
func (s sender) clientFor(o *outcome.Object) deployment.Client {
	client := s.client
	client.Method = cmp.Or(o.Manifest.Method, client.Method)
	return client
}

// send makes the client's requests for an entry. The object is the entry's own, or a mended copy.
// For ThreeWay, lastSent is the entry's manifest in the base, or nil.
func (s sender) send(e *entry, object, lastSent server.Object, dryRun bool) *server.Response {
	object = inNamespace(object, e.Target.Namespace)
	request := server.Request{
		User: s.user, Target: e.Target, DryRun: dryRun, Trace: s.trace,
		FieldManager: s.client.FieldManager, FieldValidation: s.client.FieldValidation,
	}
	if adapt := e.Manifest.Adapt; adapt != nil {
		var choice deployment.IfPresent
		object, choice = adapt(deployment.Versions{
			Manifest: object, Stored: func() server.Object { return s.stored(e) }, LastSent: func() server.Object { return lastSent },
		})
		if choice == deployment.Leave {
			return s.cluster.Do(server.Request{User: s.user, Verb: server.Get, Target: e.Target, Trace: s.trace})
		}
		e.Manifest.IfPresent = cmp.Or(choice, e.Manifest.IfPresent)
	}
	if request.FieldValidation == metav1.FieldValidationIgnore {
		request.FieldValidation = metav1.FieldValidationWarn // The outcome is the same, and it says what was dropped.
	}
	if e.Target.Name == "" && object.GetGenerateName() != "" {
		return s.do(request, server.Create, object)
	}
	switch s.clientFor(e.Object).Method {
	case deployment.ClientSide:
		request.FieldManager = cmp.Or(request.FieldManager, "kubectl-client-side-apply")
		return s.applyClientSide(request, object.DeepCopy())
	case deployment.ThreeWay:
		return s.applyThreeWay(request, object.DeepCopy(), lastSent)
	case deployment.Replace:
		return s.replace(request, object.DeepCopy())
	}

	request.Subresource, request.Force = s.subresource, s.client.ForceConflicts || e.force
	if e.untracked && dryRun == e.DryRun {
		request.Verb = server.Apply
		if response := s.cluster.ApplyNew(request, object); response != nil {
			return response
		}
	}
	response := s.do(request, server.Apply, object)
	if s.client.AdoptsOwnFields && diagnose.ConflictsOnlyWith(response.Status, request.FieldManager) {
		request.Force = true
		return s.do(request, server.Apply, object)
	}
	if s.client.AdoptsAppliedFields && response.Allowed() && !dryRun && s.adoptApplied(request, response.Body) {
		if again := s.do(request, server.Apply, object); again.Allowed() { // It drops what is no longer written. kubectl only warns if that fails.
			return again
		}
	}
	return response
}

func (s sender) stored(e *entry) server.Object {
	return s.cluster.Object(e.groupKind(), e.Target.Namespace, e.Target.Name)
}

func (s sender) do(request server.Request, verb server.Verb, object server.Object) *server.Response {
	request.Verb = verb
	request.Body, _ = json.Marshal(object.Object) // It came from JSON.
	return s.cluster.Do(request)
}

// inNamespace returns the object with its namespace set or cleared. One that is no string stays, to be refused.
func inNamespace(object server.Object, namespace string) server.Object {
	metadata, ok := object.Object["metadata"].(map[string]any)
	_, isText := metadata["namespace"].(string)
	if !ok || !isText && metadata["namespace"] != nil || object.GetNamespace() == namespace {
		return object
	}
	placed := &unstructured.Unstructured{Object: maps.Clone(object.Object)}
	placed.Object["metadata"] = maps.Clone(metadata)
	placed.SetNamespace(namespace)
	return placed
}

// minds reports whether a fault of server-side apply's decoding is one for a client too.
func minds(client deployment.Client, fault finding.Finding) bool {
	switch {
	case client.Method == deployment.ServerSide:
		return true
	case fault.Flaw == finding.UnknownField:
		return cmp.Or(client.FieldValidation, metav1.FieldValidationStrict) == metav1.FieldValidationStrict
	}
	return fault.Flaw != finding.ListKey
}

func (s sender) isAdministrator() bool {
	return s.client.Administrator != "" || s.user.IsPrivileged()
}
