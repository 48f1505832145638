package workspace

import (
	"slices"

	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
)

// This file says when a root may have a parent that we have not seen, and what follows from that.

func (r *reader) isPartial(t *root) bool {
	return t.releases == nil && !t.deploysItself() && (t.isLeftOver || !r.seesAllOf(t))
}

// seesAllOf reports whether the command line names the whole of the repository that a root leads into.
func (r *reader) seesAllOf(t *root) bool {
	return slices.ContainsFunc(t.seeds, func(s *seed) bool {
		return slices.ContainsFunc(s.leads, func(lead deployer.Lead) bool { return r.isAskedFor(lead.Top) })
	})
}

// isAskedFor reports whether the command line names a real path, or a folder that holds it.
func (r *reader) isAskedFor(resolved string) bool {
	return slices.ContainsFunc(r.paths, func(path string) bool { return path != input.Stdin && confine.Holds(r.files.Real(path), resolved) })
}

// mayHaveParent reports whether there is a sign that a root's objects are not meant to be applied as they stand.
func (r *reader) mayHaveParent(t *root, roots []*root) bool {
	deploysFolders := func(other *root) bool { return len(other.reach.Uses) > 0 }
	isSpare := !deploysFolders(t) && slices.ContainsFunc(roots, deploysFolders)
	return t.isLeftOver || r.isPartial(t) && (isSpare || r.isPartOfCheckout(t))
}

// isPartOfCheckout reports whether a root was found in a folder that is less than its whole checkout.
func (r *reader) isPartOfCheckout(t *root) bool {
	checkout := r.files.Checkout(t.folder)
	isNamed := func(s *seed) bool { return s.manifest.Named }
	return checkout != "" && !r.isAskedFor(checkout) && !slices.ContainsFunc(t.seeds, isNamed)
}

// parentOf returns the hole of a root that something which we have not seen may patch.
func (r *reader) parentOf(t *root) sight.Holes {
	if !r.isPartial(t) {
		return nil
	}
	return sight.Holes{sight.Without(finding.NotBuilt, "a parent's patch")}
}

// parentsFields are those of a custom resource's spec, which people often set once, in a parent's patch.
var parentsFields = sight.Hole{
	Sort: sight.Fields, Path: objpath.Of("spec"), What: "a parent's patch",
	Doubt: finding.Doubt{Label: "lack required fields that a parent's patches may supply", Remedy: "check them with the root that deploys them"},
}

func allowForParent(d deployment.Deployment) {
	for _, object := range d.Objects {
		if object.Object != nil && !scheme.Scheme.IsGroupRegistered(object.Object.GroupVersionKind().Group) {
			object.Lack(parentsFields)
		}
	}
}
