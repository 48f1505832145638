// Package cli is the command line: flags in, report out.
package cli

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/kubeverdict/kubeverdict/internal/report"
)

// The exit codes.
const (
	exitOK       = 0
	exitFailed   = 1
	exitUnusable = 2
	exitOurFault = 3
)

// errFailed ends a command whose report has already said what failed.
var errFailed = errors.New("failed")

// Main runs the command line and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) (code int) {
	defer func() {
		if failure := recover(); failure != nil {
			fmt.Fprintf(stderr, "kubeverdict: internal error, please report it: %v\n%s", failure, debug.Stack())
			code = exitOurFault
		}
	}()
	root := &cobra.Command{
		Use:           "kubeverdict",
		Short:         "The Kubernetes control plane's own verdict, with no cluster",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(newCheckCommand(), newTestCommand(), newVersionCommand())
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	switch err := root.Execute(); {
	case err == nil:
		return exitOK
	case errors.Is(err, errFailed):
		return exitFailed
	default:
		fmt.Fprintln(stderr, "kubeverdict:", report.Printable(err.Error()))
		return exitUnusable
	}
}
