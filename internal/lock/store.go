package lock

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
)

// NotPulled is the doubt about whatever needs a source that the cache does not hold.
var NotPulled = finding.Doubt{Label: "need a download", Remedy: "run `kubeverdict pull`"}

// Store answers a build that asks for something remote, from a lock and a cache. It
// remembers what was asked, which is how `pull` learns what to fetch. It is safe for
// concurrent use, and a nil Store has nothing.
//
// A finding that it returns is an unknown verdict with no place, for the caller to set.
type Store struct {
	lock  Lock
	cache Cache
	// newer answers for the sources that the lock lacks.
	newer *Store

	mu sync.Mutex
	// asked holds each source as it was written, by its Key.
	asked map[Source]Source
	// asFile holds the URLs that may be a file, by the Key of the repository that they name otherwise.
	asFile map[Source][]string
	// loaded verifies each source's content once.
	loaded map[Source]func() (content, error)
}

// Archive is a packed chart.
type Archive struct {
	// Data must not be changed.
	Data []byte
	// Version is what a range resolved to.
	Version string
}

// Tree is a pulled folder.
type Tree struct {
	// Files holds the folder and nothing else, so that a remote file cannot lead to a local one.
	Files *confine.Files
	Top   string
	// Revision is the commit, or the digest of the artifact's manifest.
	Revision string
}

// Schema is a JSON schema from a catalogue.
type Schema struct {
	// Data is nil if the catalogue lacks the kind.
	Data []byte
	// Origin is its address.
	Origin string
}

// NewStore returns a Store. The lock, which may be nil, must not change while the Store is in use.
func NewStore(lock Lock, cache Cache) *Store {
	return &Store{lock: lock, cache: cache, asked: map[Source]Source{}, asFile: map[Source][]string{}, loaded: map[Source]func() (content, error){}}
}

// Earlier returns the Store of an earlier revision. It goes by that revision's own lock, and asks s for the rest.
func (s *Store) Earlier(lock Lock) *Store {
	if s == nil {
		return nil
	}
	earlier := NewStore(lock, s.cache)
	earlier.newer = s
	return earlier
}

// Twin returns a Store with the same lock, of which nothing has been asked.
func (s *Store) Twin() *Store {
	return NewStore(s.lock, s.cache)
}

// KeepShared forgets each source that was not asked of a twin too. If there is one, it returns those that only the twin was asked for.
func (s *Store) KeepShared(twin *Store) []Source {
	before := len(s.asked)
	others := slices.DeleteFunc(slices.SortedFunc(maps.Keys(twin.asked), Source.Compare), func(key Source) bool { return s.asked[key] != Source{} })
	maps.DeleteFunc(s.asked, func(key, _ Source) bool { return twin.asked[key] == Source{} })
	switch {
	case len(s.asked) == before:
		return nil
	case len(others) == 0:
		return []Source{{URL: "a source"}}
	}
	return others
}

// Chart returns a chart's archive.
func (s *Store) Chart(chart Chart) (Archive, *finding.Finding) {
	found, missing := s.get(chart.source())
	return Archive{Data: found.data, Version: found.Resolved}, missing
}

// File returns the content of a URL, which must not be changed.
func (s *Store) File(url string) ([]byte, *finding.Finding) {
	found, missing := s.get(Source{Type: TypeFile, URL: url})
	return found.data, missing
}

// IsFile reports whether a URL, which may also name a repository, was found to be a file.
func (s *Store) IsFile(url string, otherwise Git) bool {
	switch key := otherwise.source().Key(); {
	case s == nil:
		return false
	case s.has(Source{Type: TypeFile, URL: url}):
		return true
	case s.has(key):
		return false
	case s.newer != nil:
		return s.newer.IsFile(url, otherwise)
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		if !slices.Contains(s.asFile[key], url) {
			s.asFile[key] = append(s.asFile[key], url)
		}
		return false
	}
}

// MayBeFiles returns the URLs that led to a repository which is not locked, and that may be files instead.
func (s *Store) MayBeFiles(repository Source) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(slices.Values(s.asFile[repository.Key()]))
}

func (s *Store) has(source Source) bool {
	_, locked := s.lock[source.Key()]
	return locked
}

// Git returns the files of a revision.
func (s *Store) Git(revision Git) (Tree, *finding.Finding) {
	return s.tree(revision.source())
}

// Artifact returns the files of an artifact.
func (s *Store) Artifact(artifact Artifact) (Tree, *finding.Finding) {
	return s.tree(artifact.source())
}

// Schema returns the schema at a SchemaPath.
func (s *Store) Schema(path string) (Schema, *finding.Finding) {
	found, missing := s.get(Source{Type: TypeSchema, Name: path})
	return Schema{Data: found.data, Origin: found.From}, missing
}

func (s *Store) tree(source Source) (Tree, *finding.Finding) {
	found, missing := s.get(source)
	if missing != nil {
		return Tree{}, missing
	}
	files := confine.Only(found.folder)
	return Tree{Files: files, Top: files.Real(found.folder), Revision: found.Resolved}, nil
}

// Asked returns every source that was asked for, found or not, in order. An address may hold a credential.
func (s *Store) Asked() []Source {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.asked), Source.Compare)
}

var errNotLocked = errors.New("not locked")

func (s *Store) get(source Source) (content, *finding.Finding) {
	found, err := content{}, errNotLocked
	if s != nil {
		if !s.has(source) && s.has(source.plain()) {
			source = source.plain()
		}
		if !s.has(source) && s.newer != nil {
			return s.newer.get(source)
		}
		found, err = s.loader(source)()
	}
	var state string
	switch {
	case err == nil:
		return found, nil
	case errors.Is(err, errNotLocked):
		state = "is remote, and has not been pulled"
	case errors.Is(err, errDamaged):
		state = "is damaged in the cache"
	default:
		state = "is in the lock, but not in the cache"
	}
	return content{}, NotPulled.At(finding.Place{}, fmt.Sprintf("%s %s; %s", source, state, NotPulled.Remedy))
}

func (s *Store) loader(source Source) func() (content, error) {
	key := source.Key()
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.asked[key]; !known || source != key {
		s.asked[key] = source
	}
	if s.loaded[key] == nil {
		s.loaded[key] = sync.OnceValues(func() (content, error) { return s.load(key) })
	}
	return s.loaded[key]
}

func (s *Store) load(key Source) (content, error) {
	entry, locked := s.lock[key]
	switch {
	case !locked:
		return content{}, errNotLocked
	case entry.Digest == "": // a schema that the catalogue lacks
		return content{Entry: entry}, nil
	}
	return s.cache.load(entry)
}
