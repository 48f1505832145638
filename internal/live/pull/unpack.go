package pull

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// unpack writes the files and links of a tar archive into an empty folder. Nothing becomes executable.
// A link that leads out is left out, as are devices and anything called .git.
func unpack(stream io.Reader, folder string) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	limited := &io.LimitedReader{R: stream, N: maxTreeBytes + 1}
	archive := tar.NewReader(limited)
	var written int64
	for range maxTreeFiles + 1 {
		header, err := archive.Next()
		if err == nil {
			written += min(header.Size, maxTreeBytes+1) // a sparse file is larger than its part of the stream
		}
		switch {
		case limited.N == 0 || written > maxTreeBytes:
			return fmt.Errorf("it expands past %d MiB, which is the limit", maxTreeBytes>>20)
		case errors.Is(err, io.EOF):
			return nil
		case err == nil:
			err = unpackEntry(root, header, archive)
		}
		if err != nil {
			return fmt.Errorf("its archive is refused: %w", err)
		}
	}
	return fmt.Errorf("it has more than %d files, which is the limit", maxTreeFiles)
}

func unpackEntry(root *os.Root, header *tar.Header, content io.Reader) error {
	if header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeSymlink {
		return nil
	}
	name, target := filepath.FromSlash(header.Name), filepath.FromSlash(header.Linkname)
	if !filepath.IsLocal(name) {
		return fmt.Errorf("the path %q leads out of it", header.Name)
	}
	isLink := header.Typeflag == tar.TypeSymlink
	if slices.Contains(strings.Split(strings.ToLower(header.Name), "/"), ".git") ||
		isLink && (filepath.IsAbs(target) || !filepath.IsLocal(filepath.Join(filepath.Dir(name), target))) {
		return nil
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	if isLink {
		return root.Symlink(target, name)
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
