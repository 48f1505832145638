package check

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	kubectlutil "k8s.io/kubectl/pkg/util"

	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// send makes the requests that kubectl would make for an object.
func (a *applier) send(e *entry, object server.Object, dryRun bool) *server.Response {
	object = inNamespace(object, e.target.Namespace)
	request := server.Request{User: a.User, Target: e.target, FieldManager: a.FieldManager, FieldValidation: a.FieldValidation, DryRun: dryRun, Trace: a.Trace}
	if request.FieldValidation == metav1.FieldValidationIgnore {
		request.FieldValidation = metav1.FieldValidationWarn // the same outcome, and it says what was dropped
	}
	switch {
	case e.target.Name == "" && object.GetGenerateName() != "":
		request.Verb = server.Create
	case a.ClientSide:
		request.FieldManager = cmp.Or(a.FieldManager, "kubectl-client-side-apply")
		return a.applyClientSide(request, object.DeepCopy())
	default:
		request.Verb, request.Subresource, request.Force = server.Apply, a.Subresource, a.ForceConflicts || e.force
		if e.untracked && dryRun == e.dryRun {
			if response := a.cluster.ApplyNew(request, object); response != nil {
				return response
			}
		}
	}
	request.Body, _ = json.Marshal(object.Object) // it came from JSON
	return a.cluster.Do(request)
}

// inNamespace returns the object with its namespace set or cleared. One that is no string stays, to be refused.
func inNamespace(object server.Object, namespace string) server.Object {
	metadata, ok := object.Object["metadata"].(map[string]any)
	if _, isText := metadata["namespace"].(string); !ok || !isText && metadata["namespace"] != nil || object.GetNamespace() == namespace {
		return object
	}
	placed := &unstructured.Unstructured{Object: maps.Clone(object.Object)}
	placed.Object["metadata"] = maps.Clone(metadata)
	placed.SetNamespace(namespace)
	return placed
}

// applyClientSide creates the object or patches it, keeping what was applied in an annotation.
func (a *applier) applyClientSide(request server.Request, object server.Object) *server.Response {
	unsent := func(err error) *server.Response {
		return server.Refusal(http.StatusBadRequest, metav1.StatusReasonBadRequest, err.Error())
	}
	if faults := diagnose.Metadata(object); len(faults) > 0 {
		return unsent(errors.New(faults[0].Message))
	}
	modified, err := kubectlutil.GetModifiedConfiguration(object, true, unstructured.UnstructuredJSONScheme)
	if err != nil {
		return unsent(err)
	}
	live := a.cluster.Do(server.Request{User: request.User, Verb: server.Get, Target: request.Target, Trace: request.Trace})
	switch {
	case live.Code == http.StatusNotFound:
		if err := object.UnmarshalJSON(modified); err != nil {
			return unsent(err)
		}
		dropNulls(object.Object)
		request.Verb = server.Create
		request.Body, _ = json.Marshal(object.Object) // it came from JSON
	case !live.Allowed():
		return live
	default:
		request.Verb = server.Patch
		if request.Body, request.PatchType, err = threeWayPatch(request.Target, modified, live.Body); err != nil {
			return unsent(err)
		}
		if bytes.Equal(request.Body, []byte("{}")) {
			return live // unchanged, so nothing is sent
		}
	}
	return a.cluster.Do(request)
}

func threeWayPatch(target server.Target, modified, live []byte) ([]byte, types.PatchType, error) {
	var stored metav1.PartialObjectMetadata
	if err := json.Unmarshal(live, &stored); err != nil {
		return nil, "", err
	}
	original := []byte(stored.Annotations[corev1.LastAppliedConfigAnnotation])
	example, _ := server.Convert(target.Kind, map[string]any{}) // nil for a custom kind
	if example == nil {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, modified, live)
		return patch, types.MergePatchType, err
	}
	rules, err := strategicpatch.NewPatchMetaFromStruct(example)
	if err != nil {
		return nil, "", err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(original, modified, live, rules, true)
	return patch, types.StrategicMergePatchType, err
}

func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, child any) bool { return child == nil })
		for _, child := range value {
			dropNulls(child)
		}
	case []any:
		for _, child := range value {
			dropNulls(child)
		}
	}
}

// clientMinds reports whether a fault of server-side apply's decoding is one for our client too.
func (a *applier) clientMinds(fault diagnose.Fault) bool {
	if !a.ClientSide {
		return true
	}
	if fault.Message == diagnose.UnknownField {
		return !a.isLenient()
	}
	return !strings.Contains(fault.Message, "duplicate entries") && !strings.Contains(fault.Message, "associative list")
}

func (a *applier) isLenient() bool {
	return a.FieldValidation == metav1.FieldValidationWarn || a.FieldValidation == metav1.FieldValidationIgnore
}
