// Package check answers what a cluster will do with a repository's manifests.
package check

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/apply"
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
	"github.com/kubeverdict/kubeverdict/internal/workspace"
)

// Options describes the cluster, the client, and what to report.
type Options struct {
	Cluster server.Options
	// State holds the objects that exist already, in every cluster.
	State []*input.Item
	// StateOf holds, by a cluster's name, the objects that exist in that one alone.
	StateOf map[string][]*input.Item
	// Suppliers make the CRDs that neither the repository nor the state has.
	Suppliers []cluster.Supplier
	// Unlisted, if set, reports whether a pull has found no schema for a kind.
	Unlisted    func(schema.GroupVersionKind) bool
	Controllers controller.Settings

	// Kubectl is the client of the objects that no deployer names.
	Kubectl     deployment.Client
	User        server.Identity
	Subresource string

	// Skip, if set, gives the reason to leave an object out, or "".
	Skip func(*input.Item) string
	// Severities overrides those of rules.
	Severities map[string]finding.Severity
	// KeepStored fills in Report.Stored.
	KeepStored bool
	// NoShortcuts sends every request the whole way. Tests hold the shortcuts to it.
	NoShortcuts bool
	// Trace is trace.Explanation to give each result its Explanation.
	Trace trace.Level
	// Progress, if set, is told of each object that is judged. It is called from several goroutines.
	Progress func(done, total int)
}

// Checker holds the clusters that manifests are applied to. It can run any number of times, one run at a time.
type Checker struct {
	options Options
	// common has the state that every cluster has.
	common *cluster.Cluster
	// named holds the clusters that have state of their own.
	named map[string]*cluster.Cluster
	// undo puts the clusters back. It waits for the next run, since most processes make only one.
	undo []func()
}

// New builds the clusters and loads their state.
func New(options Options) (*Checker, error) {
	options.Cluster.PartialState = true
	c := &Checker{options: options, named: map[string]*cluster.Cluster{}}
	var err error
	for _, name := range slices.Sorted(maps.Keys(options.StateOf)) {
		if c.named[name], err = cluster.New(options.Cluster, slices.Concat(options.State, options.StateOf[name])); err != nil {
			return nil, err
		}
	}
	c.common, err = cluster.New(options.Cluster, options.State)
	return c, err
}

// APIVersions lists what every cluster serves.
func (c *Checker) APIVersions() []string {
	c.reset()
	return c.common.APIVersions()
}

func (c *Checker) clusterNamed(name string) *cluster.Cluster {
	if name == "" {
		return c.common
	}
	return cmp.Or(c.named[name], c.named[path.Base(name)], c.common)
}

func (c *Checker) reset() {
	for _, undo := range slices.Backward(c.undo) {
		undo()
	}
	c.undo = nil
}

// Run applies the deployments of a workspace to their clusters. If base is not nil, its deployments go first.
func (c *Checker) Run(current, base *workspace.Workspace) *Report {
	c.reset()
	plan := newPlan(current, base, c.options)
	warmUp(c.common.Server, plan.objects)

	plan.findings = slices.Concat(c.stateFindings(plan), plan.findings)

	var done atomic.Int64
	run := run{hasBase: plan.hasBase, resolver: cluster.Resolver{Repository: plan.library, Suppliers: c.options.Suppliers, Unlisted: c.options.Unlisted}, options: apply.Options{
		Kubectl: c.options.Kubectl, User: c.options.User, Subresource: c.options.Subresource, Controllers: controller.All(c.options.Controllers),
		Trace: c.options.Trace, KeepStored: c.options.KeepStored, NoShortcuts: c.options.NoShortcuts, Observe: observe,
	}}
	if progress := c.options.Progress; progress != nil {
		run.options.Judged = func() { progress(int(done.Add(1)), len(plan.objects)) }
	}
	for _, group := range plan.groups(func(name string) bool { return c.clusterNamed(name) != c.common }) {
		target := c.clusterNamed(group[0].cluster)
		c.reset()
		c.undo = append(c.undo, target.Checkpoint())
		run.applyGroup(target, group)
	}
	return c.report(plan)
}

// warmUp builds the API groups that the input uses on all cores, rather than one by one as each is met.
func warmUp(target *server.Server, objects []*outcome.Object) {
	var kinds []schema.GroupVersionKind
	for _, o := range objects {
		if !slices.ContainsFunc(kinds, func(kind schema.GroupVersionKind) bool { return kind.Group == o.Target.Kind.Group }) {
			kinds = append(kinds, o.Target.Kind)
		}
	}
	parallel.Each(len(kinds), func(i int) { target.Resolve(kinds[i]) })
}

// stateFindings returns what is wrong with the state of each cluster, and with the CRDs there that the plan uses.
func (c *Checker) stateFindings(plan *plan) []finding.Finding {
	used := sets.New[schema.GroupKind]()
	for _, o := range plan.objects {
		used.Insert(o.Target.Kind.GroupKind())
	}
	clusters := []*cluster.Cluster{c.common}
	for _, name := range slices.Sorted(maps.Keys(c.named)) {
		clusters = append(clusters, c.named[name])
	}
	var findings []finding.Finding
	for _, loaded := range clusters {
		for _, f := range slices.Concat(loaded.Findings, loaded.InvalidDefinitions(used)) {
			if !slices.ContainsFunc(findings, func(other finding.Finding) bool { return other.Rule == f.Rule && other.Place == f.Place }) {
				findings = append(findings, f)
			}
		}
	}
	return findings
}
