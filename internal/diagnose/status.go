package diagnose

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/plain"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/stable"
)

// Response returns the faults of a refusal. To the one failed validation that the server names, it adds those of every other policy.
func Response(object server.Object, response *server.Response) []finding.Finding {
	var faults []finding.Finding
	denials := response.Trace.PolicyDenials
	if len(denials) == 0 || denials[0].Engine == "" { // An engine's message only joins those of its denials.
		faults = Status(object, stable.Sorted(response.Status))
	}
	for _, denial := range denials {
		message := denial.String()
		i := slices.IndexFunc(faults, func(fault finding.Finding) bool { return fault.Message == message })
		if i < 0 {
			i, faults = len(faults), append(faults, finding.Finding{Message: message})
		}
		if len(denial.Field) > 0 {
			faults[i].Field, faults[i].Path = denial.Field.String(), denial.Field
		}
	}
	faults[0].Hint = cmp.Or(faults[0].Hint, response.Trace.Hint)
	return faults
}

// Status returns the faults that a refusal names, placed in the object. There is at least one.
func Status(object server.Object, status *metav1.Status) []finding.Finding {
	var faults []finding.Finding
	if status.Details != nil {
		causes := slices.DeleteFunc(slices.Clone(status.Details.Causes), func(cause metav1.StatusCause) bool { return plain.OnlyFollows(cause.Message) })
		for _, cause := range causes[:min(len(causes), maxFaults)] {
			fault := finding.Finding{Field: cause.Field, Message: cause.Message, Flaw: flawOf(cause.Message)}
			if cause.Field == rootField {
				fault.Field = ""
			}
			path, absent := place(object, fault.Field, cause.Message)
			fault.Path = path
			if absent {
				fault.Flaw = finding.AbsentField
			}
			if refusesNullKey(object, fault) {
				fault.Hint = "give it a value or remove it: server-side apply keeps a null that plain kubectl apply drops"
			}
			if !slices.ContainsFunc(faults, func(other finding.Finding) bool { return other.Field == fault.Field && other.Message == fault.Message }) {
				faults = append(faults, fault)
			}
		}
	}
	if len(faults) == 0 {
		path := Guess(object, status.Message)
		faults = append(faults, finding.Finding{Field: path.String(), Path: path, Message: status.Message})
	}
	return faults
}

// refusesNullKey reports whether a custom resource's schema refused a key that was left with no value.
func refusesNullKey(object server.Object, fault finding.Finding) bool {
	value, present := fault.Path.Get(object.Object)
	return present && value == nil && !fault.Path[len(fault.Path)-1].IsIndex && refusesNull(fault.Message)
}

func place(object server.Object, field, message string) (path objpath.Path, absent bool) {
	path, complete := objpath.Resolve(field, object.Object)
	for _, name := range versionedNames(object, field) {
		if other, whole := objpath.Resolve(name, object.Object); !complete && len(other) > len(path) {
			path, complete = other, whole
		}
	}
	// For a bad label, the server names the map, and the key or value only in its message.
	match := badValue.FindStringSubmatch(message)
	if match == nil {
		return path, !complete
	}
	bad, _ := strconv.Unquote(match[1])
	value, _ := path.Get(object.Object)
	var within objpath.Path
	objpath.Walk(value, func(child objpath.Path, value any) bool {
		if within == nil && bad != "" && (child[len(child)-1].Key == bad || value == bad) {
			within = child
		}
		return within == nil && !complete && len(path) > 1
	})
	return slices.Concat(path, within), !complete && within == nil
}

// versionedNames returns what a manifest may call a field that validation names after the internal type.
func versionedNames(object server.Object, field string) []string {
	var names []string
	if object.GetKind() == "CustomResourceDefinition" {
		// The internal type holds once what all versions share.
		names = append(names, strings.NewReplacer(
			"spec.validation.", "spec.versions[0].schema.", "spec.subresources", "spec.versions[0].subresources",
			"spec.additionalPrinterColumns", "spec.versions[0].additionalPrinterColumns", "spec.selectableFields", "spec.versions[0].selectableFields",
			"spec.conversion.webhookClientConfig", "spec.conversion.webhook.clientConfig",
		).Replace(field))
	}
	if key, ok := strings.CutPrefix(field, "data["); ok && object.GetKind() == "Secret" {
		names = append(names, "stringData["+key)
	}
	return append(names,
		strings.Replace(field, "template.labels", "template.metadata.labels", 1),
		strings.Replace(field, "template.annotations", "template.metadata.annotations", 1),
		strings.Replace(field, "securityContext.host", "host", 1),
		strings.Replace(field, "spec.clusterIPs", "spec.clusterIP", 1),
	)
}
