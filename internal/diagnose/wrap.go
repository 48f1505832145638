package diagnose

import (
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Wrapped returns the integers that server-side apply would store as other numbers, because their fields have 32 bits.
func Wrapped(object server.Object) []finding.Finding {
	if !holdsLargeInteger(object.Object) {
		return nil
	}
	converted, err := server.Convert(object.GroupVersionKind(), object.Object)
	if converted == nil || err != nil {
		return nil
	}
	stored, err := runtime.DefaultUnstructuredConverter.ToUnstructured(converted)
	if err != nil {
		return nil
	}
	var faults []finding.Finding
	objpath.Walk(object.Object, func(path objpath.Path, value any) bool {
		if written, ok := value.(int64); ok && isLarge(written) {
			// A zero is left out of the stored object.
			if kept, present := path.Get(stored); kept == int64(int32(written)) || !present && int32(written) == 0 {
				faults = append(faults, finding.Finding{Field: path.String(), Path: path, Message: fmt.Sprintf("%d does not fit 32 bits, and is stored as %d", written, int32(written))})
			}
		}
		return true
	})
	return faults
}

func isLarge(number int64) bool {
	return number > math.MaxInt32 || number < math.MinInt32
}

func holdsLargeInteger(value any) bool {
	switch value := value.(type) {
	case int64:
		return isLarge(value)
	case []any:
		return slices.ContainsFunc(value, holdsLargeInteger)
	case map[string]any:
		for _, child := range value {
			if holdsLargeInteger(child) {
				return true
			}
		}
	}
	return false
}
