package outcome

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Object is one object of a deployment on its way to a result.
type Object struct {
	// Manifest is the object as its client holds it.
	Manifest deployment.Object
	From     *deployment.Deployment
	// Target has the namespace that the object goes to, once its kind is known.
	Target server.Target
	// DryRun is set when a later file holds the same object, which must not find this one there.
	DryRun bool

	Result   Result
	Findings []finding.Finding
	Effects  []Effect
	// Stored is the server's answer as JSON. It is kept only where it is needed later.
	Stored []byte
}

// New returns an object that is not yet judged or, for a manifest that could not be read, one with its verdict.
func New(manifest deployment.Object, from *deployment.Deployment) *Object {
	o := &Object{Manifest: manifest, From: from}
	result := &o.Result
	result.Source = from.Source
	result.Causes, result.Warnings = []finding.Finding{}, []string{}
	result.Assumptions = append([]finding.Assumption{}, manifest.Assumptions...)

	fault := manifest.Fault
	if fault == nil {
		o.Target = server.TargetOf(manifest.Object)
		result.APIVersion, result.Kind, result.Name = manifest.Object.GetAPIVersion(), manifest.Object.GetKind(), o.Target.Name
		return o
	}
	result.File, result.Line = fault.File, fault.Line
	if fault.IsUnknown() {
		result.SetUnknown(fault)
		return o
	}
	result.Verdict, result.Stage, result.Message, result.Causes = Denied, "parse", fault.Message, []finding.Finding{*fault}
	if from.Source != "" {
		result.Stage = "render"
	}
	return o
}

// IsStored reports whether the cluster now holds this very manifest.
func (o *Object) IsStored() bool {
	return o.Result.Verdict == Allowed && !o.DryRun
}

// Report adds a finding of a rule at a field of the object.
func (o *Object) Report(rule *finding.Rule, at objpath.Path, message string) {
	o.ReportAs(rule.Severity, rule, at, message)
}

// ReportAs is Report with another severity than the rule's own.
func (o *Object) ReportAs(severity finding.Severity, rule *finding.Rule, at objpath.Path, message string) {
	f := rule.At(o.Manifest.Locate(at), message)
	f.Severity, f.Path = severity, at
	o.Findings = append(o.Findings, f)
}

// HasFinding reports whether a rule has a finding at the place of a field.
func (o *Object) HasFinding(rule *finding.Rule, at objpath.Path) bool {
	place := o.Manifest.Locate(at)
	return slices.ContainsFunc(o.Findings, func(f finding.Finding) bool { return f.Rule == rule.Name && f.Place == place })
}

// AddEffect records a change that the object causes.
func (o *Object) AddEffect(effect Effect) {
	effect.Source, effect.Cluster = o.Result.Source, o.Result.Cluster
	o.Effects = append(o.Effects, effect)
}

// Rewrite passes every message about the object through a function.
func (o *Object) Rewrite(rewrite func(string) string) {
	r := &o.Result
	r.Message = rewrite(r.Message)
	for i := range r.Causes {
		cause := &r.Causes[i]
		cause.Field, cause.Message, cause.Hint = rewrite(cause.Field), rewrite(cause.Message), rewrite(cause.Hint)
	}
	for i := range r.Warnings {
		r.Warnings[i] = rewrite(r.Warnings[i])
	}
	for i := range r.Explanation {
		r.Explanation[i].Rewrite(rewrite)
	}
	for i := range o.Findings {
		o.Findings[i].Message = rewrite(o.Findings[i].Message)
	}
}

// OfKinds returns the objects that have one of the kinds.
func OfKinds(objects []*Object, kinds ...schema.GroupVersionKind) []*Object {
	var found []*Object
	for _, o := range objects {
		if slices.Contains(kinds, o.Target.Kind) {
			found = append(found, o)
		}
	}
	return found
}
