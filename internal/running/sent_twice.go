package running

import (
	"fmt"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

var sentTwice = &rule.Rule{Run: findObjectsSentTwice, Rule: &finding.Rule{
	Name:     "sent-twice",
	Severity: finding.Warning,
	Summary:  "One object is sent twice, with different contents.",
	Help:     "Two deployments overwrite each other each time that they run. Within one, the later manifest wins.",
	Remedy:   "Keep one of the two, or give them different names.",
}}

func findObjectsSentTwice(pass *rule.Pass) {
	w := theWorld.Of(pass)
	for _, t := range w.judged {
		if t.previous == nil || t.Name == "" || sight.HasPlaceholder(t.Name, t.Namespace) || !t.overwrites() {
			continue
		}
		earlier := t.previous
		for steps := 0; earlier != nil && !earlier.competesWith(t); steps++ {
			if earlier = earlier.previous; steps == mostCompared {
				earlier = nil
			}
		}
		if earlier == nil {
			continue
		}
		if at := firstConflict(earlier, t); at != nil {
			message := fmt.Sprintf("%s is also sent by %s, with another %s", t, earlier.from.Source, at)
			if earlier.from == t.from {
				message = fmt.Sprintf("%s is sent twice, with another %s", t, at)
			}
			w.report(t, at, "", message).Hint = "the other is at " + earlier.Locate(at).String()
		}
	}
}

// isSentTwice reports whether an object has several manifests, so that we cannot tell which one a Pod will meet.
func (t *thing) isSentTwice() bool {
	return t.previous != nil && t.previous.from != nil
}

// overwrites is false for a hook, and for what is only sent where it is absent.
func (t *thing) overwrites() bool {
	return t.Holes == nil && t.from.Holes == nil && t.sent.Manifest.IsOrdinary() && t.sent.Result.Verdict != outcome.Denied && !t.hasAnnotation("/hook")
}

// competesWith reports whether a manifest and a later one are both meant to say what an object is.
func (t *thing) competesWith(later *thing) bool {
	switch {
	case t.from == nil || t.kind.Group != later.kind.Group:
		return false
	case t.sent == nil: // Argo CD skips all but the last.
		return t.from == later.from && t.from.Declarer.Kind == "Application" && t.Holes == nil && !t.hasAnnotation("/hook")
	case t.from.Source == "" || later.from.Source == "": // Loose files are often alternatives.
		return t.from == later.from && t.Document.File == later.Document.File && t.overwrites()
	}
	// What a person applies to start a deployer is then taken over by it.
	return (t.from.Declared == nil) == (later.from.Declared == nil) && t.overwrites()
}

// firstConflict returns a field on which two manifests disagree, or nil. What only one has stays, unless the other's manager owns it.
func firstConflict(a, b *thing) objpath.Path {
	for _, change := range objpath.Diff(a.Object.Object, b.Object.Object) {
		isInBoth := change.Before != nil && change.After != nil
		switch at := change.Path; {
		case at[0].Key == "apiVersion":
		case at[0].Key == "metadata":
			// Each deployer, and each of its releases, adds its own marks.
			if isInBoth && len(at) == 3 && at[1].Key == "labels" && !containsAny(at[2].Key, "fluxcd.io", "argoproj.io", "helm.sh", "app.kubernetes.io") {
				return at
			}
		case isInBoth || a.from.Client.FieldManager == b.from.Client.FieldManager && (!isEmpty(change.Before) || !isEmpty(change.After)):
			return at
		}
	}
	return nil
}

func isEmpty(value any) bool {
	fields, isMap := value.(map[string]any)
	return value == nil || isMap && len(fields) == 0
}
