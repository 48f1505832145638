package check

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/state"
)

// Options describes the cluster and the client.
type Options struct {
	Version string
	// State holds the objects that exist already.
	State []*input.Item

	User           server.Identity
	Namespace      string
	FieldManager   string
	ForceConflicts bool
	Subresource    string
}

// Run applies manifests to a cluster as `kubectl apply --server-side` would, in dependency order.
func Run(manifests []input.Manifest, options Options) (*Report, error) {
	cluster, err := state.NewServer(server.Options{Version: options.Version, PartialState: true}, options.State)
	if err != nil {
		return nil, err
	}
	report := &Report{APIVersion: "kubeverdict/v1", Kind: "CheckReport", Results: []Result{}, Effects: []Effect{}, Findings: []Finding{}, Skipped: []Skipped{}}
	var entries []*entry
	for _, manifest := range manifests {
		before, skip := len(entries), manifest.Skip
		for _, item := range manifest.Items {
			if kind := item.ToolConfiguration(); kind != "" {
				skip = "configures a tool (" + kind + ")"
			} else {
				entries = append(entries, newEntry(item))
			}
		}
		if len(entries) == before {
			report.Skipped = append(report.Skipped, Skipped{File: manifest.Path, Reason: skip})
		}
	}

	(&applier{cluster: cluster, Options: options, assumed: map[server.Target]bool{}}).apply(entries)

	censor := newCensor(entries, options.State)
	for _, e := range entries {
		censor.clean(e)
		report.Results = append(report.Results, e.result)
		report.Findings = append(report.Findings, e.findings...)
	}
	report.summarize()
	return report, nil
}

// entry is one item on its way to a result.
type entry struct {
	item *input.Item
	// target has the namespace that the object goes to, once its kind is known.
	target server.Target
	// dryRun is set when a later file holds the same object, which must not find this one there.
	dryRun bool
	// force is set when the stored object was exported without its managedFields.
	force bool

	result   Result
	findings []Finding
}

func newEntry(item *input.Item) *entry {
	e := &entry{item: item, result: Result{Causes: []Cause{}, Warnings: []string{}, Assumptions: []string{}}}
	if fault := item.Fault; fault != nil {
		e.result.File, e.result.Line = fault.File, fault.Line
		e.result.Verdict, e.result.Stage, e.result.Message = Denied, "parse", fault.Message
		e.result.Causes = []Cause{{Message: fault.Message, Place: placeOf(fault.Position)}}
		return e
	}
	e.target = server.TargetOf(item.Object)
	e.result.APIVersion, e.result.Kind, e.result.Name = item.Object.GetAPIVersion(), item.Object.GetKind(), e.target.Name
	return e
}

// applier applies one set of objects to one cluster.
type applier struct {
	Options
	cluster *server.Server
	// assumed holds the objects that we put in the cluster because the input refers to them.
	assumed map[server.Target]bool
	// unservedKinds holds for one phase, within which it cannot change.
	unservedKinds map[schema.GroupVersionKind]server.Unserved
}

func (a *applier) apply(entries []*entry) {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.item.Object == nil })
	for _, phase := range a.phases(entries) {
		a.unservedKinds = map[schema.GroupVersionKind]server.Unserved{}
		for _, e := range phase {
			a.address(e)
		}
		a.assume(phase)
		lanes := a.lanes(phase)
		parallel.Each(len(lanes), func(i int) {
			for _, e := range lanes[i] {
				a.judge(e)
			}
		})
	}
}
