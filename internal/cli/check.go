package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/kubeverdict/kubeverdict/internal/check"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/report"
	"github.com/kubeverdict/kubeverdict/internal/server/release"
)

type checkCommand struct {
	offline  offlineFlags
	identity identityFlags
	options  check.Options
	failOn   *choice[check.Threshold]
	output   *choice[func(io.Writer, *check.Report) error]
}

func newCheckCommand() *cobra.Command {
	c := &checkCommand{}
	cmd := &cobra.Command{
		Use:   "check PATH...",
		Short: "What will the cluster do with these manifests?",
		Long: "Applies manifests to a cluster in memory, as `kubectl apply --server-side` would, and reports\n" +
			"the API server's verdict on each object and on the Pods of each workload.",
		Example: "  kubeverdict check .\n  helm template ./chart | kubeverdict check -\n  kubeverdict check --cluster-state policies/ --as alice app.yaml",
		RunE:    c.run,
	}
	c.offline.register(cmd)
	c.identity.register(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&c.options.Namespace, "namespace", "n", "", "the `NAMESPACE` of objects that name none (default \"default\")")
	flags.StringVar(&c.options.FieldManager, "field-manager", "", "the `NAME` that owns the applied fields (default \"kubectl\")")
	flags.BoolVar(&c.options.ForceConflicts, "force-conflicts", false, "take over fields that other managers own")
	flags.StringVar(&c.options.Subresource, "subresource", "", "apply to the subresource of this `NAME`, such as status")
	c.failOn = newChoice(cmd, "fail-on", "", "error", "the least that makes exit code 1; unknown includes warning", map[string]check.Threshold{
		"error": check.FailOnError, "warning": check.FailOnWarning, "unknown": check.FailOnUnknown,
	})
	c.output = newChoice(cmd, "output", "o", "text", "the format of the report", map[string]func(io.Writer, *check.Report) error{
		"text": report.CheckText,
		"json": report.JSON[*check.Report],
	})
	return cmd
}

func (c *checkCommand) run(cmd *cobra.Command, args []string) error {
	paths, err := c.offline.paths(args)
	if err != nil {
		return err
	}
	c.options.Version = c.offline.version
	if err := release.Select(c.options.Version); err != nil {
		return err
	}
	if c.options.User, err = c.identity.identity(); err != nil {
		return err
	}
	if c.options.State, err = input.ReadState(c.offline.state, cmd.InOrStdin()); err != nil {
		return err
	}
	files, err := input.Find(paths)
	if err != nil {
		return err
	}
	manifests, err := input.ReadManifests(files, cmd.InOrStdin(), input.MaxDocumentBytes)
	if err != nil {
		return err
	}
	outcome, err := check.Run(manifests, c.options)
	if err != nil {
		return err
	}
	if len(outcome.Results) == 0 {
		return errors.New("no Kubernetes object found")
	}
	if err := c.output.value()(cmd.OutOrStdout(), outcome); err != nil {
		return err
	}
	if outcome.Fails(c.failOn.value()) {
		return errFailed
	}
	return nil
}
