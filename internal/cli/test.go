package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/kubeverdict/kubeverdict/internal/report"
	"github.com/kubeverdict/kubeverdict/internal/scenario"
)

func newTestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "test PATH...",
		Short:   "Do my policies and RBAC still allow and deny what I expect?",
		Long:    "Runs test files. Each gets a fresh cluster, makes its requests in order, and compares the answers.",
		Example: "  kubeverdict test tests/",
	}
	var offline offlineFlags
	offline.register(cmd)
	output := newChoice(cmd, "output", "o", "text", "the format of the report", map[string]func(io.Writer, *scenario.Report) error{
		"text": report.TestText,
		"json": report.JSON[*scenario.Report],
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		setup, err := offline.load(cmd, args)
		if err != nil {
			return err
		}
		tests, err := scenario.Load(setup.paths, cmd.InOrStdin())
		if err != nil {
			return err
		}
		if len(tests) == 0 {
			return errors.New("no test found: a test has `apiVersion: kubeverdict/v1` and `kind: Test`")
		}
		outcome, err := scenario.Run(tests, setup.cluster, setup.state)
		if err != nil {
			return err
		}
		if err := output.value()(cmd.OutOrStdout(), outcome); err != nil {
			return err
		}
		if outcome.Summary.Failed > 0 {
			return errFailed
		}
		return nil
	}
	return cmd
}
