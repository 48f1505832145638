package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubeverdict/kubeverdict/internal/audit"
	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/engine"
	"github.com/kubeverdict/kubeverdict/internal/gitref"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/report"
	"github.com/kubeverdict/kubeverdict/internal/workspace"
)

// auditedCluster is the state of one of a repository's clusters.
type auditedCluster struct {
	// name is empty for a repository that has no deployer.
	name  string
	items []*input.Item
	// base holds the same at the earlier revision, if one was asked for.
	base []*input.Item
}

// readClusters returns each cluster that the paths deploy, or the chosen one.
func (c *auditCommand) readClusters(cmd *cobra.Command, paths []string, setup *offlineSetup) ([]auditedCluster, error) {
	current, err := c.readRevision(cmd, paths, setup)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, cluster := range current.Clusters {
		if cluster.Name != "" {
			names = append(names, cluster.Name)
		}
	}
	if setup.only != "" && len(names) > 0 {
		name, err := pickCluster(setup.only, names)
		if err != nil {
			return nil, err
		}
		names = []string{name}
	} else if len(names) == 0 {
		names = []string{setup.only}
	}
	base, err := c.readBase(cmd, paths, setup)
	if err != nil {
		return nil, err
	}
	clusters := make([]auditedCluster, len(names))
	for i, name := range names {
		clusters[i] = auditedCluster{name, c.stateOf(name, current, setup), c.stateOf(name, base, setup)}
	}
	if !slices.ContainsFunc(clusters, func(cluster auditedCluster) bool { return len(cluster.items) > 0 }) {
		return nil, errors.New("no Kubernetes object found" + report.WhySkipped(current.Skipped))
	}
	return clusters, nil
}

func (c *auditCommand) readRevision(cmd *cobra.Command, paths []string, setup *offlineSetup) (*workspace.State, error) {
	options := setup.stateOptions(cmd, confine.New(setup.confine, paths...))
	options.Skip = setup.skipFile
	return c.source.readState(paths, options)
}

// readBase returns nil if no base was asked for.
func (c *auditCommand) readBase(cmd *cobra.Command, paths []string, setup *offlineSetup) (base *workspace.State, err error) {
	revision, inGit := strings.CutPrefix(c.source.base, "git:")
	switch {
	case inGit:
		tree, err := gitref.Open(revision, paths)
		if err != nil {
			return nil, fmt.Errorf("--base %s: %w", c.source.base, err)
		}
		defer tree.Close()
		return c.readRevision(cmd, tree.Paths, setup)
	case c.source.base != "":
		base, err = c.readRevision(cmd, []string{c.source.base}, setup)
	}
	return base, err
}

// stateOf returns a cluster's configured state, then what no deployer leads to, and its own objects.
func (c *auditCommand) stateOf(name string, revision *workspace.State, setup *offlineSetup) []*input.Item {
	if revision == nil {
		return nil
	}
	var built []*input.Item
	for _, cluster := range revision.Clusters {
		if cluster.Name == "" || cluster.Name == name {
			built = append(built, cluster.Items...)
		}
	}
	// A chart's crds folder is not among what it builds.
	definitions := slices.DeleteFunc(slices.Clone(revision.Definitions), func(item *input.Item) bool { return slices.Contains(built, item) })
	items := slices.Clone(setup.stateIn(name))
	for _, item := range slices.Concat(definitions, built) {
		if item.Object != nil && setup.config.SkipObject(item) != "" {
			continue
		}
		if item.Object != nil && !item.DescribesCluster() && item.Object.GetNamespace() == "" && c.namespace != "" {
			item.Object.SetNamespace(c.namespace) // the server ignores that of a cluster-scoped object
		}
		items = append(items, item)
	}
	return items
}

// examine audits one cluster, less what is waived or was so in its base, and writes any witnesses.
func (c *auditCommand) examine(setup *offlineSetup, cluster auditedCluster, oneOfSeveral bool) (*audit.Audit, *audit.Report, error) {
	options := audit.Options{Cluster: setup.cluster, Controllers: setup.config.Settings, Settings: c.settings, Severities: setup.config.Severities()}
	options.Cluster.Engines = engine.For(cmp.Or(setup.platform, platformOf(cluster.items)), true)
	examined, err := audit.New(cluster.items, options)
	if err != nil {
		return nil, nil, err
	}
	outcome := examined.Run()
	outcome.Suppress(setup.config.Waive)
	if cluster.name != "" {
		outcome.Clusters = []string{cluster.name}
	}
	if c.source.base != "" {
		earlier, err := audit.New(cluster.base, options)
		if err != nil {
			return nil, nil, fmt.Errorf("--base %s: %w", c.source.base, err)
		}
		outcome.SuppressKnown(earlier.Run().Known("in the base"))
	}
	if c.witness == "" {
		return examined, outcome, nil
	}
	folder := c.witness
	if oneOfSeveral {
		folder = filepath.Join(folder, "cluster-"+url.PathEscape(cluster.name))
	}
	return examined, outcome, examined.WriteWitnesses(outcome, folder, setup.confine)
}
