package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubeverdict/kubeverdict/internal/gitref"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/workspace"
	"github.com/kubeverdict/kubeverdict/internal/workspace/render"
)

// sourceFlags say how to turn a repository into objects.
type sourceFlags struct {
	base        string
	values, set []string
	variables   []string
	timeout     time.Duration
}

func (f *sourceFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.values, "values", nil, "a values `FILE` for every Helm chart")
	flags.StringArrayVar(&f.set, "set", nil, "a `KEY=VALUE` for every Helm chart")
	flags.StringArrayVar(&f.variables, "var", nil, "a `NAME=VALUE` for ${NAME} placeholders")
	flags.DurationVar(&f.timeout, "render-timeout", 10*time.Second, "the time that one chart or kustomization may take to build")
}

// read returns the repository at paths, and its base if one was asked for.
func (f *sourceFlags) read(paths []string, options workspace.Options) (current, base *workspace.Workspace, err error) {
	if err := f.complete(&options); err != nil {
		return nil, nil, err
	}
	defer options.Renderer.Close()
	if current, err = workspace.Read(paths, options); err != nil || f.base == "" {
		return current, nil, err
	}

	basePaths := []string{f.base}
	if revision, ok := strings.CutPrefix(f.base, "git:"); ok {
		scratch, err := os.MkdirTemp("", "kubeverdict-base-")
		if err != nil {
			return nil, nil, err
		}
		defer os.RemoveAll(scratch)
		if basePaths, err = gitref.Export(revision, paths, scratch); err != nil {
			return nil, nil, fmt.Errorf("--base %s: %w", f.base, err)
		}
	}
	base, err = workspace.Read(basePaths, options)
	return current, base, err
}

func (f *sourceFlags) complete(options *workspace.Options) error {
	if f.timeout <= 0 {
		return errors.New("--render-timeout must be above zero")
	}
	options.Renderer = &render.Pool{Timeout: f.timeout}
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
	chart.Namespace, chart.Set = cmp.Or(chart.Namespace, "default"), f.set
	for _, path := range f.values {
		text, err := input.File{Path: path, Named: true}.Read(options.Stdin)
		if err != nil {
			return err
		}
		chart.Values = append(chart.Values, text)
	}
	return chart.Validate()
}
