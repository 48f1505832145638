package finding

import "slices"

// Rule is one kind of finding. Its texts are the help, the manual and SARIF's description.
type Rule struct {
	Name string `json:"name"`
	// Severity is that of its findings, unless one of them or the configuration says otherwise.
	Severity Severity `json:"-"`
	// Summary is one sentence.
	Summary string `json:"summary"`
	// Help says when the rule fires.
	Help string `json:"help"`
	// Example is YAML that has this finding.
	Example string `json:"example"`
	Remedy  string `json:"remedy"`
}

// At returns a finding of the rule.
func (r *Rule) At(place Place, message string) Finding {
	return Finding{Rule: r.Name, Severity: r.Severity, Place: place, Message: message}
}

// Denied is the rule of each cause of a denial.
var Denied = &Rule{
	Name:     "denied",
	Severity: Error,
	Summary:  "The object would be refused, or the document cannot be read or built.",
	Help:     "The message is that of the API server, or of the tool that would send the object.",
	Remedy:   "Correct the field that the message names.",
}

// Unknown is the rule of a verdict that cannot be told.
var Unknown = &Rule{
	Name:     "unknown",
	Severity: Note,
	Summary:  "The verdict depends on something that is not in the input.",
	Help:     "It fails a run only with --fail-on unknown.",
	Remedy:   "Give what the message names, most often with --cluster-state.",
}

// Severity is how much a finding matters.
type Severity string

// The severities. Note is that of an unknown verdict, and Off turns a rule off in the configuration.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Note    Severity = "note"
	Off     Severity = "off"
)

// Compare is positive if s is the graver.
func (s Severity) Compare(other Severity) int {
	ascending := []Severity{Note, Warning, Error}
	return slices.Index(ascending, s) - slices.Index(ascending, other)
}
