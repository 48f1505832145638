package nodefeatures

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"
	"sigs.k8s.io/node-feature-discovery/pkg/apis/nfd/validate"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// RuleError is the rule rule-error.
var RuleError = &finding.Rule{
	Name:     "rule-error",
	Severity: finding.Error,
	Summary:  "Node Feature Discovery would discard a rule, or could not write its output.",
	Help:     "The only trace of it would be in the log of nfd-master.",
	Remedy:   "Correct the expression or the template.",
}

// OutputDropped is the rule rule-output-dropped.
var OutputDropped = &finding.Rule{
	Name:     "rule-output-dropped",
	Severity: finding.Warning,
	Summary:  "Node Feature Discovery would drop a label, annotation, taint or resource.",
	Help:     "The rest of the rule still applies.",
	Remedy:   "Use a prefix that NFD allows, and a valid value.",
}

// A problem is output that is asked for and does not reach the Node. Its Subject is the NodeFeatureRule or NodeFeature that asks.
func newProblem(rule *finding.Rule, in finding.Subject, at objpath.Path, reason, format string, args ...any) *finding.Finding {
	problem := rule.At(finding.Place{}, fmt.Sprintf(format, args...))
	problem.Subject, problem.Path, problem.Reason = in, at, reason
	return &problem
}

// Subject names the rule's object. It has a namespace only if it is the OpenShift operator's.
func (r *Rule) Subject() finding.Subject {
	return finding.Subject{Kind: "NodeFeatureRule", Namespace: r.Object.Namespace, Name: r.Object.Name}
}

func (r *Rule) discarded(at objpath.Path, err error) *finding.Finding {
	return newProblem(RuleError, r.Subject(), at, r.Name, "NFD discards %s: %v", r, err)
}

func (r *Rule) discardedFor(e expression, err error) *finding.Finding {
	return r.discarded(e.path, fmt.Errorf("%s: %w", e.text, err))
}

func (r *Rule) droppedTaint(key string, err error) *finding.Finding {
	return newProblem(OutputDropped, r.Subject(), r.taintPath(key), key, "NFD drops the taint %s: %v", key, err)
}

func (r *Rule) taintPath(key string) objpath.Path {
	for i, taint := range r.Taints {
		if taint.Key == key {
			return r.Path.Key("taints").Index(i)
		}
	}
	return r.Path
}

func (r *Rule) templatePath() objpath.Path {
	switch {
	case r.VarsTemplate == "":
		return r.Path.Key("labelsTemplate")
	case r.LabelsTemplate == "":
		return r.Path.Key("varsTemplate")
	}
	return r.Path
}

// MatchesEverything reports whether the rule has no predicate that can fail.
func (r *Rule) MatchesEverything() bool {
	return len(r.MatchFeatures) == 0 && (len(r.MatchAny) == 0 || slices.ContainsFunc(r.MatchAny, func(alternative nfd.MatchAnyElem) bool {
		return len(alternative.MatchFeatures) == 0
	}))
}

// Lint returns the problems that a rule has on any Node that it reaches them on.
func (s Settings) Lint(r *Rule) []*finding.Finding {
	var problems []*finding.Finding
	for _, t := range slices.Concat(r.lists...) {
		for _, e := range t.expressions {
			if err := e.malformed(); err != nil {
				problems = append(problems, r.discardedFor(e, err))
			}
		}
	}
	if len(r.MatchAny)+len(r.MatchFeatures) > 0 { // else templates are not even parsed
		for _, template := range [][2]string{{"labelsTemplate", r.LabelsTemplate}, {"varsTemplate", r.VarsTemplate}} {
			for _, err := range validate.Template(template[1]) {
				problems = append(problems, r.discarded(r.Path.Key(template[0]), err))
			}
		}
	}

	lint := func(kind outputKind, values map[string]string) {
		for _, written := range slices.Sorted(maps.Keys(values)) {
			value := values[written]
			if kind.dynamic && strings.HasPrefix(value, "@") {
				value = "1" // good for every kind
			}
			if err := kind.check(s, s.Key(written), value); err != nil {
				problems = append(problems, dropped(kind, s.Key(written), Entry{Rule: r, written: written}, err))
			}
		}
	}
	lint(labelOutput, r.Labels)
	lint(annotationOutput, r.Annotations)
	lint(resourceOutput, r.ExtendedResources)
	for _, taint := range r.Taints {
		if err := validate.Taint(&taint); err != nil && s.taintsEnabled() {
			problems = append(problems, r.droppedTaint(taint.Key, err))
		}
	}
	return problems
}
