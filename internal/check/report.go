// Package check answers what a cluster will do with a set of manifests.
package check

import (
	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// Report is the outcome of a check. Its JSON form is part of the interface.
type Report struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Results has one entry for each object of the input, in file order.
	Results  []Result          `json:"results"`
	Effects  []Effect          `json:"effects"`
	Findings []finding.Finding `json:"findings"`
	Skipped  []input.Skipped   `json:"skipped"`
	// Suppressed holds the problems that a waiver or the baseline accepts. They stay in Results and Findings.
	Suppressed []Problem `json:"suppressed,omitempty"`
	Summary    Summary   `json:"summary"`

	// Problems is all that needs attention, in one shape, for the formats that list it.
	Problems []Problem `json:"-"`
	// Stored holds the allowed objects as the server would store them, if Options.KeepStored is set.
	Stored []server.Object `json:"-"`
}

// Verdict is what the server would do with an object.
type Verdict string

// The verdicts. Unknown means that we cannot tell, and the result's message says why.
const (
	Allowed Verdict = "allowed"
	Denied  Verdict = "denied"
	Unknown Verdict = "unknown"
)

// Result is the verdict on one object, or on a document that does not parse.
type Result struct {
	File       string `json:"file"`
	Line       int    `json:"line"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	// Source names the kustomization or chart that built the object.
	Source string `json:"source,omitempty"`

	Verdict Verdict `json:"verdict"`
	Stage   string  `json:"stage,omitempty"`
	Code    int     `json:"code,omitempty"`
	Reason  string  `json:"reason,omitempty"`
	Message string  `json:"message,omitempty"`
	// Causes has every fault that we could find, also of stages after the one that refused.
	Causes []Cause `json:"causes"`

	Warnings    []string `json:"warnings"`
	Assumptions []string `json:"assumptions"`
	// NotEvaluated names the webhooks that a real server would have called.
	NotEvaluated []string `json:"notEvaluated,omitempty"`
	// Explanation is the request's way through the server, and then that of a workload's first Pod.
	Explanation []trace.Step `json:"explanation,omitempty"`
}

// Cause is one fault of a denied object.
type Cause struct {
	Field   string `json:"field"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
	finding.Place

	fault diagnose.Fault
}

// Effect is a change of labels that a controller would make.
type Effect struct {
	Kind       string            `json:"kind"`
	Name       string            `json:"name"`
	Controller string            `json:"controller"`
	Set        map[string]string `json:"set"`
	Removed    []string          `json:"removed"`
	// Taints and RemovedTaints are written as key=value:Effect.
	Taints        []string `json:"taints,omitempty"`
	RemovedTaints []string `json:"removedTaints,omitempty"`
	// If is set for an effect that our client would not cause, and says which would.
	If string `json:"if,omitempty"`
	// Source names the kustomization or chart that causes it.
	Source string `json:"source,omitempty"`
}

// Summary counts results by verdict, and skipped files.
type Summary struct {
	Allowed int `json:"allowed"`
	Denied  int `json:"denied"`
	Unknown int `json:"unknown"`
	Skipped int `json:"skipped"`
}

func (r *Report) summarize() {
	r.Summary = Summary{Skipped: len(r.Skipped)}
	for _, result := range r.Results {
		switch result.Verdict {
		case Allowed:
			r.Summary.Allowed++
		case Denied:
			r.Summary.Denied++
		case Unknown:
			r.Summary.Unknown++
		}
	}
}

// Subject names the result's object as people do: "Deployment shop/web".
func (r *Result) Subject() string {
	switch {
	case r.Kind == "" && r.Source != "":
		return r.Source
	case r.Kind == "":
		return "the document"
	case r.Name == "":
		return r.Kind
	case r.Namespace == "":
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}
