package check

import (
	"reflect"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/apply"
	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/finding"
)

// findUnservedResources reports each policy that asks the authorizer about a resource which does not exist, once for an object.
func findUnservedResources(x apply.Exchange) {
	for _, message := range x.Cluster.UnservedAuthorizerChecks(x.Response) {
		f := diagnose.UnservedResource.At(x.Object.Manifest.Locate(nil), message)
		if !slices.ContainsFunc(x.Object.Findings, func(other finding.Finding) bool { return reflect.DeepEqual(f, other) }) {
			x.Object.Findings = append(x.Object.Findings, f)
		}
	}
}
