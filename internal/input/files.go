package input

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/parallel"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// File is a file to read.
type File struct {
	Path string
	// Named is set for a file that the user gave, and not one found in a folder.
	Named bool
}

// HasManifestExtension reports whether kubectl would read a file that it finds in a folder.
func HasManifestExtension(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

// Find returns the files that paths name, each once. It searches folders, but not hidden ones.
func Find(paths []string) ([]File, error) {
	var files []File
	seen := map[string]bool{}
	add := func(file File) {
		if clean := filepath.Clean(file.Path); !seen[clean] {
			seen[clean] = true
			files = append(files, file)
		}
	}
	for _, root := range paths {
		if root == Stdin {
			add(File{Path: root, Named: true})
			continue
		}
		info, err := os.Stat(root)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			add(File{Path: root, Named: true})
			continue
		}
		err = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return fmt.Errorf("%s: %w", root, err)
			case entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), "."):
				return fs.SkipDir
			case !entry.IsDir() && HasManifestExtension(path):
				add(File{Path: filepath.Join(root, path)})
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// Read returns a file's bytes, up to MaxFileBytes.
func (f File) Read(stdin io.Reader) ([]byte, error) {
	if f.Path == Stdin {
		return readAll(stdin, f.Path)
	}
	info, err := os.Stat(f.Path)
	switch {
	case err != nil:
		return nil, err
	case info.Size() > MaxFileBytes:
		return nil, tooLarge(f.Path)
	case info.Mode().IsRegular():
		return os.ReadFile(f.Path)
	case !f.Named: // a pipe would block for ever
		return nil, &fs.PathError{Op: "read", Path: f.Path, Err: errors.New("not a regular file")}
	}
	stream, err := os.Open(f.Path)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return readAll(stream, f.Path)
}

func readAll(stream io.Reader, path string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(stream, MaxFileBytes+1))
	if len(data) > MaxFileBytes {
		return nil, tooLarge(path)
	}
	return data, err
}

func tooLarge(path string) error {
	return &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("the file is larger than %d MiB, which is the limit", MaxFileBytes>>20)}
}

// ReadManifests parses files on all cores. One that cannot be read gives an error, and the others are still returned.
func ReadManifests(files []File, stdin io.Reader, maxDocument int) ([]Manifest, error) {
	manifests, errs := make([]Manifest, len(files)), make([]error, len(files))
	parallel.Each(len(files), func(i int) {
		var data []byte
		if data, errs[i] = files[i].Read(stdin); errs[i] == nil {
			manifests[i] = Parse(files[i], data, maxDocument)
		}
	})
	return manifests, errors.Join(errs...)
}

// ReadState returns the objects under paths. State is taken on trust, so any fault is an error.
// An export of a whole cluster is one List, so only the limit on a file's size applies.
func ReadState(paths []string, stdin io.Reader) ([]*Item, error) {
	files, err := Find(paths)
	if err != nil {
		return nil, err
	}
	manifests, err := ReadManifests(files, stdin, MaxFileBytes)
	if err != nil {
		return nil, err
	}
	var items []*Item
	for _, manifest := range manifests {
		for _, item := range manifest.Items {
			if item.Fault != nil {
				return nil, item.Fault
			}
			if item.ToolConfiguration() == "" {
				items = append(items, item)
			}
		}
	}
	return items, nil
}
