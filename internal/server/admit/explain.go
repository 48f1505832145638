package admit

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// versionedFields returns an object that admission holds, in the version of the request.
func versionedFields(object runtime.Object, a admission.Attributes, o admission.ObjectInterfaces) map[string]any {
	if object == nil {
		return nil
	}
	converted, err := admission.ConvertToGVK(object, a.GetKind(), o)
	if err != nil {
		return nil
	}
	return trace.Fields(converted)
}

// explainDecoding compares what was sent with what the first plugin sees.
func explainDecoding(t *trace.Trace, a admission.Attributes, o admission.ObjectInterfaces) {
	sent := t.Sent
	t.Sent = nil // once
	decoded, old := versionedFields(a.GetObject(), a, o), versionedFields(a.GetOldObject(), a, o)
	var pruned, defaulted []objpath.Change
	for _, change := range objpath.Diff(sent, decoded) {
		kept, _ := change.Path.Get(old)
		switch top := change.Path[0].Key; {
		case top == "apiVersion" || top == "kind" || top == "status" || t.Secret:
		case change.After == nil && !isEmpty(change.Before) && !slices.Contains(change.Path, objpath.Step{Key: "metadata"}):
			pruned = append(pruned, change)
		case change.Before == nil && !isEmpty(change.After) && top != "metadata" && kept == nil:
			defaulted = append(defaulted, change)
		}
	}
	if len(pruned) > 0 {
		t.Add(trace.Step{Stage: "decoding", Message: "pruned, since the schema does not have them", Details: t.Describe(pruned)})
	}
	switch _, custom := a.GetObject().(runtime.Unstructured); {
	case len(defaulted) == 0:
	case custom: // its defaults are the user's own, and worth their values
		t.Add(trace.Step{Stage: "decoding", Message: "defaulted", Details: t.Describe(defaulted)})
	default:
		t.Add(trace.Step{Stage: "decoding", Message: "defaulted " + firstPaths(defaulted)})
	}
}

func firstPaths(changes []objpath.Change) string {
	const most = 4
	var paths []string
	for _, change := range changes[:min(len(changes), most)] {
		paths = append(paths, change.Path.String())
	}
	if len(changes) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(paths, ", "), len(changes)-most)
	}
	return strings.Join(paths, ", ")
}

// isEmpty finds the values that encoding drops or adds without any change of meaning.
func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			if !isEmpty(child) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	}
	return value == nil || reflect.ValueOf(value).IsZero()
}

// explainMutation runs a plugin, and records what it changed.
func explainMutation(ctx context.Context, name string, plugin admission.MutationInterface, a admission.Attributes, o admission.ObjectInterfaces) error {
	t := trace.From(ctx)
	if t.Sent != nil && a.GetObject() != nil {
		explainDecoding(t, a, o)
	}
	before, steps := versionedFields(a.GetObject(), a, o), len(t.Steps)
	err := plugin.Admit(ctx, a, o)
	// A plugin that has added steps has told of its own changes.
	if changes := objpath.Diff(before, versionedFields(a.GetObject(), a, o)); len(changes) > 0 && len(t.Steps) == steps {
		t.Add(trace.Step{Stage: "mutation", By: name, Message: "changed the object", Details: t.Describe(changes)})
	}
	return err
}
