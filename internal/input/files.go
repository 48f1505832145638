package input

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// File is a file to read.
type File struct {
	Path string
	// Named is set for a file that the user gave, and not one found in a folder.
	Named bool
	// Relative is Path from the folder that the user gave; for a named file, its base name.
	Relative string
	// IsState lifts the limits on one document: an export of a whole cluster is one List.
	IsState bool
	// Err is set for a folder or link that could not be followed.
	Err error
}

// Read returns a file's bytes, up to maxFileBytes.
func (f File) Read(stdin io.Reader) ([]byte, error) {
	if f.Err != nil {
		return nil, f.Err
	}
	if f.Path == Stdin {
		return readAll(stdin, f.Path)
	}
	info, err := os.Stat(f.Path)
	switch {
	case err != nil:
		return nil, err
	case info.Size() > maxFileBytes:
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
	data, err := io.ReadAll(io.LimitReader(stream, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, tooLarge(path)
	}
	return data, err
}

// errTooLarge is the error for a file past maxFileBytes.
var errTooLarge = fmt.Errorf("the file is larger than %d MiB, which is the limit", maxFileBytes>>20)

func tooLarge(path string) error {
	return &fs.PathError{Op: "read", Path: path, Err: errTooLarge}
}

// ReadManifests parses files on all cores. A file that cannot be read has one item, which says why.
func ReadManifests(files []File, stdin io.Reader) []Manifest {
	manifests := make([]Manifest, len(files))
	parallel.Each(len(files), func(i int) {
		file := files[i]
		data, err := file.Read(stdin)
		if err == nil {
			manifests[i] = Parse(file, data)
			return
		}
		if onPath, ok := errors.AsType[*fs.PathError](err); ok {
			err = onPath.Err
		}
		fault := finding.Unreadable.At(finding.Place{File: file.Path}, err.Error())
		if file.Named && errors.Is(err, errTooLarge) {
			fault = finding.Refusal(fault.Place, fault.Message)
		}
		manifests[i] = Manifest{File: file, Items: []*Item{Unreadable(fault)}}
	})
	return manifests
}

// ReadState returns the objects under paths. State is taken on trust, so any fault is an error.
func ReadState(paths []string, stdin io.Reader) ([]*Item, error) {
	files, err := Find(paths)
	if err != nil {
		return nil, err
	}
	for i := range files {
		files[i].IsState = true
	}
	var items []*Item
	for _, manifest := range ReadManifests(files, stdin) {
		for _, item := range manifest.Items {
			if item.Fault != nil {
				return nil, item.Fault
			}
			if lost := item.LostText(); lost != nil {
				return nil, lost
			}
			if item.ToolConfiguration() == "" || item.DescribesCluster() {
				items = append(items, item)
			}
		}
	}
	return items, nil
}
