package check

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
	"github.com/kubeverdict/kubeverdict/internal/redact"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
	"github.com/kubeverdict/kubeverdict/internal/workspace"
)

// Options describes the cluster, the client, and what to report.
type Options struct {
	Cluster server.Options
	// State holds the objects that exist already.
	State       []*input.Item
	Controllers controller.Settings

	User           server.Identity
	Namespace      string
	FieldManager   string
	ForceConflicts bool
	Subresource    string
	// ClientSide models plain `kubectl apply`, not `kubectl apply --server-side`.
	ClientSide bool
	// FieldValidation is Strict, Warn or Ignore; empty means Strict.
	FieldValidation string

	// Skip, if set, gives the reason to leave an object out, or "".
	Skip func(*input.Item) string
	// Severities overrides those of rules.
	Severities map[string]finding.Severity
	KeepStored bool
	// NoShortcuts sends every request the whole way. Tests hold the shortcuts to it.
	NoShortcuts bool
	// Trace is trace.Explanation to give each result its Explanation.
	Trace trace.Level
	// Progress, if set, is told of each object that is judged. It is called from several goroutines.
	Progress func(done, total int)
}

// Checker holds the cluster that manifests are applied to.
type Checker struct {
	Options
	cluster *server.Server
}

// New builds the cluster and loads its state.
func New(options Options) (*Checker, error) {
	options.Cluster.PartialState = true
	cluster, err := cluster.New(options.Cluster, options.State)
	if err != nil {
		return nil, err
	}
	return &Checker{Options: options, cluster: cluster.Server}, nil
}

// APIVersions lists what the cluster serves.
func (c *Checker) APIVersions() []string {
	return c.cluster.APIVersions()
}

// Run applies each unit of a repository to its own copy of the cluster, in
// dependency order. If base is not nil, the unit's counterpart there goes first.
// A Checker runs once.
func (c *Checker) Run(current, base *workspace.Repository) *Report {
	report := &Report{
		APIVersion: input.OwnVersion, Kind: "CheckReport",
		Results: []Result{}, Effects: []Effect{}, Findings: []finding.Finding{}, Skipped: append([]input.Skipped{}, current.Skipped...),
	}
	units, entries := c.plan(current, base, report)
	c.warmUp(entries)
	library := newLibrary(current, base)
	c.defineKnownKinds(units, library)
	c.applyUnits(units, library, len(entries))

	others := slices.Clone(c.State)
	for _, u := range units {
		for _, e := range u.earlier {
			others = append(others, e.item)
		}
	}
	for _, e := range entries {
		others = append(others, e.item)
	}
	censor := redact.New(others, findParams(others).haveKind(secretKind))
	report.Results = slices.Grow(report.Results, len(entries))
	for _, e := range entries {
		e.noteOddities()
		e.rewrite(censor.For(finding.Subject{Kind: e.result.Kind, Name: e.result.Name}, e.item.Object))
		report.add(e, c.Severities)
		if c.KeepStored && e.result.Verdict == Allowed {
			report.Stored = append(report.Stored, censor.Stored(e.item.Object, e.stored))
		}
	}
	report.summarize()
	return report
}

// warmUp builds the API groups that the input uses on all cores, rather than one by one as each is met.
func (c *Checker) warmUp(entries []*entry) {
	var kinds []schema.GroupVersionKind
	for _, e := range entries {
		if !slices.ContainsFunc(kinds, func(kind schema.GroupVersionKind) bool { return kind.Group == e.target.Kind.Group }) {
			kinds = append(kinds, e.target.Kind)
		}
	}
	parallel.Each(len(kinds), func(i int) { c.cluster.Resolve(kinds[i]) })
}

// entry is one item on its way to a result.
type entry struct {
	item *input.Item
	// file is the plain file that holds it; zero for the output of a build.
	file input.File
	// target has the namespace that the object goes to, once its kind is known.
	target server.Target
	// dryRun is set when a later file holds the same object, which must not find this one there.
	dryRun bool
	// force is set when the stored object was exported without its managedFields.
	force bool
	// recreated is set when whatever deploys the object would delete it rather than fail to change it.
	recreated bool
	// untracked is set when no other entry names the object, and nothing can observe who owns its fields.
	untracked bool

	result   Result
	findings []finding.Finding
	effects  []Effect
	// stored is the server's answer, where it is needed later.
	stored []byte
}

func newEntry(item *input.Item, unit *workspace.Unit) *entry {
	e := &entry{item: item, file: unit.Files[item.Document.File]}
	e.result = Result{Source: unit.Source, Causes: []Cause{}, Warnings: []string{}, Assumptions: []string{}}
	for _, assumption := range item.Assumptions {
		e.result.Assumptions = append(e.result.Assumptions, assumption.String())
	}
	fault := item.Fault
	switch {
	case fault == nil:
		e.target = server.TargetOf(item.Object)
		e.result.APIVersion, e.result.Kind, e.result.Name = item.Object.GetAPIVersion(), item.Object.GetKind(), e.target.Name
		return e
	case fault.IsUnknown():
		e.result.Verdict = Unknown
	default:
		e.result.Verdict, e.result.Stage = Denied, "parse"
		if unit.Source != "" {
			e.result.Stage = "render"
		}
		e.result.Causes = []Cause{{Message: fault.Message, Place: fault.Place}}
	}
	e.result.File, e.result.Line, e.result.Message = fault.File, fault.Line, fault.Message
	return e
}
