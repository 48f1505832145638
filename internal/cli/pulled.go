package cli

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kubeverdict/kubeverdict/internal/catalog"
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/lock"
	"github.com/kubeverdict/kubeverdict/internal/workspace"
)

// pulled is what an offline command has of remote sources.
type pulled struct {
	// file is the lock. If there is none yet, it is where `pull` would write one.
	file   input.File
	exists bool
	lock   lock.Lock
	store  *lock.Store
}

// findPulled reads the nearest lock at or above the first path, or else the one beside the configuration.
func (s *offlineSetup) findPulled() error {
	first := s.paths[0]
	files := confine.New(s.confine, first)
	file := input.File{Path: lock.Find(files, first), From: files}
	switch {
	case file.Path != "":
	case s.config.Path != "":
		file = input.File{Path: filepath.Join(filepath.Dir(s.config.Path), lock.FileName), From: s.config.Files}
	case files.IsFolder(first):
		file.Path = filepath.Join(first, lock.FileName)
	default:
		file.Path = filepath.Join(filepath.Dir(first), lock.FileName)
		file.From = confine.New(s.confine, filepath.Dir(first))
	}
	s.pulled = pulled{file: file, exists: file.From.Exists(file.Path) || file.From.IsLink(file.Path)}
	var err error
	if s.pulled.exists {
		s.pulled.lock, err = lock.Read(file.From, file.Path)
	}
	s.pulled.store = lock.NewStore(s.pulled.lock, lock.DefaultCache())
	return err
}

// lockOfBase is empty for a base whose lock is missing or broken. The change may be what mends it.
func lockOfBase(files *confine.Files, paths []string) lock.Lock {
	if len(paths) == 0 {
		return nil
	}
	path := lock.Find(files, paths[0])
	if path == "" {
		return nil
	}
	locked, _ := lock.Read(files, path)
	return locked
}

// addNamedDefinitions gives a workspace the CRDs that the configuration names by URL, as far as they are pulled.
func (s *offlineSetup) addNamedDefinitions(to *workspace.Workspace) error {
	for _, url := range s.config.CRDs {
		data, missing := s.pulled.store.File(url)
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
			return fmt.Errorf("%s: crds: %s holds no CRD", s.config.Path, lock.Public(url))
		}
	}
	return nil
}

// schemasFlag names a catalogue on disk.
type schemasFlag struct{ folder string }

func (f *schemasFlag) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.folder, "schemas", "", "a `DIR` of JSON schemas, as GROUP/KIND_VERSION.json, for the kinds that have no CRD")
}

// catalog still needs its Deployments.
func (f *schemasFlag) catalog(setup *offlineSetup) (*catalog.Catalog, error) {
	schemas := &catalog.Catalog{Folder: cmp.Or(f.folder, setup.config.Schemas), Files: setup.config.Files, Pulled: setup.pulled.store}
	if f.folder != "" {
		schemas.Files = confine.New(setup.confine, f.folder)
	}
	if schemas.Folder == "" {
		return schemas, nil
	}
	if _, err := schemas.Files.ReadDir(schemas.Folder); err != nil {
		return nil, fmt.Errorf("the schemas in %s: %w", schemas.Folder, confine.Cause(err))
	}
	return schemas, nil
}
