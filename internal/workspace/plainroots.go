package workspace

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/input"
)

// plainRoots groups the plain files that are neither claimed nor followed yet. A folder is one root, and takes
// in those below it. The folders that lead to nothing here share one root, as all plain files share a cluster.
// Two folders that hold an object of the same name are different clusters, and never share.
func (r *reader) plainRoots(followed []*root) []*root {
	taken := map[*seed]bool{}
	for _, t := range followed {
		for _, s := range t.seeds {
			taken[s] = true
		}
	}
	byFolder := map[string][]*seed{}
	for _, s := range r.seeds {
		if s.isPlain && !taken[s] && !r.claimed[s.real] {
			folder := filepath.Dir(s.real)
			byFolder[folder] = append(byFolder[folder], s)
		}
	}
	var roots []*root
	for _, folder := range slices.Sorted(maps.Keys(byFolder)) {
		group := byFolder[folder]
		slices.SortFunc(group, func(a, b *seed) int { return cmp.Compare(a.real, b.real) })
		// The other files of a bootstrapped folder are reached through its root.
		if own := slices.DeleteFunc(slices.Clone(group), func(s *seed) bool { return !s.deploysItself }); len(own) > 0 {
			group = own
		}
		roots = append(roots, r.newRoot(group[0].manifest.File, nil, group))
	}
	return r.shareRest(takeInSubfolders(roots), followed)
}

// takeInSubfolders is given the roots in order of folder.
func takeInSubfolders(roots []*root) []*root {
	clashing := clashes(roots)
	var kept []*root
	for _, t := range roots {
		var parent *root
		for _, other := range kept {
			if confine.Holds(other.realFolder, t.realFolder) {
				parent = other
			}
		}
		if parent == nil || clashing[t] || slices.ContainsFunc(roots, func(other *root) bool { return other.leadsTo(t) }) {
			kept = append(kept, t)
		} else {
			parent.seeds = append(parent.seeds, t.seeds...)
		}
	}
	return kept
}

func (r *reader) shareRest(roots, followed []*root) []*root {
	if slices.ContainsFunc(followed, func(t *root) bool { return t.takesRest }) {
		return roots
	}
	clashing := clashes(roots)
	var shared *root
	return slices.DeleteFunc(slices.Clone(roots), func(t *root) bool {
		switch {
		case clashing[t] || t.leadsHere() || slices.ContainsFunc(roots, func(other *root) bool { return other.leadsTo(t) }):
			return false
		case shared == nil:
			shared, t.takesRest, t.cluster = t, true, defaultCluster
			return false
		}
		shared.seeds = append(shared.seeds, t.seeds...)
		return true
	})
}

// clashes returns the roots that follow an object of the same name as another root does.
func clashes(roots []*root) map[*root]bool {
	first, clashing := map[[3]string]*root{}, map[*root]bool{}
	for _, t := range roots {
		for _, s := range t.seeds {
			for _, item := range s.followed {
				name := [3]string{item.Object.GetKind(), item.Object.GetNamespace(), item.Object.GetName()}
				if other := first[name]; other == nil {
					first[name] = t
				} else if other != t {
					clashing[t], clashing[other] = true, true
				}
			}
		}
	}
	return clashing
}

// plainObjects returns a root's objects to follow, and the other plain objects that are applied with them.
func (r *reader) plainObjects(t *root) []*input.Item {
	var items []*input.Item
	for _, s := range t.seeds {
		items = append(items, s.followed...)
	}
	for _, manifest := range r.plain {
		resolved := r.realPaths()[manifest]
		if manifest.Skip != "" || r.claimed[resolved] || !t.takesRest && !confine.Holds(t.realFolder, resolved) {
			continue
		}
		if slices.ContainsFunc(t.seeds, func(s *seed) bool { return s.leadsTo(resolved) && !s.deploysItself }) {
			continue // It will be deployed, perhaps with other values.
		}
		for _, item := range manifest.Items {
			if r.follower.For(item) == nil {
				items = append(items, item)
			}
		}
	}
	return items
}

// homeOf returns the root whose cluster a plain file goes to, or nil.
func (r *reader) homeOf(manifest *input.Manifest, roots []*root) *root {
	var nearest, rest *root
	for _, t := range roots {
		switch {
		case t.build != nil || t.releases != nil:
		case slices.ContainsFunc(t.seeds, func(s *seed) bool { return s.manifest == manifest }):
			return t
		case t.takesRest:
			rest = t
		case t.deploysItself(): // What it passes over is not in its cluster.
		case confine.Holds(t.realFolder, r.realPaths()[manifest]) && (nearest == nil || len(t.realFolder) > len(nearest.realFolder)):
			nearest = t
		}
	}
	return cmp.Or(nearest, rest)
}
