package check

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

var dataPruned = &rule.Rule{Needs: rule.Base, Run: findPrunedData, Rule: &finding.Rule{
	Name:     "data-pruned",
	Severity: finding.Warning,
	Summary:  "The deployer would delete a claim, a volume, a Namespace, or a CRD that is in use.",
	Help:     "It needs --base. What those hold goes with them, and reverting the change does not bring it back.",
	Remedy:   "If it is meant to stay, tell the deployer to keep it, and merge that first. Otherwise waive the finding.",
}}

// losses says what goes with an object of a kind.
var losses = map[schema.GroupKind]string{
	{Kind: "PersistentVolumeClaim"}: "its volume's data",
	{Kind: "PersistentVolume"}:      "the way to its data",
	{Kind: "Namespace"}:             "all that is in it",
}

func findPrunedData(pass *rule.Pass) {
	for _, removal := range pass.Base.Removals {
		o := removal.Object
		loss := losses[o.Target.Kind.GroupKind()]
		if o.Target.Kind.GroupKind() == cluster.DefinitionKind && isInUse(pass, o.Manifest.Object) {
			loss = "every " + input.DefinedKind(o.Manifest.Object).Kind
		}
		// A build that has left the repository has no deployer that we know of.
		if loss != "" && removal.Pruned && removal.Refusal == "" && len(pass.Batches) > 0 && pass.Batches[0].Holes == nil {
			pass.Add(placeOfRemoval(pass, removal), o.Result.Subject, o.Result.Source+" would delete "+o.Result.About()+", and with it "+loss)
		}
	}
}

func isInUse(pass *rule.Pass, definition server.Object) bool {
	kind := input.DefinedKind(definition)
	return slices.ContainsFunc(pass.Objects(), func(o *outcome.Object) bool { return o.Target.Kind.GroupKind() == kind }) ||
		slices.ContainsFunc(pass.Cluster.Items, func(item *input.Item) bool { return item.Object.GroupVersionKind().GroupKind() == kind })
}
