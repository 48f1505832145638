package workspace

import (
	"cmp"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
)

// root is a build, or some plain files, whose objects a deployer follows and that no deployer is known to deploy.
type root struct {
	cluster string
	// folder is as the user would name it, and realFolder is its one name.
	folder, realFolder string
	// build is nil for plain files.
	build *build
	// variant is the index of the build's deployment.
	variant int
	// releases is set, and neither build nor seeds, for a cluster of the configuration.
	releases []deployment.Deployment
	// seeds holds the files with the objects to follow.
	seeds []*seed
	// takesRest is set if the plain files that belong to no other root go to this one's cluster.
	takesRest bool
	// isLeftOver is set for a root beside a bootstrapped one, or below one that passed it over. Most often it is an app that is switched off.
	isLeftOver bool
	reach      deployer.Reach
}

// deploysItself reports whether a root names a folder that holds it, as `flux bootstrap` arranges.
func (t *root) deploysItself() bool {
	return slices.ContainsFunc(t.seeds, func(s *seed) bool { return s.deploysItself || t.build != nil && s.leadsTo(t.realFolder) })
}

func (t *root) leadsHere() bool {
	return slices.ContainsFunc(t.seeds, func(s *seed) bool { return len(s.leads) > 0 })
}

func (t *root) leadsTo(other *root) bool {
	return slices.ContainsFunc(t.seeds, func(s *seed) bool { return s.leadsTo(other.realFolder) })
}

// followRoots follows the outermost roots, then those that are left unclaimed, and so on.
// That order only saves work: dropDeployed mends any wrong guess at what is outermost.
func (r *reader) followRoots(builds []*build) []*root {
	if r.seeds = r.findSeeds(); len(r.seeds) == 0 {
		return nil
	}
	var roots []*root
	for {
		candidates := slices.Concat(r.buildRoots(builds), r.plainRoots(roots))
		if len(candidates) == 0 {
			return roots
		}
		batch := outermost(candidates)
		for _, t := range batch {
			isAbove := func(earlier *root) bool { return earlier.deploysItself() || earlier.leadsTo(t) }
			t.isLeftOver = !t.deploysItself() && slices.ContainsFunc(roots, isAbove)
		}
		r.follow(batch)
		roots = append(roots, batch...)
	}
}

func (r *reader) buildRoots(builds []*build) []*root {
	var roots []*root
	for _, b := range builds {
		var own []*seed
		for _, path := range b.resources {
			if s := r.seeds[path]; s != nil {
				own = append(own, s)
			}
		}
		if own != nil && !b.isRoot && !r.isClaimed(b.folder()) {
			roots = append(roots, r.newRoot(b.file, b, own))
		}
	}
	return roots
}

func (r *reader) newRoot(file input.File, b *build, seeds []*seed) *root {
	folder := filepath.Dir(file.Path)
	t := &root{folder: folder, realFolder: r.files.Real(folder), build: b, seeds: seeds}
	// The name must be the same in the base revision, which lies elsewhere on the disk.
	for _, s := range seeds {
		for _, lead := range s.leads {
			if confine.Holds(lead.Path, t.realFolder) {
				return t.named(lead.Top, lead.Path)
			}
		}
	}
	for _, s := range seeds {
		if len(s.leads) > 0 {
			return t.named(s.leads[0].Top, t.realFolder)
		}
	}
	return t.named(".", filepath.Dir(file.Relative))
}

// named names the root's cluster after a folder's path from a top.
func (t *root) named(top, folder string) *root {
	name, _ := filepath.Rel(top, folder) // Both are real, or both are relative.
	t.cluster = filepath.ToSlash(name)
	if t.cluster == "." {
		t.cluster = defaultCluster
	}
	return t
}

// defaultCluster is the name of a root at the top of its repository.
const defaultCluster = "default"

// outermost returns the roots that no other leads to or, if each is led to, the first.
func outermost(roots []*root) []*root {
	leaders := slices.DeleteFunc(slices.Clone(roots), func(t *root) bool { return !t.leadsHere() })
	batch := slices.DeleteFunc(slices.Clone(roots), func(t *root) bool {
		return slices.ContainsFunc(leaders, func(other *root) bool {
			return other != t && other.leadsTo(t) && (!t.deploysItself() || !t.leadsTo(other))
		})
	})
	if len(batch) == 0 {
		return roots[:1]
	}
	// What leads nowhere here is most often deployed by way of a kustomization that a leader includes.
	if first := slices.DeleteFunc(slices.Clone(batch), func(t *root) bool { return !t.leadsHere() }); len(first) > 0 {
		batch = first
	}
	if first := slices.DeleteFunc(slices.Clone(batch), func(t *root) bool { return !t.deploysItself() }); len(first) > 0 {
		return first
	}
	return batch
}

func (r *reader) follow(roots []*root) {
	parallel.Each(len(roots), func(i int) {
		t := roots[i]
		start := deployer.Root{Cluster: t.cluster, Folder: t.folder, MayBeNested: r.mayBeNested, Parent: r.parentOf(t), Namespaces: map[*input.Item]string{}}
		first := t.releases
		if t.build != nil {
			first = t.build.run().deployments[t.variant : t.variant+1]
		} else if first == nil {
			start.Objects = r.plainObjects(t)
		}
		for _, d := range first {
			for _, object := range d.Objects {
				start.Objects, start.Namespaces[object.Item] = append(start.Objects, object.Item), d.Client.Namespace
			}
		}
		t.reach = r.follower.Follow(start)
	})
	for _, t := range roots {
		if t.build != nil && t.variant == 0 {
			t.build.isRoot = true
		}
		for _, path := range t.reach.Uses {
			r.claimed[path] = true
		}
	}
}

// followBuilt follows the objects that appear only once something is built, such as those of a chart of Applications.
func (r *reader) followBuilt(builds []*build) []*root {
	var roots []*root
	for _, b := range builds {
		if b.isRoot || r.isClaimed(b.folder()) {
			continue
		}
		deployments := b.run().deployments
		var earlier [][]map[string]any
		for i, d := range deployments {
			followed := r.followedIn(d)
			if followed == nil || slices.ContainsFunc(earlier, func(other []map[string]any) bool { return reflect.DeepEqual(other, followed) }) {
				continue
			}
			t := r.newRoot(b.file, b, nil)
			if t.variant = i; i > 0 {
				t.cluster += strings.TrimPrefix(d.Key, deployments[0].Key)
				b.ownRoots = append(b.ownRoots, d.Key)
			}
			roots, earlier = append(roots, t), append(earlier, followed)
		}
	}
	r.follow(roots)
	return roots
}

func (r *reader) followedIn(d deployment.Deployment) (followed []map[string]any) {
	for _, object := range d.Objects {
		if r.follower.For(object.Item) != nil {
			followed = append(followed, object.Object.Object)
		}
	}
	return followed
}

// dropDeployed takes out each root that turned out to be deployed by another.
func (r *reader) dropDeployed(roots []*root) []*root {
	users := map[string][]*root{}
	for _, t := range roots {
		for _, path := range t.reach.Uses {
			users[path] = append(users[path], t)
		}
	}
	dropped := map[*root]bool{}
	for _, t := range slices.Backward(roots) {
		isDeployed := func(path string) bool {
			return slices.ContainsFunc(users[path], func(other *root) bool { return other != t && !dropped[other] })
		}
		if t.build != nil {
			dropped[t] = isDeployed(t.realFolder)
		} else if t.releases == nil {
			dropped[t] = !slices.ContainsFunc(t.seeds, func(s *seed) bool { return !isDeployed(s.real) })
		}
	}
	roots = slices.DeleteFunc(roots, func(t *root) bool { return dropped[t] })
	slices.SortStableFunc(roots, func(a, b *root) int { return cmp.Compare(a.cluster, b.cluster) })
	return roots
}
