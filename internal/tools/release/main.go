// Command release builds the archives of a release into dist, with their checksums and a krew manifest.
//
//	go run ./internal/tools/release v1.2.3 [OS/ARCH...]
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

const (
	module = "github.com/kubeverdict/kubeverdict"
	dist   = "dist"
)

var allTargets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"}

// archive is one platform's.
type archive struct {
	os, arch, name, binary, sha256 string
}

func main() {
	log.SetFlags(0)
	if err := release(os.Args[1:]); err != nil {
		log.Fatal("release: ", err)
	}
}

func release(args []string) error {
	if len(args) == 0 {
		return errors.New("give a version, such as v1.2.3, and any OS/ARCH to build alone")
	}
	tag, targets := args[0], args[1:]
	if _, err := version.ParseSemantic(tag); err != nil || tag[0] != 'v' {
		return fmt.Errorf("%q is not a version such as v1.2.3", tag)
	}
	if len(targets) == 0 {
		targets = allTargets
	}
	if err := os.MkdirAll(dist, 0o777); err != nil {
		return err
	}
	var (
		archives  []archive
		checksums []byte
	)
	for _, target := range targets {
		log.Print("building ", target)
		built, err := build(tag, target)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		archives, checksums = append(archives, built), fmt.Appendf(checksums, "%s  %s\n", built.sha256, built.name)
	}
	return errors.Join(os.WriteFile(filepath.Join(dist, "checksums.txt"), checksums, 0o666), os.WriteFile(filepath.Join(dist, "verdict.yaml"), krewManifest(tag, archives), 0o666))
}

func build(tag, target string) (archive, error) {
	a, pack, extension := archive{binary: "kubeverdict"}, packTar, "tar.gz"
	if a.os, a.arch, _ = strings.Cut(target, "/"); a.os == "windows" {
		a.binary, pack, extension = "kubeverdict.exe", packZip, "zip"
	}
	a.name = fmt.Sprintf("kubeverdict_%s_%s_%s.%s", tag, a.os, a.arch, extension)
	folder, err := os.MkdirTemp("", "kubeverdict-release-")
	if err != nil {
		return a, err
	}
	defer os.RemoveAll(folder)

	compile := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w -X "+module+"/internal/cli.released="+tag, "-o", filepath.Join(folder, a.binary), "./cmd/kubeverdict")
	compile.Env, compile.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+a.os, "GOARCH="+a.arch), os.Stderr
	err = compile.Run()
	for _, name := range []string{"docs", "examples", "deploy"} {
		err = errors.Join(err, os.CopyFS(filepath.Join(folder, name), os.DirFS(name)))
	}
	for _, name := range []string{"LICENSE", "README.md"} {
		text, unread := os.ReadFile(name)
		err = errors.Join(err, unread, os.WriteFile(filepath.Join(folder, name), text, 0o666))
	}
	var packed bytes.Buffer
	if err := errors.Join(err, pack(&packed, os.DirFS(folder))); err != nil {
		return a, err
	}
	a.sha256 = fmt.Sprintf("%x", sha256.Sum256(packed.Bytes()))
	return a, os.WriteFile(filepath.Join(dist, a.name), packed.Bytes(), 0o666)
}

func packTar(w io.Writer, files fs.FS) error {
	compressed := gzip.NewWriter(w)
	packed := tar.NewWriter(compressed)
	return errors.Join(packed.AddFS(files), packed.Close(), compressed.Close())
}

func packZip(w io.Writer, files fs.FS) error {
	packed := zip.NewWriter(w)
	return errors.Join(packed.AddFS(files), packed.Close())
}

func krewManifest(tag string, archives []archive) []byte {
	text := fmt.Appendf(nil, `apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: verdict
spec:
  version: %s
  homepage: https://%s
  shortDescription: Get the API server's verdict with no cluster
  description: Checks manifests, tests policies and audits labels with the API server's own code.
  platforms:
`, tag, module)
	for _, a := range archives {
		text = fmt.Appendf(text, `    - selector: {matchLabels: {os: %s, arch: %s}}
      uri: https://%s/releases/download/%s/%s
      sha256: %q
      bin: %s
      files: [{from: %[7]s, to: .}, {from: LICENSE, to: .}]
`, a.os, a.arch, module, tag, a.name, a.sha256, a.binary)
	}
	return text
}
