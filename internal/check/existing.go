package check

import (
	"cmp"
	"context"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/apply"
	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// This file tells the problems that the base has too from those that the change brings.

// problem is the same for one fault in two revisions.
type problem struct {
	finding.Key
	// within names the deployment and the file of a fault that is about no object.
	within string
}

// eachProblem visits those of a revision, each with its flag, and with its object if it has one.
func (r *revision) eachProblem(visit func(p problem, severity finding.Severity, existing *bool, o *outcome.Object)) {
	for _, o := range r.objects {
		key := func(f finding.Finding) problem {
			if f.Subject = cmp.Or(o.Result.Subject, f.Subject); f.Subject.Kind == "" {
				return problem{f.Key(), o.From.Key + " " + o.Manifest.File.Relative}
			}
			return problem{Key: f.Key()}
		}
		if o.Result.Verdict == outcome.Unknown {
			visit(key(finding.Unknown.At(finding.Place{}, "")), finding.Note, &o.Result.Existing, o)
		}
		for _, findings := range [][]finding.Finding{o.Result.Causes, o.Findings} {
			for i, f := range findings {
				visit(key(f), f.Severity, &findings[i].Existing, o)
			}
		}
	}
	for i, f := range r.findings {
		visit(problem{Key: f.Key()}, f.Severity, &r.findings[i].Existing, nil)
	}
}

// markExisting flags each of the change's problems for which a revision of the base has one like it, as grave, if it counts.
func (d *destination) markExisting(base *revision, counts func(problem, *outcome.Object) bool) {
	known, wasMeant := map[problem][]finding.Severity{}, map[*deployment.Deployment]bool{}
	for _, from := range base.sent {
		wasMeant[from.Deployment] = !d.IsDistinct || from.origin.IsDistinct
	}
	base.eachProblem(func(p problem, severity finding.Severity, _ *bool, o *outcome.Object) {
		if o == nil || wasMeant[o.From] { // A fault is new to a cluster that only now gets its object.
			known[p] = append(known[p], severity)
		}
	})
	// What is flagged already takes its match first.
	for _, flagged := range []bool{true, false} {
		d.present.eachProblem(func(p problem, severity finding.Severity, existing *bool, o *outcome.Object) {
			at := slices.IndexFunc(known[p], func(was finding.Severity) bool { return was.Compare(severity) >= 0 })
			if *existing == flagged && at >= 0 && counts(p, o) {
				*existing, known[p] = true, slices.Delete(known[p], at, at+1)
			}
		})
	}
}

// compare flags what the base has too. The base was only put in place, as an administrator, and made no Pods.
// So where that leaves a problem open, the base is also judged as a change to itself.
func (r *run) compare(ctx context.Context, destinations []*destination) error {
	var controls []*destination
	controlled := map[*destination]*destination{}
	for _, d := range destinations {
		d.markExisting(&d.earlier, func(_ problem, o *outcome.Object) bool {
			return o == nil || !o.Result.Doubt.Incomplete || !isTouched(o.From, d.present.batches, d.comparison)
		})
		isOpen := false
		d.present.eachProblem(func(p problem, _ finding.Severity, existing *bool, o *outcome.Object) {
			isOpen = isOpen || !*existing && d.mayHaveHad(p, o)
		})
		if isOpen {
			control := d.control(r.Skip)
			controls, controlled[control] = append(controls, control), d
		}
	}
	if _, err := r.quiet().judge(ctx, controls); err != nil {
		return err
	}
	for control, d := range controlled {
		d.markExisting(&control.present, d.mayHaveHad)
	}
	return nil
}

// mayHaveHad reports whether a problem could be the base's, though it did not show when that was put in place.
// A changed object's own verdict is on a new request, whatever the same request for the old one would get.
func (d *destination) mayHaveHad(p problem, o *outcome.Object) bool {
	twin := d.twin(o)
	isVerdict := p.Rule == finding.Denied.Name || p.Rule == finding.Unknown.Name
	if twin == nil || o.Result.Doubt.Incomplete || !Applies(p.Rule, false) {
		return false
	}
	return !isVerdict || !differs(twin, o) && !d.failsOnlyWhenResent(o)
}

// failsOnlyWhenResent reports whether an object that was valid when the base sent it is invalid now that
// a change to its deployment's files has it sent again, as a chart's new version does.
func (d *destination) failsOnlyWhenResent(o *outcome.Object) bool {
	files := d.comparison.Files
	return o.Result.Stage == string(server.StageValidation) && files != nil && inputsDiffer(o.From, files)
}

// control returns a destination whose change is this one's base.
func (d *destination) control(skip func(*input.Item) string) *destination {
	before := *d.Cluster
	before.Lent = d.earlier.sent[0].origin.Lent
	control := newDestination(&before, d.earlier.sent, d.earlier.sent, skip)
	control.selection = d.selection
	return control
}

// isTouched reports whether the change touches a deployment: its objects, its files, or the object that asks for it.
func isTouched(present *deployment.Deployment, batches []apply.Batch, base *rule.Earlier) bool {
	for _, batch := range batches {
		for _, o := range batch.Objects {
			isOwn := o.From == present && !o.Manifest.Implied || o.Manifest.Item == present.Declared
			if twin := base.Twin[o]; isOwn && (twin == nil || differs(twin, o)) {
				return true
			}
		}
	}
	if present.IsWhole() {
		return slices.ContainsFunc(base.Removals, func(removal apply.Removal) bool { return removal.Object.Result.Source == present.Source })
	}
	return base.Files == nil || inputsDiffer(present, base.Files)
}
