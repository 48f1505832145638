package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/catalog"
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/config"
	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/engine"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/lock"
	"github.com/kubeverdict/kubeverdict/internal/server/release"
	"github.com/kubeverdict/kubeverdict/internal/workspace"
	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
)

// read returns the present revision, and the base if there is one. Both hold only the clusters that were asked for.
// With asState, their objects are taken to exist.
func (p *Project) read(ctx context.Context, asState bool) (current, base *workspace.Workspace, err error) {
	options := p.reading(p.present)
	options.IsState, options.Skip = asState, p.skipFile
	if err := p.configure(&options, p.Config, func(path string) (string, *confine.Files) { return path, nil }); err != nil {
		return nil, nil, err
	}
	if p.Base != "" { // It goes first, so that a chart's release has a history to be an upgrade of.
		options.Releases = &helm.History{}
		if base, err = p.readBase(ctx, options); err != nil {
			return nil, nil, err
		}
		p.complete(base)
	}
	if current, err = workspace.Read(ctx, p.Paths, options); err != nil {
		return nil, nil, err
	}
	p.complete(current)
	return current, base, p.addNamedDefinitions(current)
}

// finder says where a revision has a path of the present one. The Files are nil if the two share it.
type finder func(path string) (string, *confine.Files)

// configure adds what a revision's configuration and the command line say of charts and variables.
func (p *Project) configure(options *workspace.Options, configured *config.Config, at finder) (err error) {
	options.Variables, options.Configured, options.KeepValues = map[string]string{}, nil, p.keepValues
	maps.Copy(options.Variables, configured.Vars)
	for _, variable := range p.Variables {
		name, value, ok := strings.Cut(variable, "=")
		if !ok || name == "" {
			return errors.New("--var takes NAME=VALUE")
		}
		options.Variables[name] = value
	}
	for i, written := range configured.Releases {
		chart, files := at(written.Chart)
		release := workspace.Release{
			Cluster: written.Cluster, Name: written.Name, Namespace: written.Namespace, Chart: chart,
			Files: cmp.Or(files, configured.Files), Declared: configured.PlaceOfRelease(i),
		}
		for _, path := range written.Values {
			path, _ = at(path)
			release.Values = append(release.Values, path)
		}
		for _, key := range slices.Sorted(maps.Keys(written.Set)) {
			release.Set = append(release.Set, key+"="+strings.ReplaceAll(string(written.Set[key]), ",", `\,`))
		}
		options.Configured = append(options.Configured, release)
	}
	options.Chart, err = p.chartFlags(at, options.IsBase)
	return err
}

// reading returns the options that hold for whatever is read.
func (p *Project) reading(files *confine.Files) workspace.Options {
	return workspace.Options{
		Files: files.Remembering(), Shelf: p.shelf, Stdin: &replay{all: p.stdin}, Variables: p.Config.Vars, Namespace: p.Namespace,
		State: func(name string) []*input.Item { return p.state.in(name) }, Pool: p.pool, Veil: p.veil, Pulled: p.Lock.store, Cluster: p.clusterForCharts,
	}
}

// replay reads standard input from its start.
type replay struct {
	all  func() ([]byte, error)
	done int
}

func (r *replay) Read(into []byte) (int, error) {
	data, err := r.all()
	if err != nil || r.done == len(data) {
		return 0, cmp.Or(confine.Cause(err), io.EOF)
	}
	n := copy(into, data[r.done:])
	r.done += n
	return n, nil
}

// skipFile keeps state that lies within a folder from being judged with it. A file that is named is judged.
func (p *Project) skipFile(path string) string {
	if len(p.state.files) > 0 && p.state.files[input.RealPath(path)] && !slices.Contains(p.Paths, path) {
		return "loaded as cluster state"
	}
	return p.Config.SkipFile(path)
}

func (p *Project) chartFlags(at finder, isBase bool) (helm.Flags, error) {
	flags := helm.Flags{ReleaseName: p.ReleaseName}
	for _, given := range p.Values {
		path, earlier := at(given)
		text, err := input.File{Path: path, Named: true, From: cmp.Or(earlier, p.reach(path))}.Read(&replay{all: p.stdin})
		if earlier != nil && errors.Is(err, fs.ErrNotExist) { // The change adds the file.
			continue
		}
		if err != nil {
			return flags, err
		}
		flags.Values = append(flags.Values, helm.ValuesFile(path, text))
	}
	for _, assignment := range p.Set {
		flags.Values = append(flags.Values, helm.Set(assignment))
	}
	for _, layer := range flags.Values {
		if err := layer.Check(); err != nil && !isBase {
			return flags, err
		}
	}
	return flags, nil
}

// clusterForCharts describes to templates what all the clusters have, as far as the state is read.
func (p *Project) clusterForCharts() helm.Cluster {
	var described helm.Cluster
	if p.selectRelease() == nil { // The command meets either error again, and reports it.
		if common, err := p.servers.For(p.common()); err == nil {
			p.servers.Use(common)
			described.APIVersions = common.APIVersions()
		}
	}
	described.KubeVersion = fmt.Sprintf("v1.%d.0", release.Minor())
	for _, item := range p.state.common {
		described.Objects = append(described.Objects, item.Object)
	}
	return described
}

// complete gives each cluster of a revision its state, its release and its platform.
// What no deployer sends may be meant for any cluster, and so may show the platform of any.
func (p *Project) complete(read *workspace.Workspace) {
	shown := map[*deployment.Cluster]string{}
	var byAny, byLoose string
	for _, c := range read.Clusters {
		shown[c] = platformOf(c.Items())
		if byAny = cmp.Or(byAny, shown[c]); !c.IsDistinct {
			byLoose = cmp.Or(byLoose, shown[c])
		}
	}
	for _, c := range read.Clusters {
		c.State = p.state.in(c.Name)
		c.Platform, c.Release = cmp.Or(p.Platform, platformOf(c.State), shown[c], byLoose), p.releaseOf(c.Name)
		if !c.IsDistinct {
			c.Platform = cmp.Or(c.Platform, byAny)
		}
	}
	lendGrants(read)
}

// narrow leaves in some revisions the cluster that was picked, if one was. The first says what the name stands for.
func (p *Project) narrow(revisions ...*workspace.Workspace) error {
	if p.Cluster == "" || p.state.isPicked && len(revisions[0].Clusters.Names()) == 0 {
		return nil
	}
	name, err := revisions[0].Clusters.Pick(p.Cluster)
	keepClusters(func(c *deployment.Cluster) bool { return c.Name == name }, revisions...)
	return err
}

func keepClusters(keep func(*deployment.Cluster) bool, revisions ...*workspace.Workspace) {
	for _, revision := range revisions {
		if revision != nil {
			revision.Clusters = slices.DeleteFunc(slices.Clone(revision.Clusters), func(c *deployment.Cluster) bool { return !keep(c) })
		}
	}
}

func platformOf(items []*input.Item) string {
	for _, item := range items {
		if item.Object != nil && engine.Detect(item.Object) != "" {
			return string(engine.Detect(item.Object))
		}
	}
	return ""
}

// addNamedDefinitions gives a workspace the CRDs that the configuration names by URL, as far as they are pulled.
func (p *Project) addNamedDefinitions(to *workspace.Workspace) error {
	for _, url := range p.Config.CRDs {
		data, missing := p.Lock.store.File(url)
		if missing != nil {
			continue
		}
		before := len(to.Definitions)
		for _, item := range input.Parse(input.File{Path: lock.Public(url), IsState: true}, data).Items {
			if item.Object != nil && item.Object.GroupVersionKind().GroupKind() == cluster.DefinitionKind {
				to.Definitions = append(to.Definitions, item)
			}
		}
		if len(to.Definitions) == before {
			return fmt.Errorf("%s: crds: %s holds no CRD", p.Config.Path, lock.Public(url))
		}
	}
	return nil
}

// catalog returns the schemas for the kinds that have no CRD. It is given every cluster, so that a kind has one scope whichever is picked.
func (p *Project) catalog(current *workspace.Workspace) (*catalog.Catalog, error) {
	schemas := &catalog.Catalog{Folder: cmp.Or(p.Schemas, p.Config.Schemas), Files: p.Config.Files, Pulled: p.Lock.store, Deployments: current.Clusters.Deployments()}
	if p.Schemas != "" {
		schemas.Files = p.reach(p.Schemas)
	}
	if schemas.Folder == "" {
		return schemas, nil
	}
	if _, err := schemas.Files.ReadDir(schemas.Folder); err != nil {
		return nil, fmt.Errorf("the schemas in %s: %w", schemas.Folder, confine.Cause(err))
	}
	return schemas, nil
}
