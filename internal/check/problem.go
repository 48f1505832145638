package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/finding"
)

// The rules that a Problem can have.
const (
	RuleDenied          = "denied"
	RuleUnknown         = "unknown"
	RuleServerWarning   = "server-warning"
	rulePodsRefused     = "pods-refused"
	rulePodsUnknown     = "pods-unknown"
	ruleDroppedField    = "dropped-field"
	ruleIntegerOverflow = "integer-overflow"
	ruleIdleQuestion    = "authorizer-unknown-resource"

	ruleMatchesEverything = "rule-matches-everything"
	ruleConflictingLabels = "conflicting-labels"
	ruleError             = "rule-error"
	ruleOutputDropped     = "rule-output-dropped"
	ruleLoosened          = "pod-security-loosened"
	ruleTightened         = "pod-security-tightened"
)

// Rules describes each rule in a sentence.
var Rules = map[string]string{
	RuleDenied:          "The object would be refused, or the document cannot be read or built.",
	RuleUnknown:         "The verdict depends on something that is not in the input.",
	RuleServerWarning:   "The API server would send a warning.",
	rulePodsRefused:     "A workload would be stored, but its Pods would be refused.",
	rulePodsUnknown:     "A workload would be stored, and the verdict on its Pods is unknown.",
	ruleDroppedField:    "A lenient client would lose a field that the schema does not have.",
	ruleIntegerOverflow: "An integer does not fit its field, and would be stored as another.",
	ruleIdleQuestion:    "A policy asks the authorizer about a resource that its group does not serve.",
	"duplicate-key":     "A key is written twice, and the first value is lost.",
	"boolean-key":       "A key such as `on` or `y` is read as a boolean.",
	"lost-document":     "A document is never read: it follows `...`, or lines end in a carriage return alone.",

	ruleMatchesEverything: "A node feature rule has no predicates, and applies to every node.",
	ruleConflictingLabels: "Labels that exclude each other would be on one node, or in one cluster.",
	ruleError:             "Node Feature Discovery would discard a rule, or could not write its output.",
	ruleOutputDropped:     "Node Feature Discovery would drop a label, annotation, taint or resource.",
	ruleLoosened:          "A namespace would enforce a looser Pod Security level.",
	ruleTightened:         "A namespace would enforce a level that refuses the Pods of an existing workload.",
}

// Problem is one thing that needs attention: a cause of a denial, an unknown verdict, a warning or a finding.
type Problem struct {
	Rule     string           `json:"rule"`
	Severity finding.Severity `json:"severity"`
	finding.Place
	// Field and Message say what is wrong, and Hint what to do.
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
	Hint    string `json:"-"`
	// SuppressedBy is the waiver's reason, or names the baseline.
	SuppressedBy string `json:"suppressedBy,omitempty"`

	// Result is the index in Report.Results of the object that it is about.
	Result int `json:"result"`
}

// Text is the problem in words, with any hint on a second line.
func (p Problem) Text() string {
	text := p.Message
	if p.Field != "" {
		text = p.Field + ": " + text
	}
	if p.Hint != "" {
		text += "\n" + p.Hint
	}
	return text
}

func (r *Report) add(e *entry, severities map[string]finding.Severity) {
	result := e.result
	note := func(problem Problem) {
		if problem.Severity != finding.Off {
			problem.Result = len(r.Results)
			r.Problems = append(r.Problems, problem)
		}
	}
	start := finding.Place{File: result.File, Line: result.Line}
	for _, cause := range result.Causes {
		note(Problem{Rule: RuleDenied, Severity: finding.Error, Place: cause.Place, Field: cause.Field, Message: cause.Message, Hint: cause.Hint})
	}
	if result.Verdict == Unknown {
		note(Problem{Rule: RuleUnknown, Severity: finding.Note, Place: start, Message: result.Message})
	}
	for _, warning := range result.Warnings {
		if !strings.HasPrefix(warning, unknownFieldWarning) { // a finding says more
			note(Problem{Rule: RuleServerWarning, Severity: cmp.Or(severities[RuleServerWarning], finding.Warning), Place: start, Message: warning})
		}
	}
	slices.SortStableFunc(e.findings, func(a, b finding.Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	for _, f := range e.findings {
		if f.Severity = cmp.Or(severities[f.Rule], f.Severity); f.Severity != finding.Off {
			r.Findings = append(r.Findings, f)
			note(Problem{Rule: f.Rule, Severity: f.Severity, Place: f.Place, Message: f.Message})
		}
	}
	r.Results, r.Effects = append(r.Results, result), append(r.Effects, e.effects...)
}

// Suppress moves to Suppressed each problem for which why gives a reason.
func (r *Report) Suppress(why func(Problem, *Result) string) {
	var standing []Problem
	for _, problem := range r.Problems {
		if problem.SuppressedBy = why(problem, &r.Results[problem.Result]); problem.SuppressedBy != "" {
			r.Suppressed = append(r.Suppressed, problem)
		} else {
			standing = append(standing, problem)
		}
	}
	r.Problems = standing
}

// Fails reports whether a problem that is not suppressed has the given severity or a higher one.
func (r *Report) Fails(least finding.Severity) bool {
	return slices.ContainsFunc(r.Problems, func(problem Problem) bool { return problem.Severity.Compare(least) >= 0 })
}
