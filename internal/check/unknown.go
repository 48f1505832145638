package check

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// This file decides when an answer rests on something that we have not seen.

// whyUnknown names what is missing from the cluster; "" if the answer stands.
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
	if denials := response.Trace.PolicyDenials; a.assumed[namespaceTarget(e.target.Namespace)] && all(denials, readsNamespace) {
		return fmt.Sprintf("policy %s reads Namespace %s, which is not in the input", denials[0].Policy, e.target.Namespace)
	}
	if role, ok := roleOf(e); ok && a.assumed[role] && response.Code == http.StatusNotFound && stage != server.StageAdmission {
		return fmt.Sprintf("whether this user may bind %s depends on its rules, and it is not in the input", reference{Target: role})
	}
	if _, missing, ok := strings.Cut(response.Status.Message, "RBAC: "); ok && stage == server.StageAuthorization && strings.Contains(missing, "not found") &&
		(!a.cluster.HoldsAll(schema.GroupKind{Group: rbacGroup, Kind: "Role"}) || !a.cluster.HoldsAll(schema.GroupKind{Group: rbacGroup, Kind: "ClusterRole"})) {
		return "this user is bound to a role that is not in the input: " + missing
	}
	return ""
}

// mayBeCounted reports whether a quota refuses what its usage may hold already, in an object that we have not seen.
func (a *applier) mayBeCounted(e *entry, response *server.Response) bool {
	return response.Trace.DeniedBy == "ResourceQuota" && a.cluster.QuotaCountsUnseen(e.target.Namespace) && !a.cluster.HoldsAll(e.target.Kind.GroupKind())
}

// all reports whether there are items, and each one passes.
func all[T any](items []T, passes func(T) bool) bool {
	return len(items) > 0 && !slices.ContainsFunc(items, func(item T) bool { return !passes(item) })
}

var namespaceUse = regexp.MustCompile(`\bnamespaceObject(\.metadata\.name\b)?`)

// readsNamespace reports whether a denial may rest on more of the Namespace than its name.
func readsNamespace(denial trace.PolicyDenial) bool {
	return slices.Contains(namespaceUse.FindAllString(strings.Join(denial.Expressions, " "), -1), "namespaceObject")
}

// discountGaps takes out the causes that rest on a placeholder or on ciphertext.
// If none is left, the verdict is unknown. The response is nil if nothing was sent.
func (e *entry) discountGaps(response *server.Response) {
	if e.result.Verdict != Denied || len(e.item.Gaps) == 0 {
		return
	}
	var behind *input.Gap
	standing := slices.DeleteFunc(slices.Clone(e.result.Causes), func(cause Cause) bool {
		gap := e.gapBehind(cause, response)
		behind = cmp.Or(behind, gap)
		return gap != nil
	})
	switch {
	case behind == nil:
	case len(standing) == 0:
		r := &e.result
		r.Verdict, r.Message, r.Stage, r.Code, r.Reason, r.Causes = Unknown, "it depends on "+behind.What, "", 0, "", standing
	default:
		messages := make([]string, len(standing))
		for i, cause := range standing {
			messages[i] = strings.TrimPrefix(cause.Field+": "+cause.Message, ": ")
		}
		e.result.Causes, e.result.Message = standing, strings.Join(messages, ", ")
	}
}

func (e *entry) gapBehind(cause Cause, response *server.Response) *input.Gap {
	at := cause.fault.Path
	// Such a fault is in the name, whatever the value.
	if cause.Message == diagnose.UnknownField && !strings.Contains(cause.Field, "${") {
		return nil
	}
	if response != nil {
		for _, denial := range response.Trace.PolicyDenials {
			if denial.String() == cause.Message {
				return e.gapReadBy(denial)
			}
		}
	}
	wholeObject := len(at) == 0 && e.result.Stage != string(server.StageValidation)
	return e.findGap(func(gap input.Gap) bool {
		return at.HasPrefix(gap.Path) || !cause.fault.Absent && !wholeObject && gap.Path.HasPrefix(at) ||
			strings.Contains(cause.Message, "${") && !wholeObject ||
			// Faults that show at one field for another's sake.
			strings.Contains(cause.Message, "selector") && passesThrough(gap.Path, "selector") ||
			strings.HasPrefix(cause.Message, "Not found") && passesThrough(gap.Path, "volumes")
	})
}

// gapReadBy goes by the names of fields: a policy that never says `image` does not rest on one.
func (e *entry) gapReadBy(denial trace.PolicyDenial) *input.Gap {
	code := strings.Join(denial.Expressions, " ")
	return e.findGap(func(gap input.Gap) bool {
		keys := slices.DeleteFunc(slices.Clone(gap.Path), func(step objpath.Step) bool { return step.IsIndex })
		if parent := keys[max(len(keys)-2, 0)].Key; slices.Contains([]string{"labels", "annotations", "data", "stringData", "nodeSelector"}, parent) {
			return strings.Contains(code, strings.ReplaceAll(parent, "stringData", "data"))
		}
		return strings.Contains(code, keys[len(keys)-1].Key)
	})
}

// gapBehindPod is discountGaps for an object that a controller made of the entry's.
func (e *entry) gapBehindPod(response *server.Response) string {
	denials := response.Trace.PolicyDenials
	if all(denials, func(denial trace.PolicyDenial) bool { return e.gapReadBy(denial) != nil }) {
		return "it depends on " + e.gapReadBy(denials[0]).What
	}
	if !response.Allowed() && len(denials) == 0 && len(e.item.Gaps) > 0 && strings.Contains(response.Status.Message, "${") {
		return "it depends on " + e.item.Gaps[0].What
	}
	return ""
}

func (e *entry) findGap(matches func(input.Gap) bool) *input.Gap {
	if i := slices.IndexFunc(e.item.Gaps, matches); i >= 0 {
		return &e.item.Gaps[i]
	}
	return nil
}

func passesThrough(path objpath.Path, key string) bool {
	return slices.Contains(path, objpath.Step{Key: key})
}
