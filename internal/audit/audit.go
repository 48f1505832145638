// Package audit finds guards that do not guard, and who can forge a label that something trusts.
package audit

import (
	"cmp"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/audit/forgery"
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/engine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Options describes the cluster, and what to look for in it.
type Options struct {
	Cluster     server.Options
	Controllers controller.Settings
	forgery.Settings
	// Severities overrides those of rules.
	Severities map[string]finding.Severity
}

// Audit is one cluster under examination.
type Audit struct {
	options Options
	cluster *server.Server
	// items holds those that are in the cluster: of two with one name, the later.
	items    []*input.Item
	byTarget map[server.Target]*input.Item
	// stateFindings holds what loading the state showed.
	stateFindings []finding.Finding
	// proofs holds the forgery behind each finding that has one.
	proofs map[identity]*forgery.Forgery

	policies      func() []*policy
	forgeries     func() *forgery.Search
	labelFindings func() []finding.Finding
}

// New takes the items as state that exists. One that is no object is a finding.
func New(items []*input.Item, options Options) (*Audit, error) {
	a := &Audit{options: options, byTarget: map[server.Target]*input.Item{}, proofs: map[identity]*forgery.Forgery{}}
	options.Cluster.PartialState = true
	loaded, err := cluster.Load(options.Cluster, items)
	if err != nil {
		return nil, err
	}
	a.cluster, a.stateFindings = loaded.Server, loaded.Findings
	a.index(loaded.Items)
	a.policies, a.labelFindings = sync.OnceValue(a.readPolicies), sync.OnceValue(a.runLabelControllers)
	a.forgeries = sync.OnceValue(func() *forgery.Search {
		return forgery.Find(forgery.Cluster{
			Server: a.cluster, Options: loaded.Options, Controllers: options.Controllers,
			Platform: string(engine.PlatformOf(a.cluster.Engines())), Given: a.given(),
		}, options.Settings)
	})
	return a, nil
}

func (a *Audit) index(items []*input.Item) {
	var kinds []schema.GroupVersionKind
	for _, item := range items {
		kinds = append(kinds, item.Object.GroupVersionKind())
	}
	cluster.Define(a.cluster, kinds...)
	for _, item := range items {
		a.byTarget[a.targetOf(item)] = item
	}
	a.items = slices.DeleteFunc(items, func(item *input.Item) bool { return a.byTarget[a.targetOf(item)] != item })
}

func (a *Audit) targetOf(item *input.Item) server.Target {
	return a.cluster.Canonical(server.TargetOf(item.Object))
}

func (a *Audit) given() []server.Object {
	objects := make([]server.Object, len(a.items))
	for i, item := range a.items {
		objects[i] = item.Object
	}
	return objects
}

// Run applies every rule that is not turned off.
func (a *Audit) Run() *Report {
	report := &Report{Header: input.Header{APIVersion: input.OwnVersion, Kind: "AuditReport"}, Findings: []finding.Finding{}, Objects: len(a.items)}
	for _, rule := range allRules {
		set := a.options.Severities[rule.Name]
		if set == finding.Off {
			continue
		}
		rule.find(a, func(f finding.Finding) {
			f.Rule = rule.Name
			if f.Severity != finding.Note { // information stays so
				f.Severity = cmp.Or(set, f.Severity)
			}
			report.Findings = append(report.Findings, f)
		})
	}
	slices.SortStableFunc(report.Findings, gravestFirst)
	if a.options.Severities[forgeableLabel.Name] != finding.Off {
		report.Owners, report.TrustedLabels = a.forgeries().Owners(), a.forgeries().TrustedLabels()
		report.NotTried = a.forgeries().NotTried()
	}
	return report
}

// at makes a finding about a field of a stored object. It has no place if the object was not read from a file.
func (a *Audit) at(target server.Target, path objpath.Path, severity finding.Severity, message string) finding.Finding {
	f := finding.Finding{Severity: severity, Message: message, Subject: subjectOf(target)}
	if item := a.byTarget[target]; item != nil {
		f.Place = item.Locate(path)
	}
	return f
}

func subjectOf(target server.Target) finding.Subject {
	return finding.Subject{Kind: target.Kind.Kind, Namespace: target.Namespace, Name: target.Name}
}

// Fix returns policies that close the forgeries, having tried them. With static, they are for manifest-based admission.
func (a *Audit) Fix(static bool) (*forgery.Fix, error) {
	return a.forgeries().Fix(static)
}

// missingness says how much it matters that an object is not stored, and puts that in words.
func missingness(certain bool) (finding.Severity, string) {
	if certain {
		return finding.Error, "does not exist"
	}
	return finding.Warning, "is not in the input"
}
