package diagnose

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

// Status returns the faults that a refusal names, placed in the object. There is at least one.
func Status(object server.Object, status *metav1.Status) []Fault {
	var faults []Fault
	if status.Details != nil {
		for _, cause := range status.Details.Causes[:min(len(status.Details.Causes), maxFaults)] {
			fault := Fault{Field: cause.Field, Message: cause.Message}
			if cause.Field == "<nil>" { // a rule at the root of a custom resource
				fault.Field = ""
			}
			fault.Path, fault.Absent = place(object, fault.Field, cause.Message)
			fault.Hint = hint(object, fault)
			if !slices.ContainsFunc(faults, func(other Fault) bool { return other.Field == fault.Field && other.Message == fault.Message }) {
				faults = append(faults, fault)
			}
		}
	}
	if len(faults) == 0 {
		path := Guess(object, status.Message)
		faults = append(faults, Fault{Field: path.String(), Path: path, Message: status.Message})
	}
	return faults
}

var outsideServiceRanges = regexp.MustCompile(`not configured (on this cluster|for dual-stack)|network does not match the current range|range of valid IPs`)

// hint explains a refusal that another client or cluster would not give.
func hint(object server.Object, fault Fault) string {
	switch {
	case refusesNullKey(object, fault):
		return "give it a value or remove it: server-side apply keeps a null that plain kubectl apply drops"
	case object.GetKind() == "Service" && outsideServiceRanges.MatchString(fault.Message):
		return "if your cluster has other service ranges, put its ServiceCIDR named kubernetes in --cluster-state"
	}
	return ""
}

// refusesNullKey reports whether a custom resource's schema refused a key that was left with no value.
func refusesNullKey(object server.Object, fault Fault) bool {
	value, present := fault.Path.Get(object.Object)
	return present && value == nil && !fault.Path[len(fault.Path)-1].IsIndex && strings.HasPrefix(fault.Message, `Invalid value: "null"`)
}

var badValue = regexp.MustCompile(`^(?:Invalid|Unsupported|Duplicate) value: ("(?:[^"\\]|\\.)*")`)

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
	return append(names,
		strings.Replace(field, "template.labels", "template.metadata.labels", 1),
		strings.Replace(field, "template.annotations", "template.metadata.annotations", 1),
		strings.Replace(field, "securityContext.host", "host", 1),
		strings.Replace(field, "spec.clusterIPs", "spec.clusterIP", 1),
	)
}

// clues maps words of a refusal that has no causes to the field that it is about.
var clues = []struct {
	words string
	keys  []string
	inPod bool
}{
	{words: "uid mismatch", keys: []string{"metadata", "uid"}},
	{words: "Precondition failed: UID", keys: []string{"metadata", "uid"}},
	{words: "managedFields must be nil", keys: []string{"metadata", "managedFields"}},
	{words: "resourceVersion", keys: []string{"metadata", "resourceVersion"}},
	{words: "the object has been modified", keys: []string{"metadata", "resourceVersion"}},
	{words: "generate name", keys: []string{"metadata", "generateName"}},
	{words: "resource name", keys: []string{"metadata", "name"}},
	{words: "invalid namespace", keys: []string{"metadata", "namespace"}},
	{words: "the namespace from the provided object", keys: []string{"metadata", "namespace"}},
	{words: `namespaces "`, keys: []string{"metadata", "namespace"}},
	{words: "service account", keys: []string{"serviceAccountName"}, inPod: true},
	{words: "PriorityClass", keys: []string{"priorityClassName"}, inPod: true},
	{words: "RuntimeClass", keys: []string{"runtimeClassName"}, inPod: true},
}

// Guess returns the field that a message with no causes is about; nil for the object as a whole.
func Guess(object server.Object, message string) objpath.Path {
	podSpec := objpath.Of(workload.PodSpecPath(object.GroupVersionKind().GroupKind())...)
	if _, violations, ok := strings.Cut(message, "PodSecurity "); ok && len(podSpec) > 0 {
		return violatingField(object, podSpec, violations)
	}
	for _, clue := range clues {
		path := objpath.Of(clue.keys...)
		if clue.inPod {
			path = slices.Concat(podSpec, path)
		}
		if _, present := path.Get(object.Object); present && strings.Contains(message, clue.words) {
			return path
		}
	}
	return nil
}

// violatingField finds a setting that Pod Security objects to. There is none if the Pod only lacks settings.
func violatingField(object server.Object, podSpec objpath.Path, violations string) objpath.Path {
	spec, _ := podSpec.Get(object.Object)
	var found objpath.Path
	objpath.Walk(spec, func(path objpath.Path, value any) bool {
		key := path[len(path)-1].Key
		named := value == true && strings.Contains(violations, key+"=true") && key != "runAsNonRoot" ||
			value == true && key == "allowPrivilegeEscalation" && strings.Contains(violations, key) ||
			value == int64(0) && strings.Contains(violations, key+"=0") ||
			(key == "hostPath" || key == "hostPort") && strings.Contains(violations, key) ||
			key == "add" && strings.Contains(violations, "capabilities.add")
		if named && key != "" && found == nil {
			found = slices.Concat(podSpec, path)
		}
		return found == nil
	})
	return found
}
