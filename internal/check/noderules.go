package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/json"
	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/controller/nodefeatures"
	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// This file finds what is wrong with a NodeFeatureRule on any Node.

// ruleEntry is a NodeFeatureRule of the input, as NFD would read it.
type ruleEntry struct {
	*entry
	object *nfd.NodeFeatureRule
	// unknown holds the fields that it would have lost by then.
	unknown []objpath.Path
}

// readRule returns nil for an object with a value of the wrong type, which its verdict reports.
func readRule(e *entry) *ruleEntry {
	r := &ruleEntry{entry: e, object: &nfd.NodeFeatureRule{}}
	data, _ := e.item.Object.MarshalJSON() // it came from JSON
	faults, err := json.UnmarshalStrict(data, r.object, json.DisallowUnknownFields)
	if err != nil {
		return nil
	}
	r.object.Namespace = e.target.Namespace
	for _, fault := range faults {
		if field, ok := fault.(json.FieldError); ok { //nolint:errorlint // the library returns these unwrapped
			path, _ := objpath.Resolve(field.FieldPath(), e.item.Object.Object)
			r.unknown = append(r.unknown, path)
		}
	}
	return r
}

// needsLenientClient reports whether unknown fields are all that the object is denied for.
func (r *ruleEntry) needsLenientClient() bool {
	return r.result.Verdict == Denied && all(r.result.Causes, func(cause Cause) bool {
		return cause.Message == diagnose.UnknownField || strings.HasPrefix(cause.Message, unknownFieldWarning)
	})
}

func (a *applier) lintRule(r *ruleEntry) {
	if r.target.Kind == controller.OperatorRuleKind && r.result.Verdict == Allowed {
		for _, path := range r.unknown {
			if !r.hasFinding(ruleDroppedField, path) {
				r.addFinding(ruleDroppedField, finding.Warning, path, "the NFD operator drops "+path.String()+", which a NodeFeatureRule does not have")
			}
		}
	}
	for _, rule := range nodefeatures.RulesOf(r.object) {
		if rule.MatchesEverything() {
			r.noteMatchesEverything(rule, a.Controllers.NodeFeatures)
		}
		if r.result.Verdict == Allowed {
			for _, problem := range a.Controllers.NodeFeatures.Lint(rule) {
				r.noteProblem(problem, problem.Path, "")
			}
		}
	}
}

func (e *entry) hasFinding(rule string, at objpath.Path) bool {
	place := e.item.Locate(at)
	return slices.ContainsFunc(e.findings, func(f finding.Finding) bool { return f.Rule == rule && f.Place == place })
}

func (e *entry) noteProblem(problem *nodefeatures.Problem, at objpath.Path, where string) {
	rule, severity := ruleError, finding.Error
	if problem.Harm == nodefeatures.Dropped {
		rule, severity = ruleOutputDropped, finding.Warning
	}
	restsOnGap := e.findGap(func(gap input.Gap) bool { return gap.Path.HasPrefix(at) }) != nil || len(e.item.Gaps) > 0 && strings.Contains(problem.Message, "${")
	if !restsOnGap && !e.hasFinding(rule, at) {
		e.addFinding(rule, severity, at, problem.Message+where)
	}
}

func (r *ruleEntry) noteMatchesEverything(rule *nodefeatures.Rule, settings nodefeatures.Settings) {
	var keys []string
	severity := finding.Warning
	for _, written := range slices.Sorted(maps.Keys(rule.Labels)) {
		if keys = append(keys, settings.Key(written)); nodefeatures.ClaimsTEE(written) && rule.Labels[written] != "false" {
			severity = finding.Error
		}
	}
	harm := "would label every node " + strings.Join(keys, ", ")
	if len(keys) == 0 {
		harm = "would apply to every node"
	}

	lost := slices.IndexFunc(r.unknown, func(path objpath.Path) bool { return path.HasPrefix(rule.Path) && r.looksLikePredicate(path) })
	switch {
	case lost >= 0:
		path := r.unknown[lost]
		field := path[len(path)-1].Key
		loser := "once " + field + " is dropped"
		if r.result.Verdict == Denied {
			loser = "if a lenient client drops " + field
		}
		r.addFinding(ruleMatchesEverything, finding.Error, path, fmt.Sprintf("%s, rule %q has no predicates and %s; use matchFeatures, whose terms must all match", loser, rule.Name, harm))
		r.withdrawGuess(path)
	case len(keys)+len(rule.Taints)+len(rule.Annotations)+len(rule.ExtendedResources) > 0: // one that only sets vars is a list of constants
		r.addFinding(ruleMatchesEverything, severity, rule.Path, fmt.Sprintf("rule %q has no predicates and %s; give it matchFeatures", rule.Name, harm))
	}
}

func (r *ruleEntry) looksLikePredicate(path objpath.Path) bool {
	value, _ := path.Get(r.item.Object.Object)
	key := strings.ToLower(path[len(path)-1].Key)
	return strings.Contains(key, "match") || strings.Contains(key, "feature") || strings.Contains(fmt.Sprint(value), "feature:")
}

// withdrawGuess takes back a suggestion of matchAny for matchAll: it is spelt alike and means the opposite.
func (r *ruleEntry) withdrawGuess(path objpath.Path) {
	if !strings.EqualFold(path[len(path)-1].Key, "matchAll") {
		return
	}
	const hint = `did you mean "matchFeatures"?`
	place := r.item.Locate(path)
	for i, cause := range r.result.Causes {
		if cause.Place == place {
			r.result.Causes[i].Hint = hint
		}
	}
	for i, f := range r.findings {
		if f.Rule == ruleDroppedField && f.Place == place {
			fact, _, _ := strings.Cut(f.Message, "; ")
			r.findings[i].Message = fact + "; " + hint
		}
	}
}
