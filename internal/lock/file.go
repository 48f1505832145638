package lock

import (
	"bytes"
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// FileName is the name of the lock.
const FileName = "kubeverdict.lock"

// Entry says which content a source has.
type Entry struct {
	Source `json:",inline" yaml:",inline"`
	// Resolved is the version, commit or manifest that the source stood for when it was pulled.
	Resolved string `json:"resolved,omitempty" yaml:"resolved,omitempty"`
	// From is the address of the content, where the source alone does not give it.
	From string `json:"from,omitempty" yaml:"from,omitempty"`
	// Digest is empty for a schema that the catalogue lacks.
	Digest Digest `json:"digest,omitempty" yaml:"digest,omitempty"`
}

// Failure is a source that could not be fetched.
type Failure struct {
	Source Source
	Err    error
}

// Lock holds the entries by the Key of their source.
type Lock map[Source]Entry

type lockFile struct {
	APIVersion string  `json:"apiVersion" yaml:"apiVersion"`
	Kind       string  `json:"kind" yaml:"kind"`
	Sources    []Entry `json:"sources" yaml:"sources"`
}

const fileKind = "Lock"

// Find returns the nearest lock at or above a path within its checkout, or "".
func Find(files *confine.Files, path string) string {
	if path == input.Stdin {
		return ""
	}
	for folder := files.Real(path); files.Check(folder) == nil; folder = filepath.Dir(folder) {
		// A link counts even if it leads nowhere, so that reading it says why.
		if candidate := filepath.Join(folder, FileName); files.Exists(candidate) || files.IsLink(candidate) {
			if near, err := filepath.Rel(files.Real("."), candidate); err == nil {
				return near
			}
			return candidate
		}
		if folder == filepath.Dir(folder) {
			break
		}
	}
	return ""
}

var validDigest = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// Read decodes a lock file.
func Read(files *confine.Files, path string) (Lock, error) {
	var decoded lockFile
	own, err := input.File{Path: path, From: files}.ReadOwn(fileKind, &decoded)
	if err != nil {
		return nil, err
	}
	lock := Lock{}
	for i, entry := range decoded.Sources {
		at := objpath.Of("sources").Index(i)
		earlier, twice := lock[entry.Key()]
		switch {
		case !slices.Contains([]Type{TypeArtifact, TypeChart, TypeFile, TypeGit, TypeSchema}, entry.Type):
			return nil, own.ErrorAt(at.Key("type"), "a type is artifact, chart, file, git or schema")
		case !validDigest.MatchString(string(entry.Digest)) && (entry.Type != TypeSchema || entry.Digest != ""):
			return nil, own.ErrorAt(at.Key("digest"), "a digest is sha256: and 64 hexadecimal digits")
		case twice && earlier != entry:
			return nil, own.ErrorAt(at, "%s is locked twice; delete one entry", entry.Source)
		}
		lock[entry.Key()] = entry
	}
	return lock, nil
}

// Entries returns the entries in the order of the file.
func (l Lock) Entries() []Entry {
	return slices.SortedFunc(maps.Values(l), func(a, b Entry) int { return a.Compare(b.Source) })
}

// Marshal returns the text of the lock file.
func (l Lock) Marshal() ([]byte, error) {
	text := bytes.NewBufferString("# Written by `kubeverdict pull`. Commit it, and let pull make the changes.\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(lockFile{APIVersion: input.OwnVersion, Kind: fileKind, Sources: l.Entries()}), encoder.Close())
	return text.Bytes(), err
}
