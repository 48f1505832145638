package check

import (
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
	"github.com/kubeverdict/kubeverdict/internal/workspace"
)

// unit holds the objects that go to one copy of the cluster, and those of the base that go before them.
type unit struct {
	objects, earlier []*entry
}

// plan returns the units that have objects, and every entry in the order of the report.
func (c *Checker) plan(current, base *workspace.Repository, report *Report) (units []unit, all []*entry) {
	forced := forcedFolders(current)
	for _, source := range current.Units {
		var u unit
		made := make([]*entry, len(source.Items))
		parallel.Each(len(made), func(i int) {
			if made[i] = newEntry(source.Items[i], source); made[i].item.Object != nil {
				made[i].recreated = isRecreated(made[i].item, source, forced)
			}
		})
		for _, e := range made {
			item := e.item
			if item.Object != nil && c.Skip != nil {
				if reason := c.Skip(item); reason != "" {
					report.Skipped = append(report.Skipped, input.Skipped{File: item.Locate(nil).File, Reason: reason})
					continue
				}
			}
			all = append(all, e)
			if item.Object != nil {
				u.objects = append(u.objects, e)
			}
		}
		if len(u.objects) == 0 {
			continue
		}
		if before := counterpart(source, current, base); before != nil {
			for _, item := range before.Items {
				if item.Object != nil {
					u.earlier = append(u.earlier, newEntry(item, before))
				}
			}
		}
		units = append(units, u)
	}
	return units, all
}

// applyUnits lends each unit the CRDs of the others. Units with none of their
// own share one loan, because serving a large CRD is slow to set up.
func (c *Checker) applyUnits(units []unit, library library, total int) {
	var groups [][]unit
	var borrowers []unit
	for _, u := range units {
		if len(u.definedKinds()) > 0 {
			groups = append(groups, []unit{u})
		} else {
			borrowers = append(borrowers, u)
		}
	}
	if len(borrowers) > 0 {
		groups = append(groups, borrowers)
	}

	var done atomic.Int64
	judged := func() {
		if c.Progress != nil {
			c.Progress(int(done.Add(1)), total)
		}
	}
	inCopies(c.cluster, groups, func(group []unit) {
		library.lend(c.cluster, group)
		inCopies(c.cluster, group, func(u unit) {
			a := &applier{Checker: c, assumed: map[server.Target]bool{}, judged: judged}
			a.applyBase(u.earlier)
			a.apply(u.objects)
			if c.Trace == trace.Explanation {
				u.placePolicies(c.State)
			}
		})
	})
}

func (u unit) placePolicies(existing []*input.Item) {
	items := slices.Clone(existing)
	for _, e := range u.all() {
		items = append(items, e.item)
	}
	policies := cluster.FindPolicies(items...)
	for _, e := range u.objects {
		policies.Place(e.result.Explanation)
	}
}

// inCopies undoes each part's writes before the next. Those of the last need no undoing.
func inCopies[T any](cluster *server.Server, parts []T, apply func(T)) {
	for i, part := range parts {
		if i == len(parts)-1 {
			apply(part)
			return
		}
		rollback := cluster.Checkpoint()
		apply(part)
		rollback()
	}
}

// applier applies one set of objects to one cluster.
type applier struct {
	*Checker
	// isBase is set for the earlier manifests, whose verdicts nobody reads.
	isBase bool
	// shortcuts is set if the server may skip field tracking for what is not applied again.
	shortcuts bool
	// earlier holds them once they are applied, and versions the same by object.
	earlier  []*entry
	versions map[identity][]*entry
	judged   func()

	// assumed holds the objects that we put in the cluster because the input refers to them.
	assumed map[server.Target]bool
	// unservedKinds holds for one phase, within which it cannot change.
	unservedKinds map[schema.GroupVersionKind]server.Unserved
}

func (a *applier) apply(entries []*entry) {
	a.planShortcuts(entries)
	runLabelControllers := a.watchLabels(entries)
	for at, inPhase := range a.phases(entries) {
		if at == int(phaseWorkloads) {
			runLabelControllers()
		}
		a.unservedKinds = map[schema.GroupVersionKind]server.Unserved{}
		for _, e := range inPhase {
			a.address(e)
		}
		markRepeats(inPhase)
		a.assume(inPhase)
		lanes := a.lanes(a.judgeAgainstOwnBase(inPhase))
		parallel.Each(len(lanes), func(i int) {
			for _, e := range lanes[i] {
				a.judge(e)
				e.release(phase(at))
				a.judged()
			}
		})
	}
}
