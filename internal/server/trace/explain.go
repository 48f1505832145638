package trace

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// Level is how much a Trace records.
type Level int

// Each level includes those before it.
const (
	// Verdict records only what a verdict can rest on.
	Verdict Level = iota
	// Coverage also records how each condition of each policy came out.
	Coverage
	// Explanation also records each step, with values.
	Explanation
)

// Step is one thing that happened to a request, in words.
type Step struct {
	Stage string `json:"stage"`
	// By names the plugin or policy, if it was one.
	By      string   `json:"by,omitempty"`
	Message string   `json:"message"`
	Details []string `json:"details,omitempty"`
	// File and Line are where a policy is written. Whoever read the files fills them in from Policy and Field.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`

	Policy *Policy      `json:"-"`
	Field  objpath.Path `json:"-"`
}

// Rewrite passes each text of the step through a function.
func (s *Step) Rewrite(rewrite func(string) string) {
	s.Message = rewrite(s.Message)
	for i := range s.Details {
		s.Details[i] = rewrite(s.Details[i])
	}
}

// Policy describes an admission policy.
type Policy struct {
	Kind, Name string
	// Namespace is empty for a cluster-scoped policy.
	Namespace string
	// Conditions holds its match conditions, and then its validations.
	Conditions []Condition
}

// String names the policy: "Policy shop/limits".
func (p *Policy) String() string {
	if p.Namespace == "" {
		return p.Kind + " " + p.Name
	}
	return p.Kind + " " + p.Namespace + "/" + p.Name
}

// Condition is an expression of a policy that is true or false.
type Condition struct {
	Field      objpath.Path
	Expression string
}

// Outcome is how a condition came out: "true", "false" or "error".
// A policy that a request reaches has one with Condition -1, whatever else it has.
type Outcome struct {
	Policy    *Policy
	Condition int
	Result    string
}

// Explains reports whether steps are wanted. Callers check it before they do the work of making one.
func (t *Trace) Explains() bool {
	return t.Level >= Explanation
}

// Add records a step, unless it is a repeat: admission runs some plugins twice.
func (t *Trace) Add(step Step) {
	if !slices.ContainsFunc(t.Steps, func(other Step) bool { return reflect.DeepEqual(step, other) }) {
		t.Steps = append(t.Steps, step)
	}
}

// Fields returns a versioned object as JSON values, less what every write changes. It is nil if that fails.
func Fields(object runtime.Object) map[string]any {
	if object == nil {
		return nil
	}
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopyObject())
	objpath.Of("metadata", "managedFields").Remove(fields)
	delete(fields, "apiVersion")
	delete(fields, "kind")
	return fields
}

const (
	maxChanges    = 40
	maxValueRunes = 160
)

// Describe writes each change on a line, with values unless they may be a Secret's.
func (t *Trace) Describe(changes []objpath.Change) []string {
	var lines []string
	for _, change := range changes[:min(len(changes), maxChanges)] {
		line := change.Path.String()
		switch {
		case t.Secret:
		case change.After == nil:
			line += " (was " + Brief(objpath.Show(change.Before)) + ")"
		case change.Before == nil:
			line += " = " + Brief(objpath.Show(change.After))
		default:
			line += " = " + Brief(objpath.Show(change.After)) + " (was " + Brief(objpath.Show(change.Before)) + ")"
		}
		lines = append(lines, line)
	}
	if len(changes) > maxChanges {
		lines = append(lines, fmt.Sprintf("and %d more", len(changes)-maxChanges))
	}
	return lines
}

// Brief cuts a long value short.
func Brief(text string) string {
	if runes := []rune(text); len(runes) > maxValueRunes {
		return string(runes[:maxValueRunes]) + "…"
	}
	return text
}
