package cli

import (
	"path/filepath"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/check"
	"github.com/kubeverdict/kubeverdict/internal/config"
	"github.com/kubeverdict/kubeverdict/internal/confine"
)

// suppress applies the waivers and then the baseline, and notes those of them that match nothing.
func (c *checkCommand) suppress(outcome *check.Report, setup *offlineSetup) error {
	files := confine.New(setup.confine, setup.paths...)
	// A run on a part of the repository cannot tell whether the rest needs an entry.
	covers := func(path string) bool {
		return c.offline.cluster == "" && slices.ContainsFunc(setup.paths, func(checked string) bool {
			within, err := filepath.Rel(files.Real(checked), files.Real(path))
			return err == nil && filepath.IsLocal(within)
		})
	}
	applied := func(rule string) bool { return check.Applies(rule, c.source.base != "") }

	outcome.Suppress(setup.config.Waive)
	if covers(filepath.Dir(setup.config.Path)) {
		outcome.Stale = setup.config.StaleWaivers(applied)
	}

	path, reach := setup.config.Baseline, setup.config.Files
	if c.baseline != "" {
		path, reach = c.baseline, confine.New(setup.confine, c.baseline)
	}
	if path == "" {
		return nil
	}
	if c.updateBaseline {
		if err := config.WriteBaseline(reach, path, outcome.Standing()); err != nil {
			return err
		}
	}
	baseline, err := config.ReadBaseline(reach, path)
	if err != nil {
		return err
	}
	outcome.Suppress(baseline.Accept)
	outcome.Stale = append(outcome.Stale, baseline.Stale(func(rule, file string) bool { return applied(rule) && covers(file) })...)
	return nil
}
