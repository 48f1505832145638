package controller

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/controller/rollout"
	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/server/quota"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

// This file puts what became of a workload into words.

// PodsRefused is the rule pods-refused.
var PodsRefused = &finding.Rule{
	Name:     "pods-refused",
	Severity: finding.Error,
	Summary:  "A workload would be stored, but its Pods would be refused.",
	Help:     "The server accepts a workload whether or not it will accept the Pods. The refusal would only show as an event.",
	Remedy:   "Correct the Pod template.",
}

// PodsUnknown is the rule pods-unknown.
var PodsUnknown = &finding.Rule{
	Name:     "pods-unknown",
	Severity: finding.Warning,
	Summary:  "A workload would be stored, and the verdict on its Pods is unknown.",
	Help:     "The verdict rests on something that is not in the input.",
	Remedy:   "Give what the message names.",
}

// reportRollout adds at most one finding to a stored workload.
func reportRollout(change *Change, o *outcome.Object, result *rollout.Outcome) {
	var (
		doubt *finding.Finding
		// doubted is the request that the doubt is about.
		doubted rollout.Request
		// mender is a mutating webhook that would have seen something on the way to the Pod.
		mender string
		// mayDiffer is set if a mutation was passed over, so that what followed may not be what a cluster gets.
		mayDiffer bool
	)
	for _, request := range result.Requests {
		change.Observe(o, request.Response)
		t := &request.Response.Trace
		if i := slices.IndexFunc(t.Webhooks, func(hook trace.Webhook) bool { return hook.Mutating }); i >= 0 {
			mender = t.Webhooks[i].String()
		}
		// A refusal stands whatever is unknown about the validation of an earlier request.
		mayDiffer = mayDiffer || slices.ContainsFunc(t.MissingParams, func(missing trace.MissingParams) bool { return missing.Mutating })
		if doubt == nil && (result.Refusal == nil || mayDiffer || request.Response == result.Refusal.Response) {
			doubt, doubted = change.Doubt(o, request.Response), request
		}
	}
	if change.Trace == trace.Explanation {
		explainRollout(o, result)
	}

	switch {
	case doubt != nil:
		what := describePart(doubted, result.Demand)
		o.Report(PodsUnknown, templatePath(o), fmt.Sprintf("%s is stored, but the verdict on %s is unknown: %s", o.Result.About(), what, doubt.Message))
	case result.Refusal != nil:
		reportRefusal(change, o, result, mender)
	}
}

// explainRollout shows the first request for each kind, and the one that is refused.
func explainRollout(o *outcome.Object, result *rollout.Outcome) {
	explained := sets.New[string]()
	for _, request := range result.Requests {
		kind := request.Object.GetObjectKind().GroupVersionKind().Kind
		if !explained.Has(kind) || result.Refusal != nil && request.Response == result.Refusal.Response {
			explained.Insert(kind)
			heading := trace.Step{Stage: "controller", By: request.Controller, Message: "creates " + kind + " " + request.Object.GetName()}
			steps := slices.Concat([]trace.Step{heading}, request.Response.Trace.Steps)
			for i := range steps {
				steps[i].Rewrite(result.Mask)
			}
			o.Result.Explanation = slices.Concat(o.Result.Explanation, steps)
		}
	}
}

func describePart(request rollout.Request, demand workload.Demand) string {
	pods := "its Pods"
	if request.Index > 0 {
		pods = fmt.Sprintf("all but %d of its %d Pods", request.Index, demand.Replicas)
	}
	switch {
	case request.Part == rollout.Revision:
		return "its " + request.Object.GetObjectKind().GroupVersionKind().Kind
	case request.Part == rollout.EphemeralClaim && demand.Replicas == 0:
		return "the claim of its ephemeral volume"
	case request.Part == rollout.EphemeralClaim:
		return "the ephemeral volumes of " + pods
	}
	return pods
}

func reportRefusal(change *Change, o *outcome.Object, result *rollout.Outcome, mender string) {
	refusal, demand := result.Refusal, result.Demand
	message := fmt.Sprintf("%s is stored, but %s would be refused: %s", o.Result.About(), describePart(refusal.Request, demand), refusal.Message)
	at, hint := placeOfRefusal(o, refusal), refusal.Response.Trace.Hint
	switch {
	case refusal.Stall != nil:
		message = fmt.Sprintf("%s is stored, but its rollout would stall with %d of its %d Pods updated: %s",
			o.Result.About(), refusal.Stall.New, demand.Replicas, refusal.Message)
		hint = waysOut(o.Target.Kind.Kind, refusal.Stall)
	case refusal.OverQuota && demand.Finishes && refusal.Index > 0:
		hint = fmt.Sprintf("the Job would still run, %d at a time; set its parallelism to that, or raise the quota", refusal.Index)
	}

	var mitigation string
	switch {
	case mender != "":
		mitigation = mender + " might mend that"
	case refusal.Existing == 0 && change.Cluster.MayBeCounted(o.Target, refusal.Response):
		mitigation = "its present Pods may be in that usage"
	case !refusal.Hypothetical:
	case demand.Replicas == 0 && o.Target.Kind.Kind == "DaemonSet":
		mitigation = "it fits none of the Nodes that are given"
	case demand.Replicas == 0 || demand.Suspended:
		mitigation = "it makes none until it is scaled up or resumed"
	case refusal.OverQuota && demand.Finishes:
		mitigation = "it has run already"
	case refusal.OverQuota:
		mitigation = "its present Pods keep running, but could not be replaced"
	}
	severity := finding.Error
	if mitigation != "" {
		severity, message = finding.Warning, message+"; "+mitigation
	}
	found := report(o, PodsRefused, at, result.Violations(), message)
	found.Severity, found.Hint = severity, hint
}

func waysOut(kind string, stall *rollout.Stall) string {
	strategy := fmt.Sprintf("set maxUnavailable to %d, or use the strategy Recreate", stall.MaxUnavailable)
	if kind == "DaemonSet" {
		strategy = fmt.Sprintf("or set maxSurge to 0 and maxUnavailable to %d", stall.MaxUnavailable)
	}
	return fmt.Sprintf("the next Pod must start while %d of the old ones still run; raise %s, %s", stall.Old, describeShortage(stall.Needs), strategy)
}

func describeShortage(shortage quota.Shortage) string {
	var quotas []string
	for _, name := range slices.Sorted(maps.Keys(shortage)) {
		var limits []string
		for _, resource := range slices.Sorted(maps.Keys(shortage[name])) {
			limit := shortage[name][resource]
			limits = append(limits, string(resource)+"="+limit.String())
		}
		quotas = append(quotas, "quota "+name+" to "+strings.Join(limits, ","))
	}
	return strings.Join(quotas, " and ")
}

// templatePath is empty for a Pod.
func templatePath(o *outcome.Object) objpath.Path {
	podSpec := workload.PodSpecPath(o.Target.Kind.GroupKind())
	if podSpec == nil {
		return customTemplate
	}
	return objpath.Of(podSpec[:len(podSpec)-1]...)
}

func placeOfRefusal(o *outcome.Object, refusal *rollout.Refusal) objpath.Path {
	template := templatePath(o)
	for _, denial := range refusal.Response.Trace.PolicyDenials {
		at := slices.Concat(template, denial.Field)
		if at.IsIn(o.Manifest.Object.Object) && len(denial.Field) > 0 && refusal.Part == rollout.Pods {
			return at
		}
	}
	if at := diagnose.Guess(o.Manifest.Object, refusal.Message); at.HasPrefix(template.Key("spec")) {
		return at
	}
	return template
}
