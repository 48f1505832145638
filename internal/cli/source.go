package cli

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/gitref"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server/release"
	"github.com/kubeverdict/kubeverdict/internal/workspace"
	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
	"github.com/kubeverdict/kubeverdict/internal/workspace/kustomize"
	"github.com/kubeverdict/kubeverdict/internal/workspace/render"
)

// sourceFlags say how to turn a repository into objects. The zero value serves a command that has none of them.
type sourceFlags struct {
	base        string
	values, set []string
	variables   []string
	releaseName string
	cpuLimit    time.Duration
	registered  bool
}

func (f *sourceFlags) register(cmd *cobra.Command) {
	f.registered = true
	flags := cmd.Flags()
	flags.StringArrayVar(&f.values, "values", nil, "a values `FILE` for every Helm chart that no deployer names")
	flags.StringArrayVar(&f.set, "set", nil, "a `KEY=VALUE` for every Helm chart that no deployer names")
	flags.StringVar(&f.releaseName, "release-name", "", "the `NAME` of the release of a chart that no deployer names")
	flags.StringArrayVar(&f.variables, "var", nil, "a `NAME=VALUE` for ${NAME} placeholders")
	flags.DurationVar(&f.cpuLimit, "render-timeout", render.DefaultCPULimit, "the CPU time that one chart or kustomization may take to build")
}

// read returns the repository at paths, and its base if one was asked for. The options need their Files.
func (f *sourceFlags) read(paths []string, options workspace.Options) (current, base *workspace.Workspace, err error) {
	if err := f.complete(&options); err != nil {
		return nil, nil, err
	}
	defer options.Pool.Close()
	if f.base != "" { // It goes first, so that a chart's release has a history to be an upgrade of.
		options.Releases, options.Builds = &helm.History{}, &kustomize.History{}
		if base, err = f.readBase(paths, options); err != nil {
			return nil, nil, err
		}
	}
	current, err = workspace.Read(paths, options)
	return current, base, err
}

func (f *sourceFlags) readBase(paths []string, options workspace.Options) (base *workspace.Workspace, err error) {
	err = f.withBase(paths, options.Files.Strict, func(files *confine.Files, basePaths []string) error {
		options.Files, options.IsBase = files, true
		options.Pulled = options.Pulled.Earlier(lockOfBase(files, basePaths))
		base, err = workspace.Read(basePaths, options)
		if err == nil && len(basePaths) > 0 && strings.HasPrefix(f.base, "git:") {
			dropFolder(base, files.Checkout(basePaths[0]))
		}
		return err
	})
	return base, err
}

// dropFolder takes a temporary folder's name out of what a report may print, since it differs on every run.
func dropFolder(from *workspace.Workspace, folder string) {
	drop := strings.NewReplacer(folder+string(filepath.Separator), "", folder, ".").Replace
	for _, d := range from.Deployments {
		d.Source = drop(d.Source)
		for _, object := range d.Objects {
			if object.Fault != nil {
				object.Fault.Message = drop(object.Fault.Message)
			}
		}
	}
}

// withBase calls use while the files of the base exist.
func (f *sourceFlags) withBase(paths []string, strict bool, use func(files *confine.Files, paths []string) error) error {
	basePaths := []string{f.base}
	if revision, ok := strings.CutPrefix(f.base, "git:"); ok {
		tree, err := gitref.Open(revision, paths)
		if err != nil {
			return fmt.Errorf("--base %s: %w", f.base, err)
		}
		defer tree.Close()
		basePaths = tree.Paths
	}
	return use(confine.New(strict, basePaths...), basePaths)
}

// readState returns what paths hold or build, as objects that exist. The options need their Files.
func (f *sourceFlags) readState(paths []string, options workspace.Options) (*workspace.State, error) {
	if err := f.complete(&options); err != nil {
		return nil, err
	}
	defer options.Pool.Close()
	return workspace.ReadState(paths, options)
}

func (f *sourceFlags) complete(options *workspace.Options) error {
	if f.registered && f.cpuLimit <= 0 {
		return errors.New("--render-timeout must be above zero")
	}
	options.Pool = &render.Pool{CPULimit: f.cpuLimit}
	given := map[string]string{}
	maps.Copy(given, options.Variables)
	for _, variable := range f.variables {
		name, value, ok := strings.Cut(variable, "=")
		if !ok || name == "" {
			return errors.New("--var takes NAME=VALUE")
		}
		given[name] = value
	}
	options.Variables = given

	chart := &options.Chart
	chart.ReleaseName = f.releaseName
	for _, path := range f.values {
		text, err := input.File{Path: path, Named: true, From: confine.New(options.Files.Strict, path)}.Read(options.Stdin)
		if err != nil {
			return err
		}
		chart.Values = append(chart.Values, helm.ValuesFile(path, text))
	}
	for _, assignment := range f.set {
		chart.Values = append(chart.Values, helm.Set(assignment))
	}
	for _, layer := range chart.Values {
		if err := layer.Check(); err != nil {
			return err
		}
	}
	return nil
}

// clusterForCharts describes a cluster to templates. Its release must have been selected.
func clusterForCharts(apiVersions []string, state []*input.Item) helm.Cluster {
	cluster := helm.Cluster{KubeVersion: fmt.Sprintf("v1.%d.0", release.Minor()), APIVersions: apiVersions}
	for _, item := range state {
		if item.Object != nil {
			cluster.Objects = append(cluster.Objects, item.Object)
		}
	}
	return cluster
}
