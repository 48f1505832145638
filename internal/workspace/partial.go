package workspace

import (
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
)

// This file says when a root may have a parent that we have not seen, and what follows from that.

// seesAllOf reports whether the command line names the whole of the repository that a root leads into.
func (r *reader) seesAllOf(t *root) bool {
	for _, s := range t.seeds {
		for _, lead := range s.leads {
			if slices.ContainsFunc(r.paths, func(path string) bool { return path != input.Stdin && confine.Holds(r.files.Real(path), lead.Top) }) {
				return true
			}
		}
	}
	return false
}

// isPartOfCheckout reports whether a root was found in a folder that is less than its whole checkout.
func (r *reader) isPartOfCheckout(t *root) bool {
	checkout := r.files.Checkout(t.folder)
	isWhole := func(path string) bool { return confine.Holds(r.files.Real(path), checkout) }
	isNamed := func(s *seed) bool { return s.manifest.Named }
	return checkout != "" && !slices.ContainsFunc(r.paths, isWhole) && !slices.ContainsFunc(t.seeds, isNamed)
}

var incomplete = finding.Doubt{
	Label:  "lack required fields that a parent's patches may supply",
	Remedy: "check them with the root that deploys them",
}

// doubtIncomplete keeps a followed object from being denied for the fields that people set once, in its parent.
func (r *reader) doubtIncomplete(items []*input.Item) {
	for _, item := range items {
		if r.follower.For(item) == nil {
			continue
		}
		kind := item.Object.GroupVersionKind()
		definition, _ := Definition(kind.GroupKind(), []string{kind.Version})
		if definition == nil {
			continue
		}
		spec, _ := item.Object.Object["spec"].(map[string]any)
		required := definition.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Required
		if slices.ContainsFunc(required, func(field string) bool { return spec[field] == nil }) {
			item.Doubt = &incomplete
		}
	}
}
