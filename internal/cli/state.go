package cli

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/input"
)

// readAllState reads the state that the configuration and the command line name.
func (s *offlineSetup) readAllState(cmd *cobra.Command, named []string) error {
	configured, err := s.readState(cmd, s.config.Files, s.config.ClusterState)
	if err != nil {
		return err
	}
	given, err := s.readState(cmd, confine.New(s.confine, named...), named)
	if err != nil {
		return err
	}
	s.state = slices.Concat(configured, given)
	for _, name := range slices.Sorted(maps.Keys(s.config.Clusters)) {
		if s.stateOf[name], err = s.readState(cmd, s.config.Files, s.config.Clusters[name].ClusterState); err != nil {
			return err
		}
	}
	return nil
}

func (s *offlineSetup) readState(cmd *cobra.Command, _ *confine.Files, paths []string) ([]*input.Item, error) {
	items, err := input.ReadState(paths, cmd.InOrStdin())
	namespace, _ := cmd.Flags().GetString("namespace") // It is empty for a command that has no such flag.
	for i, item := range items {
		if i == 0 || item.Document.File != items[i-1].Document.File {
			s.stateFiles[input.RealPath(item.Document.File)] = true
		}
		if namespace != "" && !item.DescribesCluster() && item.Object.GetNamespace() == "" {
			item.Object.SetNamespace(namespace)
		}
	}
	return items, err
}
