package check

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubeverdict/kubeverdict/internal/accessdiff"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// AccessChange is what one subject gains and loses in one cluster.
type AccessChange struct {
	accessdiff.Entry
	Cluster string `json:"cluster,omitempty"`
}

// touchesAccess reports whether either revision has a role or a binding. If not, there is nothing to compare.
func (d *destination) touchesAccess() bool {
	return slices.ContainsFunc(objectsOf(slices.Concat(d.base, d.current)), func(o *outcome.Object) bool { return o.Target.Kind.Group == rbacv1.GroupName })
}

// compareAccess must be called while the cluster holds the change.
func (d *destination) compareAccess(target *server.Server, before accessdiff.Access) {
	// A binding that left the repository is meant to be gone, also where nothing prunes it.
	for _, removal := range d.removals {
		if removal.Object.Target.Kind.Group == rbacv1.GroupName && removal.Refusal == "" && !removal.Object.Manifest.Kept {
			target.Drop(removal.Object.Target)
		}
	}
	diff := accessdiff.Compare(before, accessdiff.Capture(target))
	for _, entry := range diff.Entries {
		d.access = append(d.access, AccessChange{Entry: entry, Cluster: d.cluster})
	}
	touched := map[server.Target]*outcome.Object{}
	for _, o := range objectsOf(d.current) {
		if twin := d.earlier[o]; o.Target.Kind.Group == rbacv1.GroupName && (twin == nil || differs(twin, o)) {
			touched[o.Target] = o
		}
	}
	d.findings = append(d.findings, diff.Findings(func(object server.Target, field objpath.Path) (finding.Place, bool) {
		if o := touched[object]; o != nil {
			return o.Manifest.Locate(field), true
		}
		return finding.Place{}, false
	})...)
}
