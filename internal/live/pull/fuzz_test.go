package pull

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// FuzzUnpack makes an archive of two links and a file, and then a stream of any bytes.
func FuzzUnpack(f *testing.F) {
	f.Add("a", ".", "a/b", "..", "b/outside", []byte("no archive"))
	f.Add("a", "/", "b", "../..", "../outside", []byte{})
	f.Fuzz(func(t *testing.T, first, firstTarget, second, secondTarget, file string, stream []byte) {
		var archive bytes.Buffer
		writer := tar.NewWriter(&archive)
		for _, header := range []tar.Header{
			{Typeflag: tar.TypeSymlink, Name: first, Linkname: firstTarget},
			{Typeflag: tar.TypeSymlink, Name: second, Linkname: secondTarget},
			{Typeflag: tar.TypeReg, Name: file},
		} {
			_ = writer.WriteHeader(&header) // A name that tar cannot hold is left out.
		}
		for _, data := range [][]byte{archive.Bytes(), stream} {
			parent := t.TempDir()
			folder := filepath.Join(parent, "tree")
			if err := os.Mkdir(folder, 0o700); err != nil {
				t.Fatal(err)
			}
			_ = unpack(bytes.NewReader(data), folder) // It may be refused.
			if entries, err := os.ReadDir(parent); err != nil || len(entries) != 1 {
				t.Errorf("beside the folder there is now %v, %v", entries, err)
			}
		}
	})
}

func FuzzParseIndex(f *testing.F) {
	f.Add([]byte("entries:\n  web:\n  - {version: 1.2.0, urls: [web-1.2.0.tgz], digest: abc}\n  - null"))
	f.Add([]byte(`{"entries": {"web": [{"version": 1}]}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if parsed, err := parseIndex(text); err == nil && parsed.Entries == nil {
			t.Errorf("%q is taken for an index", text)
		}
	})
}
