package lock

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/confine"
)

// Digest identifies content: "sha256:" and the hash in hexadecimal.
type Digest string

// DigestOf returns the digest of one file.
func DigestOf(data []byte) Digest {
	return Digest(fmt.Sprintf("sha256:%x", sha256.Sum256(data)))
}

// CacheVariable is the environment variable that names the cache.
const CacheVariable = "KUBEVERDICT_CACHE"

// Cache is a folder that holds content by digest. Content appears in it whole, by
// a rename, and is verified when it is read, so any number of runs can share it.
type Cache struct {
	// Folder is empty if there is no cache.
	Folder string
}

// DefaultCache returns the cache that the environment names.
func DefaultCache() Cache {
	if folder := os.Getenv(CacheVariable); folder != "" {
		return Cache{folder}
	}
	if folder, err := os.UserCacheDir(); err == nil {
		return Cache{filepath.Join(folder, "kubeverdict", "pulled")}
	}
	return Cache{}
}

var (
	errDamaged = errors.New("its content does not match its digest")
	errNoCache = errors.New("there is no home folder to hold the cache; set " + CacheVariable)
)

// The subfolders. They are hidden, so that a cache inside a checkout is not taken for manifests.
const (
	filesFolder  = ".files"
	treesFolder  = ".trees"
	draftsFolder = ".drafts"
)

func (c Cache) path(subfolder string, digest Digest) string {
	return filepath.Join(c.Folder, subfolder, strings.TrimPrefix(string(digest), "sha256:"))
}

// content is one file or one folder.
type content struct {
	Entry
	data   []byte
	folder string
}

// Has reports whether the cache holds an entry's content, undamaged.
func (c Cache) Has(entry Entry) bool {
	_, err := c.load(entry)
	return err == nil
}

func (c Cache) load(entry Entry) (found content, err error) {
	found.Entry = entry
	var digest Digest
	switch {
	case c.Folder == "":
		err = errNoCache
	case entry.Type == TypeGit || entry.Type == TypeArtifact:
		found.folder = c.path(treesFolder, entry.Digest)
		digest, err = digestOfTree(found.folder)
	default:
		found.data, err = confine.Only(c.Folder).ReadFile(c.path(filesFolder, entry.Digest))
		digest = DigestOf(found.data)
	}
	if err == nil && digest != entry.Digest {
		err = errDamaged
	}
	return found, err
}

// Draft makes an empty folder on the cache's own disk. The caller removes it.
func (c Cache) Draft() (string, error) {
	if c.Folder == "" {
		return "", errNoCache
	}
	for _, subfolder := range []string{filesFolder, treesFolder, draftsFolder} {
		if err := os.MkdirAll(filepath.Join(c.Folder, subfolder), 0o700); err != nil { // charts may be private
			return "", err
		}
	}
	return os.MkdirTemp(filepath.Join(c.Folder, draftsFolder), "")
}

// PutFile stores one file.
func (c Cache) PutFile(data []byte) (Digest, error) {
	draft, err := c.Draft()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft)
	digest, file := DigestOf(data), filepath.Join(draft, "file")
	if err := os.WriteFile(file, data, 0o666); err != nil {
		return "", err
	}
	return digest, os.Rename(file, c.path(filesFolder, digest))
}

// PutTree stores what fill writes into an empty folder.
func (c Cache) PutTree(fill func(folder string) error) (Digest, error) {
	draft, err := c.Draft()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft)
	folder := filepath.Join(draft, "tree")
	if err := os.Mkdir(folder, 0o777); err != nil {
		return "", err
	}
	if err := fill(folder); err != nil {
		return "", err
	}
	digest, err := digestOfTree(folder)
	if err != nil {
		return "", err
	}
	final, entry := c.path(treesFolder, digest), Entry{Source: Source{Type: TypeGit}, Digest: digest}
	if _, err := c.load(entry); errors.Is(err, errDamaged) {
		_ = os.Rename(final, filepath.Join(draft, "damaged")) // another run may have just done so
	}
	if err := os.Rename(folder, final); err != nil && !c.Has(entry) { // no other run has stored it either
		return "", err
	}
	return digest, nil
}

// digestOfTree hashes a list with one line for each file and link, in the order of fs.WalkDir:
// `file "PATH" SHA256` or `link "PATH" "TARGET"`. Locks hold the result, so it can never change.
func digestOfTree(folder string) (Digest, error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return "", err
	}
	defer root.Close()
	list := sha256.New()
	err = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir():
			return err
		case entry.Type() == fs.ModeSymlink:
			target, err := root.Readlink(path)
			fmt.Fprintf(list, "link %+q %+q\n", path, filepath.ToSlash(target))
			return err
		case !entry.Type().IsRegular():
			return errDamaged
		}
		file, err := root.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		content := sha256.New()
		_, err = io.Copy(content, file)
		fmt.Fprintf(list, "file %+q %x\n", path, content.Sum(nil))
		return err
	})
	return Digest(fmt.Sprintf("sha256:%x", list.Sum(nil))), err
}
