package diagnose

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Metadata returns the faults for which kubectl would not send an object at all.
func Metadata(object server.Object) []finding.Finding {
	return isolate(map[string]any{"metadata": object.Object["metadata"]}, func(fields map[string]any) error {
		data, err := json.Marshal(fields)
		if err != nil {
			return err
		}
		return json.Unmarshal(data, &metav1.PartialObjectMetadata{})
	})
}

// isolate finds the values that decode refuses. Such errors name no place, so
// it decodes each part of the object alone, and goes into the parts that fail.
func isolate(object map[string]any, decode func(map[string]any) error) []finding.Finding {
	var faults []finding.Finding
	objpath.Walk(object, func(path objpath.Path, value any) bool {
		if len(faults) >= maxFaults {
			return false
		}
		err := decode(alone(path, value))
		if err == nil {
			return false
		}
		if last := len(faults) - 1; last >= 0 && path.HasPrefix(faults[last].Path) {
			faults = faults[:last] // the parent failed for this child's sake
		}
		faults = append(faults, finding.Finding{Field: path.String(), Path: path, Message: err.Error()})
		return decode(alone(path, emptyLike(value))) == nil
	})
	return faults
}

// alone returns an object that holds nothing but one value, at its path.
func alone(path objpath.Path, value any) map[string]any {
	for _, step := range slices.Backward(path[1:]) {
		if step.IsIndex {
			value = []any{value}
		} else {
			value = map[string]any{step.Key: value}
		}
	}
	return map[string]any{path[0].Key: value}
}

// emptyLike tells a map or list that is wrong in itself from one that holds something wrong.
func emptyLike(value any) any {
	switch value.(type) {
	case map[string]any:
		return map[string]any{}
	case []any:
		return []any{}
	}
	return value
}
