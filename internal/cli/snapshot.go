package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubeverdict/kubeverdict/internal/engine"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/live/snapshot"
)

// clusterFlags finds a cluster as kubectl does, or else the one that this process runs in.
func clusterFlags(cmd *cobra.Command) clientcmd.ClientConfig {
	rules, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{}
	cmd.Flags().StringVar(&rules.ExplicitPath, "kubeconfig", "", "the kubeconfig `FILE` (default: as kubectl)")
	cmd.Flags().StringVar(&overrides.CurrentContext, "context", "", "the `NAME` of the kubeconfig's context")
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

func newSnapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot [FILE]",
		Short: "Export, read-only, the state of a live cluster that verdicts depend on",
		Long: "Writes FILE, or standard output, for --cluster-state and audit. It never reads a Secret.\n" +
			"No API shows the policies that the server loads from files, so give their folders as state too.",
		Example: "  kubeverdict snapshot prod.yaml --context prod\n  kubeverdict check . --cluster-state prod.yaml --as alice",
		Args:    cobra.MaximumNArgs(1),
	}
	cluster := clusterFlags(cmd)
	options := snapshot.Options{Engines: engine.For(engine.OpenShift, false)}
	cmd.Flags().BoolVar(&options.Workloads, "workloads", false, "also export workloads, Pods, Services and claims")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := cluster.ClientConfig()
		if err != nil {
			return err
		}
		progress := newProgress(cmd.ErrOrStderr())
		options.Progress = progress.of("kinds listed")
		taken, err := snapshot.Take(cmd.Context(), config, options)
		progress.clear()
		if err != nil {
			return err
		}
		if len(args) == 0 || args[0] == input.Stdin {
			err = taken.Write(cmd.OutOrStdout())
		} else {
			err = taken.Save(args[0])
		}
		if err != nil {
			return err
		}
		for _, kind := range slices.Sorted(maps.Keys(taken.Header.Incomplete)) {
			note(cmd, kind+" is incomplete: "+taken.Header.Incomplete[kind])
		}
		note(cmd, fmt.Sprintf("exported %d objects", len(taken.Objects)))
		return nil
	}
	return cmd
}
