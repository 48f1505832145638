package confine

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Replace writes a file whole or not at all. A file that exists keeps its
// mode, and a link that may be followed stays a link to the new content.
func (f *Files) Replace(path string, data []byte) error {
	if f.fake != nil {
		return about("write", path, errors.ErrUnsupported)
	}
	if f.direct[path] {
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // such as /dev/stdout
			return os.WriteFile(path, data, 0o666)
		}
	}
	at, err := f.locate("write", path)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(at.root)
	if err != nil {
		return about("write", path, err)
	}
	defer root.Close()
	return about("write", path, replace(root, at.name, data))
}

func replace(root *os.Root, name string, data []byte) error {
	earlier, err := writable(root, name)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o666)
	if earlier != nil {
		mode = earlier.Mode().Perm()
	}
	draft := filepath.Join(filepath.Dir(name), ".kubeverdict-"+rand.Text())
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer func() { _ = root.Remove(draft) }() // it is gone if all went well

	_, err = file.Write(data)
	if err == nil && earlier != nil {
		err = file.Chmod(mode) // the umask may have narrowed it
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return root.Rename(draft, name)
}

// writable describes the file to be replaced, or returns nil if there is none.
// A rename would also replace a file that its owner has made read-only.
func writable(root *os.Root, name string) (fs.FileInfo, error) {
	info, err := root.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, ErrNotRegular
	}
	file, err := root.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	return info, file.Close()
}
