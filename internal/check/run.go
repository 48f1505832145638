package check

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/accessdiff"
	"github.com/kubeverdict/kubeverdict/internal/apply"
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// run applies destinations to clusters.
type run struct {
	resolver cluster.Resolver
	options  apply.Options
	hasBase  bool
}

// applyGroup gives each destination its own copy of the cluster. The last one's writes are left for the caller to undo.
func (r run) applyGroup(target *cluster.Cluster, group []*destination) {
	loan := r.resolver.Loan(target.Server)
	if len(group) > 1 {
		var kinds []schema.GroupVersionKind
		for _, d := range group {
			for _, batch := range slices.Concat(d.base, d.current) {
				kinds = append(kinds, batch.UsedKinds()...)
			}
		}
		loan.Supply(kinds, nil)
	}
	for _, d := range group[:len(group)-1] {
		rollback := target.Checkpoint()
		r.apply(target, loan.Clone(), d)
		rollback()
	}
	r.apply(target, loan, group[len(group)-1])
}

func (r run) apply(target *cluster.Cluster, loan *cluster.Loan, d *destination) {
	session := apply.NewSession(target, loan, r.options)
	session.ApplyBase(d.base)
	var access *accessdiff.Access
	if r.hasBase && d.touchesAccess() {
		access = new(accessdiff.Capture(target.Server))
	}
	d.removals = session.ApplyChange(d.current)
	if r.hasBase {
		d.pairWithBase()
		compare(d)
	}
	if access != nil {
		d.compareAccess(target.Server, *access)
	}
	if r.options.Trace == trace.Explanation {
		placePolicies(target, d)
	}
}

// placePolicies gives the steps of explanations the file and line of their policies.
func placePolicies(target *cluster.Cluster, d *destination) {
	policies := cluster.FindPolicies(slices.Concat(target.Items, itemsOf(d.base), itemsOf(d.current))...)
	for _, batch := range d.current {
		for _, o := range batch.Objects {
			policies.Place(o.Result.Explanation)
		}
	}
}
