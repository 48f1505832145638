package controller

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
	"github.com/kubeverdict/kubeverdict/internal/stable"
)

// maxReplicas bounds the Pods of one workload that are counted against a quota.
const maxReplicas = 1000

// judgePods submits what the controller of a stored workload would. The server
// accepts a Deployment whether or not it will accept the Pods.
func judgePods(change *Change, e *outcome.Object, stored *server.Response) {
	kind := e.Target.Kind
	if workload.PodSpecPath(kind.GroupKind()) == nil || kind.Kind == "Pod" {
		return
	}
	owner := decodeWorkload(e.Target, stored)
	demand := workload.DemandOf(owner)
	pods := podJudge{change: change, entry: e, idle: demand.Idle, explained: sets.New[string]()}

	hasQuota := change.Cluster.HasQuota(e.Target.Namespace)
	replicas, keep := 1, hasQuota && demand.Standing > 0 && !demand.Idle && !e.DryRun
	if hasQuota {
		// The Pods that it has now make way for the new ones.
		change.Cluster.DropPods(e.Target.Namespace, demand.Selector)
	}
	if keep {
		replicas = min(demand.Standing, maxReplicas)
	}

	if between := workload.Intermediate(owner); between != nil {
		owner = between.Object
		// Nothing else can refuse a valid Deployment's ReplicaSet. A Job gets its labels from the server.
		if kind.Kind == "CronJob" || hasQuota || change.Cluster.HasInterceptors() {
			response, ok := pods.submit(*between, false, "its "+targetOf(owner).Kind.Kind)
			if !ok {
				return
			}
			if response.Allowed() {
				owner = decodeWorkload(targetOf(owner), response)
			}
		}
	}
	for n := range replicas {
		what := "its Pods"
		if n > 0 {
			what = fmt.Sprintf("all but %d of its %d Pods", n, demand.Standing)
		}
		for _, submission := range workload.Replica(owner, n) {
			if target := targetOf(submission.Object); target.Kind.Kind != "Pod" && change.Cluster.Has(target) {
				continue // a claim that exists is used as it is
			}
			if _, ok := pods.submit(submission, keep, what); !ok {
				return
			}
		}
	}
}

func targetOf(object workload.Object) server.Target {
	return server.Target{Kind: object.GetObjectKind().GroupVersionKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

func decodeWorkload(target server.Target, response *server.Response) workload.Object {
	object, err := response.Object(target.Kind)
	if err != nil {
		panic(err) // the server encoded it
	}
	return object.(workload.Object)
}

type podJudge struct {
	change *Change
	entry  *outcome.Object
	idle   bool
	// mendedBy is a mutating webhook that would have seen something on the way to the Pod.
	mendedBy string
	// explained holds the kinds of which one object is in the explanation.
	explained sets.Set[string]
}

// submit reports whether the controller could go on. If not, it has added a finding about `what`.
func (p *podJudge) submit(submission workload.Submission, keep bool, what string) (*server.Response, bool) {
	response := p.create(submission, keep)
	e := p.entry
	if kind := targetOf(submission.Object).Kind.Kind; p.change.Trace == trace.Explanation && (!p.explained.Has(kind) || !response.Allowed()) {
		p.explained.Insert(kind)
		heading := trace.Step{Stage: "controller", By: submission.Controller, Message: "creates " + kind + " " + submission.Object.GetName()}
		e.Result.Explanation = slices.Concat(e.Result.Explanation, []trace.Step{heading}, response.Trace.Steps)
	}
	p.change.Observe(e, response)
	if i := slices.IndexFunc(response.Trace.Webhooks, func(hook trace.Webhook) bool { return hook.Mutating }); i >= 0 {
		p.mendedBy = response.Trace.Webhooks[i].String()
	}

	podSpec := objpath.Of(workload.PodSpecPath(e.Target.Kind.GroupKind())...)
	template := podSpec[:len(podSpec)-1]
	if why := p.change.Doubt(e, response); why != nil {
		e.Report(PodsUnknown, template, fmt.Sprintf("%s is stored, but the verdict on %s is unknown: %s", e.Result.About(), what, why.Message))
		return response, false
	}
	if response.Allowed() || response.Code == http.StatusConflict { // a name of our own choosing is taken
		return response, true
	}

	refusal := stable.Sorted(response.Status).Message
	severity, message := finding.Error, fmt.Sprintf("%s is stored, but %s would be refused: %s", e.Result.About(), what, refusal)
	switch {
	case p.mendedBy != "":
		severity, message = finding.Warning, message+"; "+p.mendedBy+" might mend that"
	case p.change.Cluster.MayBeCounted(e.Target, response):
		severity, message = finding.Warning, message+"; its present Pods may be in that usage"
	case p.idle:
		severity, message = finding.Warning, message+"; it makes none until it is scaled up or resumed"
	}
	at := diagnose.Guess(e.Manifest.Object, refusal)
	if !at.HasPrefix(podSpec) {
		at = template
	}
	e.ReportAs(severity, PodsRefused, at, message)
	e.Findings[len(e.Findings)-1].Hint = response.Trace.Hint
	return response, false
}

func (p *podJudge) create(submission workload.Submission, keep bool) *server.Response {
	request := server.Request{
		User: server.ControllerIdentity(submission.Controller), Verb: server.Create, Target: targetOf(submission.Object),
		FieldManager: "kube-controller-manager", FieldValidation: "Ignore", DryRun: !keep, Trace: p.change.Trace,
	}
	if p.change.Shortcuts && !keep {
		if response := p.change.Cluster.CreateNew(request, submission.Object); response != nil {
			return response
		}
	}
	request.Body, _ = json.Marshal(submission.Object) // a built-in object has nothing that JSON cannot hold
	return p.change.Cluster.Do(request)
}
