package running

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/suggest"
)

var ignoredOption = &rule.Rule{Run: findIgnoredOptions, Rule: &finding.Rule{
	Name:     "ignored-option",
	Severity: finding.Warning,
	Summary:  "A sync option is nearly one of Argo CD's, which compares the exact text and ignores any other.",
	Help:     "An option that resembles none that we know is taken to be of a newer Argo CD.",
	Remedy:   "Correct its spelling and its case.",
}}

// syncOptions has each switch both ways, since people also write the default.
var syncOptions = func() []string {
	options := []string{"Prune=confirm", "Delete=confirm", "PrunePropagationPolicy=foreground", "PrunePropagationPolicy=background", "PrunePropagationPolicy=orphan"}
	for name := range strings.FieldsSeq("Prune Delete Validate SkipDryRunOnMissingResource ApplyOutOfSyncOnly PruneLast Replace Force ServerSideApply " +
		"FailOnSharedResource RespectIgnoreDifferences CreateNamespace ClientSideApplyMigration") {
		options = append(options, name+"=true", name+"=false")
	}
	return options
}()

func findIgnoredOptions(pass *rule.Pass) {
	const annotation = "argocd.argoproj.io/sync-options"
	w, inSpec := theWorld.Of(pass), objpath.Of("spec", "syncPolicy", "syncOptions")
	check := func(t *thing, at objpath.Path, option string) {
		if slices.Contains(syncOptions, option) {
			return
		}
		if meant := suggest.Closest(option, syncOptions); meant != "" {
			w.report(t, at, option, fmt.Sprintf("Argo CD ignores the sync option %q of %s", option, t)).Hint = suggest.Hint(meant)
		}
	}
	for _, t := range w.judged {
		if list, isSet := t.metadata("annotations")[annotation].(string); isSet {
			for option := range strings.SplitSeq(list, ",") {
				check(t, objpath.Of("metadata", "annotations", annotation), strings.TrimSpace(option))
			}
		}
		if t.Kind == "Application" && t.kind.Group == "argoproj.io" {
			for i, option := range inSpec.List(t.Object.Object) {
				check(t, inSpec.Index(i), fmt.Sprint(option))
			}
		}
	}
}
