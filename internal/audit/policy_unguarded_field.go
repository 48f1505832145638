package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/celreads"
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

var unguardedField = &rule.Rule{Run: eachPolicy(findUnguardedReads), Rule: &finding.Rule{
	Name:     "policy-unguarded-field",
	Severity: finding.Warning,
	Summary:  "A policy reads a field that may be absent or null, with no guard.",
	Help: "The expression then fails. With `failurePolicy: Ignore` the request passes unchecked, which is an error; " +
		"otherwise it is refused with CEL's words in place of the policy's, which is a warning. " +
		"`has()` is true of a field that is null. A guard counts wherever it stands in the expression, a variable or a match condition.",
	Example: `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: owned}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  validations: [{expression: "object.metadata.labels.owner != ''"}]
`,
	Remedy: "Test with `has()` or `!= null` first, or read with `.?field.orValue(…)`.",
}}

func findUnguardedReads(pass *rule.Pass, p *policy) {
	severity, outcome := finding.Warning, "the request is refused with a CEL error"
	if p.FailsOpen {
		severity, outcome = finding.Error, "failurePolicy Ignore lets the request pass"
	}
	reported := map[string]bool{}
	for _, e := range p.expressions {
		i := slices.IndexFunc(e.Reads, func(read celreads.Read) bool { return e.decides() && p.isUnguarded(e, read) })
		if i < 0 || reported[e.Reads[i].Path.String()] {
			continue
		}
		read, state := e.Reads[i], "absent"
		reported[read.Path.String()] = true
		if read.Nullable {
			state = "null"
		}
		message := fmt.Sprintf("%s of %s reads %s, which may be %s; then %s", e.name(), p.Target, read.Path, state, outcome)
		pass.ReportState(p.Target, e.path, read.Path.String(), message).Severity = severity
	}
}

func (p *policy) isUnguarded(in expression, read celreads.Read) bool {
	// Parameters are the policy author's own.
	if read.Path[0] == "params" || !read.Nullable && (!read.Optional || p.alwaysHas(read.Path[1:])) {
		return false
	}
	field := read.Path.String()
	return !slices.ContainsFunc(p.expressions, func(e expression) bool {
		// A variable is evaluated where it is used. A validation that demands the field refuses its absence in good words.
		counts := e.Expression == in.Expression || e.part() != "validations" || in.part() == "variables" || !e.Branches
		return counts && (read.Nullable && e.NotNull[field] || read.Optional && e.Present[field])
	})
}

// filledIn ends the paths that a schema calls optional, though the server sets them or validation demands them.
var filledIn = []string{
	"apiVersion", "kind", "metadata", "metadata.name", "metadata.namespace", "metadata.uid", "metadata.creationTimestamp", "metadata.generation",
	"metadata.resourceVersion", "image", "serviceAccountName", "selector", "template", "template.metadata.labels", "subjects[].namespace",
}

func (p *policy) alwaysHas(path celreads.Path) bool {
	field := path.String()
	selected := narrows(p.Match.ObjectSelector) || slices.ContainsFunc(p.Bindings, func(b *cluster.Binding) bool { return narrows(b.Match.ObjectSelector) })
	if selected && strings.HasPrefix(field, "metadata.labels") {
		return true
	}
	return slices.ContainsFunc(p.resources, func(resource server.Resource) bool {
		if resource.Custom && path[0] != "metadata" && len(path) > 1 {
			return false
		}
		return slices.ContainsFunc(filledIn, func(end string) bool { return field == end || strings.HasSuffix(field, "."+end) }) || isDefaulted(resource, path)
	})
}

// isDefaulted asks the Go code of a built-in kind whether an object that has a field's parent has the field.
func isDefaulted(resource server.Resource, path celreads.Path) bool {
	var (
		parent any = map[string]any{}
		at         = objpath.Of(path...)
	)
	for i := len(path) - 2; i >= 0; i-- {
		if path[i] == celreads.Item {
			parent, at[i] = []any{parent}, objpath.Step{IsIndex: true}
		} else {
			parent = map[string]any{path[i]: parent}
		}
	}
	value, _ := at.Get(server.Defaulted(resource.Kind, parent.(map[string]any)))
	return value != nil
}
