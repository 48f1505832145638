package check

import (
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// This file finds what is accepted, but not as it was written.

const unknownFieldWarning = "unknown field "

// noteWarnings keeps the server's warnings, and makes a finding of each field that it drops.
func (a *applier) noteWarnings(e *entry, response *server.Response) {
	var dropped []string
	for _, warning := range slices.Sorted(slices.Values(response.Warnings)) {
		quoted, isDropped := strings.CutPrefix(warning, unknownFieldWarning)
		if field, err := strconv.Unquote(quoted); isDropped && err == nil {
			dropped = append(dropped, field)
		}
		if !isDropped || a.FieldValidation != metav1.FieldValidationIgnore {
			e.result.Warnings = append(e.result.Warnings, warning)
		}
	}
	if len(dropped) > 0 {
		a.noteDropped(e, dropped)
	}
	if !a.ClientSide {
		for _, fault := range diagnose.Wrapped(e.item.Object) {
			e.addFinding(ruleIntegerOverflow, finding.Warning, fault.Path, fault.Field+": "+fault.Message)
		}
	}
}

func (a *applier) noteDropped(e *entry, fields []string) {
	var known []diagnose.Fault
	if types := a.cluster.Types(e.target.Kind); types != nil {
		known = diagnose.Mend(e.item.Object, types).SchemaFaults
	}
	for _, field := range fields {
		path, _ := objpath.Resolve(field, e.item.Object.Object)
		message := e.result.Subject() + " is stored without " + field + ", which its schema does not have"
		if i := slices.IndexFunc(known, func(fault diagnose.Fault) bool { return slices.Equal(fault.Path, path) }); i >= 0 && known[i].Hint != "" {
			message += "; " + known[i].Hint
		}
		e.addFinding(ruleDroppedField, finding.Warning, path, message)
	}
}

// noteOddities reports those of a document with the first object that it holds.
func (e *entry) noteOddities() {
	if e.item.Object == nil || !e.item.IsFirst() {
		return
	}
	for _, oddity := range e.item.Document.Oddities() {
		e.findings = append(e.findings, oddity)
	}
}

func (a *applier) noteIdleQuestions(e *entry, response *server.Response) {
	for _, message := range a.cluster.IdleQuestions(response) {
		if !slices.ContainsFunc(e.findings, func(f finding.Finding) bool { return f.Message == message }) {
			e.addFinding(ruleIdleQuestion, finding.Warning, nil, message)
		}
	}
}
