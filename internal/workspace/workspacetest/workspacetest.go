// Package workspacetest holds what the tests of the workspace's packages share.
package workspacetest

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
	"github.com/kubeverdict/kubeverdict/internal/workspace/render"
)

// Pool serves all the tests of a package.
var Pool = &render.Pool{}

// Main runs the tests, or serves the tasks if the test binary was started as a child of Pool.
func Main(m *testing.M, tasks ...render.Handler) {
	if len(os.Args) > 1 && os.Args[1] == render.WorkerCommand {
		if err := render.Serve(os.Stdin, os.Stdout, tasks...); err != nil {
			panic(err)
		}
		return
	}
	defer Pool.Close()
	m.Run()
}

// Cluster is a cluster for templates.
func Cluster() helm.Cluster {
	return helm.Cluster{KubeVersion: "v1.37.0", APIVersions: []string{"v1", "apps/v1"}}
}

// Enter writes the files of a txtar archive into an empty folder, and makes that the working directory.
func Enter(t *testing.T, archive string) {
	t.Helper()
	folder := t.TempDir()
	files := txtar.Parse([]byte(archive))
	if err := txtar.Write(files, folder); err != nil {
		t.Fatal(err)
	}
	t.Chdir(folder)
}

// Describe names an object, or gives a fault with its place.
func Describe(item *input.Item) string {
	if item.Fault != nil {
		return DescribeFinding(*item.Fault)
	}
	return item.Subject().String()
}

// DescribeFinding gives a finding on one line.
func DescribeFinding(found finding.Finding) string {
	return fmt.Sprintf("%s %s: %s", found.Rule, finding.Place{File: found.File, Line: found.Line}, found.Message)
}

// Field gives a value as JSON, with its place, and with "?" if it is one that we cannot see.
func Field(item *input.Item, field string) string {
	path, _ := objpath.Resolve(field, item.Object.Object)
	value, _ := path.Get(item.Object.Object)
	place := item.Locate(path)
	text := objpath.Show(value) + " at " + finding.Place{File: place.File, Line: place.Line}.String()
	if item.Holes.At(path) != nil {
		return text + "?"
	}
	return text
}

// Expect compares lines. A wanted line that ends in "..." need only start the one that was got.
func Expect(t *testing.T, got, want []string) {
	t.Helper()
	same := len(got) == len(want)
	for i := 0; same && i < len(got); i++ {
		start, isStart := strings.CutSuffix(want[i], "...")
		same = got[i] == want[i] || isStart && strings.HasPrefix(got[i], start)
	}
	if !same {
		t.Errorf("got:\n\t%s\nwant:\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}
