package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
)

const header = "apiVersion: kubeverdict/v1\nkind: Config\n"

func load(strict bool, text string) (*Config, error) {
	disk := fstest.MapFS{"repo/.git/HEAD": {}, "repo/" + FileName: {Data: []byte(header + text)}, "outside/state.yaml": {}}
	return Load(confine.Fake(disk, strict, "repo"), "repo/"+FileName, []string{"denied", "pods-refused"})
}

func TestLoadNamesTheLineOfAFault(t *testing.T) {
	for text, want := range map[string]string{
		"rules: {pods-refusd: off}":              `:3: unknown rule "pods-refusd"`,
		"rules: {denied: off}":                   ":3: denied is a verdict",
		"rules: {pods-refused: fatal}":           ":3: a severity is",
		"waivers:\n- {rule: denied, kind: Job}":  ":4: a waiver needs a reason",
		"waivers:\n- {rule: denied, reason: so}": ":4: a waiver needs a path",
		"platform: eks":                          `:3: unknown platform "eks"`,
		"clusters: {prod: {state: [a]}}":         ":3: unknown field",
	} {
		if _, err := load(false, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestPathsOutsideNeedTrust(t *testing.T) {
	for _, text := range []string{"clusterState: [../outside]", "clusters: {prod: {clusterState: [../outside]}}", "baseline: ../outside/state.yaml"} {
		c, err := load(false, text)
		if err != nil || c.Files.Check("outside/state.yaml") != nil {
			t.Errorf("%s should load and reach its path: %v", text, err)
		}
		if _, err := load(true, text); err == nil {
			t.Errorf("%s should be refused when confined", text)
		}
	}
}

func TestUnquotedValuesAreText(t *testing.T) {
	c, err := load(false, "kubernetesVersion: 1.36\nruntimeConfig: {batch/v1: false}\nrules: {pods-refused: off}")
	if err != nil {
		t.Fatal(err)
	}
	if options := c.Server(); options.Version != "1.36" || options.RuntimeConfig["batch/v1"] != "false" || c.Severities()["pods-refused"] != finding.Off {
		t.Errorf("got %+v and %v", options, c.Severities())
	}
}

func TestWaivers(t *testing.T) {
	c, err := load(false, `waivers:
- {rule: denied, kind: Job, name: "migrate-*", reason: by name}
- {rule: denied, path: legacy/, field: spec.ports, reason: by path}
- {rule: pods-refused, namespace: gone, reason: unused}`)
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ file, kind, name, field, want string }{
		{"repo/a.yaml", "Job", "migrate-1", "", "by name"},
		{"repo/a.yaml", "Pod", "migrate-1", "", ""},
		{"repo/legacy/a.yaml", "Service", "db", "spec.ports", "by path"},
		{"repo/legacy/a.yaml", "Service", "db", "spec.type", ""},
	} {
		f := finding.Finding{Rule: "denied", Field: test.field, Place: finding.Place{File: test.file}, Subject: finding.Subject{Kind: test.kind, Name: test.name}}
		if got := c.Waive(f); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
	if stale := c.StaleWaivers(func(string) bool { return true }); len(stale) != 1 || stale[0].Line != 6 {
		t.Errorf("got %+v", stale)
	}
}

func TestBaseline(t *testing.T) {
	folder := t.TempDir()
	files, path := confine.New(false, folder), filepath.Join(folder, "known.yaml")
	problem := func(name string, line int) finding.Finding {
		f := finding.Denied.At(finding.Place{File: filepath.Join(folder, "a.yaml"), Line: line}, "Required value")
		f.Subject = finding.Subject{Kind: "Service", Name: name}
		return f
	}
	if err := WriteBaseline(files, path, []finding.Finding{problem("db", 1), problem("mended", 5)}); err != nil {
		t.Fatal(err)
	}
	baseline, err := ReadBaseline(files, path)
	if err != nil {
		t.Fatal(err)
	}
	if baseline.Accept(problem("db", 9)) == "" || baseline.Accept(problem("db", 12)) != "" || baseline.Accept(problem("web", 1)) != "" {
		t.Error("an entry should accept one finding about its object, on any line")
	}
	if stale := baseline.Stale(func(string, string) bool { return true }); len(stale) != 1 || !strings.Contains(stale[0].Message, "Service mended") {
		t.Errorf("got %+v", stale)
	}

	other := filepath.Join(folder, "notes.txt")
	if err := os.WriteFile(other, []byte("notes"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := WriteBaseline(files, other, nil); err == nil {
		t.Error("a file that is no baseline was overwritten")
	}
}
