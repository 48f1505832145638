package check

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/accessdiff"
	"github.com/kubeverdict/kubeverdict/internal/apply"
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/running"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/builtin"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// run applies destinations to clusters.
type run struct {
	Options
	servers    *cluster.Servers
	resolver   cluster.Resolver
	validSpecs *builtin.ValidSpecs
	hasBase    bool
	files      rule.Files
	// unsent holds the manifests that nobody is known to send.
	unsent []*input.Item
}

// quiet returns a run that shows no progress, for objects that are judged again.
func (r *run) quiet() *run {
	again := *r
	again.Progress = nil
	return &again
}

// judge gives each object its result, and returns what is wrong with the state of the clusters.
func (r *run) judge(ctx context.Context, destinations []*destination) (stateFindings []finding.Finding, _ error) {
	groups, err := r.group(destinations)
	if err != nil {
		return nil, err
	}
	options := r.sending(destinations)
	failures := make([]error, workersFor(destinations))
	parallel.Each(len(failures), func(worker int) {
		servers := r.servers
		if worker > 0 {
			servers = &cluster.Servers{Options: r.servers.Options}
		}
		for _, g := range groups {
			failures[worker] = cmp.Or(failures[worker], r.share(ctx, servers, g, options))
		}
	})
	for _, g := range groups {
		stateFindings = withNew(stateFindings, g.stateFindings)
	}
	return stateFindings, cmp.Or(failures...)
}

// workersFor says how many destinations to judge side by side. Each worker needs servers of its own, which only many objects repay.
func workersFor(destinations []*destination) int {
	const objectsPerWorker, most = 300, 4
	total, largest := 0, 0
	for _, d := range destinations {
		count := len(apply.ObjectsOf(d.toSend(d.present.batches)))
		total, largest = total+count, max(largest, count)
	}
	return min(1+(total-largest)/objectsPerWorker, runtime.GOMAXPROCS(0), most)
}

// share judges those of a group's destinations that no other worker has taken.
func (r *run) share(ctx context.Context, servers *cluster.Servers, g *group, options apply.Options) error {
	at := g.take()
	if at < 0 {
		return nil
	}
	target, err := servers.For(g.destinations[at].Cluster)
	if err != nil {
		return err
	}
	servers.Use(target)
	isCustom := func(kind schema.GroupVersionKind) bool {
		return !server.IsBuiltinGroup(kind.Group) || kind.GroupKind() == cluster.DefinitionKind
	}
	if !r.NoShortcuts && slices.ContainsFunc(g.kinds, isCustom) {
		target.RememberValidDefinitions(r.validSpecs)
	}
	if at == 0 {
		g.stateFindings = slices.Concat(target.Findings, target.InvalidDefinitions(g.kinds))
	}
	// Building the API groups on all cores is quicker than one by one, as each is met. Two kinds of one group would wait for each other.
	var oneOfEach []schema.GroupVersionKind
	for _, kind := range g.kinds {
		if !slices.ContainsFunc(oneOfEach, func(other schema.GroupVersionKind) bool { return other.Group == kind.Group }) {
			oneOfEach = append(oneOfEach, kind)
		}
	}
	parallel.Each(len(oneOfEach), func(i int) { target.Resolve(oneOfEach[i]) })
	loan := r.resolver.Loan(target.Server)
	if len(g.destinations) > 1 {
		loan.Supply(g.kinds, nil)
	}
	for at >= 0 && ctx.Err() == nil {
		rollback := target.Checkpoint()
		r.apply(target, loan.Clone(), g.destinations[at], options)
		if at = g.take(); at >= 0 { // The last one's writes wait for the next use, which most processes never make.
			rollback()
		}
	}
	return ctx.Err()
}

// withNew adds the findings on the state that some do not have yet, since clusters share it.
func withNew(known, found []finding.Finding) []finding.Finding {
	for _, f := range found {
		if !slices.ContainsFunc(known, func(other finding.Finding) bool { return other.Rule == f.Rule && other.Place == f.Place }) {
			known = append(known, f)
		}
	}
	return known
}

func (r *run) sending(destinations []*destination) apply.Options {
	options := apply.Options{
		Kubectl: r.Kubectl, User: r.User, Subresource: r.Subresource, Controllers: controller.All(r.Controllers),
		Trace: r.Trace, KeepStored: r.KeepStored, NoShortcuts: r.NoShortcuts,
		Observe: func(exchange apply.Exchange) {
			if r.Refused != nil && !exchange.Response.Allowed() && exchange.Response.Stage() == server.StageValidation {
				r.Refused(exchange.Object.Target.Kind.GroupKind())
			}
			rule.Run(rules, &rule.Pass{Answer: &exchange})
		},
	}
	if r.Progress != nil {
		var done atomic.Int64
		total := 0
		for _, d := range destinations {
			total += len(apply.ObjectsOf(d.toSend(d.present.batches)))
		}
		options.Judged = func() { r.Progress(int(done.Add(1)), total) }
	}
	return options
}

// group is some destinations that start from the same server, and share one loan of CRDs, because serving a large one is slow to set up.
type group struct {
	destinations []*destination
	// kinds holds those that they use.
	kinds []schema.GroupVersionKind
	// taken counts the destinations that workers have begun.
	taken         atomic.Int64
	stateFindings []finding.Finding
}

// take returns the index of the next destination, or -1.
func (g *group) take() int {
	if at := int(g.taken.Add(1)) - 1; at < len(g.destinations) {
		return at
	}
	return -1
}

// group keeps apart each destination that brings a CRD.
func (r *run) group(destinations []*destination) ([]*group, error) {
	var groups []*group
	borrowers := map[*cluster.Cluster]*group{}
	for _, d := range destinations {
		target, err := r.servers.For(d.Cluster)
		switch {
		case err != nil:
			return nil, err
		case slices.ContainsFunc(d.toSend(d.batches()), apply.Batch.DefinesKinds):
			groups = append(groups, &group{destinations: []*destination{d}})
			continue
		case borrowers[target] == nil:
			borrowers[target] = &group{}
			groups = append(groups, borrowers[target])
		}
		borrowers[target].destinations = append(borrowers[target].destinations, d)
	}
	for _, g := range groups {
		var all apply.Batch
		for _, d := range g.destinations {
			all.Objects = append(all.Objects, apply.ObjectsOf(d.toSend(d.batches()))...)
		}
		g.kinds = all.UsedKinds()
	}
	return groups, nil
}

func (r *run) apply(target *cluster.Cluster, loan *cluster.Loan, d *destination, options apply.Options) {
	for _, item := range d.Lent {
		if !target.Has(server.TargetOf(item.Object)) && target.Load(item.Object) == nil && len(d.present.objects) > 0 {
			d.present.objects[0].Result.Assume(finding.Assume("the SCC grants of the repository's other builds are in place"))
		}
	}
	session := apply.NewSession(target, loan, d.Sight, options)
	r.nameUnsent(d)
	session.ApplyBase(d.toSend(d.earlier.batches))
	passOver := func(sent revision) *rule.Pass {
		return &rule.Pass{Cluster: target, Batches: sent.batches, Namespace: r.Kubectl.Namespace, IsBootstrapped: d.IsBootstrapped, Unsent: r.unsent}
	}
	if r.hasBase { // This shows most of the base's own findings, which saves judging it as a change to itself.
		rule.Run(running.Rules, passOver(d.earlier))
	}
	var before *accessdiff.Access
	if r.hasBase && d.touchesAccess() {
		before = new(accessdiff.Capture(target.Server))
	}
	noteNextPods, noteNodes := watchNextPods(session, target.Items, d.present.batches), running.Watch(target.Server)
	removals := session.ApplyChange(d.toSend(d.present.batches))
	if r.hasBase {
		d.comparison = &rule.Earlier{Batches: d.earlier.batches, Twin: d.twins(), Removals: removals, Files: r.files}
	}
	if before != nil {
		d.comparison.Access = accessdiff.Compare(*before, accessAfter(target.Server, removals))
	}
	for _, o := range slices.Concat(d.earlier.objects, d.present.objects) {
		if o.Manifest.Object != nil && o.Manifest.IsFirst() {
			o.Findings = append(o.Findings, o.Manifest.Document.Oddities()...)
		}
	}
	d.earlier.weighUnsent()
	d.present.weighUnsent()
	pass := passOver(d.present)
	pass.Base = d.comparison
	noteNodes(pass)
	noteNextPods(pass)
	rule.Run(rules, pass)
	d.present.weighUnsent()
	d.present.findings = append(d.present.findings, pass.Findings...)
	if r.Trace == trace.Explanation {
		policies := cluster.FindPolicies(d.items()...)
		for _, o := range d.present.objects {
			policies.Place(o.Result.Explanation)
		}
	}
}
