package project

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/check"
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/lock"
	"github.com/kubeverdict/kubeverdict/internal/workspace"
)

// Lock is what a project has of remote sources.
type Lock struct {
	// File is where the lock is or, if it does not exist, where `pull` would write it.
	input.File
	Exists  bool
	Entries lock.Lock
	store   *lock.Store
}

// findLock reads the nearest lock at or above the first path, or else the one beside the configuration.
func (p *Project) findLock() (err error) {
	first := p.first()
	files := p.reach(first)
	file := input.File{Path: lock.Find(files, first), From: files}
	switch {
	case file.Path != "":
	case p.Config.Path != "":
		file = input.File{Path: filepath.Join(filepath.Dir(p.Config.Path), lock.FileName), From: p.Config.Files}
	case files.IsFolder(first):
		file.Path = filepath.Join(first, lock.FileName)
	default:
		file = input.File{Path: filepath.Join(filepath.Dir(first), lock.FileName), From: p.reach(filepath.Dir(first))}
	}
	p.Lock = Lock{File: file, Exists: file.From.Exists(file.Path) || file.From.IsLink(file.Path)}
	if p.Lock.Exists {
		p.Lock.Entries, err = lock.Read(file.From, file.Path)
	}
	p.Lock.store = lock.NewStore(p.Lock.Entries, lock.DefaultCache())
	return err
}

// WriteLock stores the entries that a pull has found, and returns all that the lock then has.
// It keeps the others, unless the pull has seen all that could ask for them.
func (p *Project) WriteLock(needed lock.Lock, sawAll bool) (lock.Lock, error) {
	locked := lock.Lock{}
	if !sawAll || !p.covers(filepath.Dir(p.Lock.Path)) {
		maps.Copy(locked, p.Lock.Entries)
	}
	maps.Copy(locked, needed)
	if p.Lock.Exists && maps.Equal(locked, p.Lock.Entries) {
		return locked, nil
	}
	text, err := locked.Marshal()
	if err != nil {
		return nil, err
	}
	return locked, p.Lock.From.Replace(p.Lock.Path, text)
}

// Sources reads a project as check does, to learn what it asks for.
type Sources struct {
	// Withheld holds, with stand-ins, the sources that are named by a Secret's value. The lock must not hold those.
	Withheld []lock.Source
	project  *Project
	// current is from the last Read.
	current *workspace.Workspace
}

// Sources returns what `pull` works on.
func (p *Project) Sources() *Sources {
	return &Sources{project: p}
}

// Read builds everything, and asks the store for whatever is remote.
func (s *Sources) Read(ctx context.Context, store *lock.Store) (err error) {
	p := s.project
	p.Lock.store = store
	if err := cmp.Or(p.readAllState(ctx), p.selectRelease()); err != nil {
		return err
	}
	if s.current, _, err = p.read(ctx, false); err != nil || !p.veil.WasRead() {
		return err
	}
	veiled, err := p.veiled(ctx)
	if err == nil {
		_, _, err = veiled.read(ctx, false)
	}
	s.Withheld = store.KeepShared(veiled.Lock.store)
	return err
}

// Unlocked returns the charts and bases that the present revision needs, and that its lock does not name.
func (s *Sources) Unlocked(ctx context.Context) ([]lock.Source, error) {
	p := s.project
	store := lock.NewStore(p.Lock.Entries, lock.DefaultCache())
	p.Base = "" // What only the base needs is no fault of the change.
	if err := s.Read(ctx, store); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(store.Asked(), func(source lock.Source) bool {
		_, isLocked := p.Lock.Entries[source.Key()]
		return isLocked || source.Type == lock.TypeSchema
	}), nil
}

// AskForSchemas runs the check, whose rule says which kinds are left without a CRD.
func (s *Sources) AskForSchemas(ctx context.Context) error {
	p := s.project
	schemas, err := p.catalog(s.current)
	if err != nil {
		return err
	}
	_, err = check.Run(ctx, p.servers, check.Revisions{Current: s.current}, check.Options{
		Controllers: p.Config.Settings, Skip: p.Config.SkipObject, Definitions: cluster.Sources{Linked: workspace.Definition, Catalog: schemas.Ask},
	})
	return err
}

// FirstUnread returns a part that the last Read could not read or build, or nil. Such a part may name any source.
func (s *Sources) FirstUnread() *finding.Finding {
	for _, d := range s.current.Clusters.Deployments() {
		if faults := d.Faults(); len(faults) > 0 {
			return &faults[0]
		}
	}
	return s.project.state.lacks
}
