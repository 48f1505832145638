package config

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/plain"
)

const baselineKind = "Baseline"

// baselineFile holds the problems that a repository is known to have.
type baselineFile struct {
	input.Header `json:",inline"`
	Problems     []known `json:"problems"`
}

// known identifies a problem without its line, so that edits elsewhere in the file do not make it new.
type known struct {
	// File is relative to the baseline.
	File    string `json:"file"`
	Object  string `json:"object,omitempty"`
	Rule    string `json:"rule"`
	Message string `json:"message"`
}

var lineNumber = regexp.MustCompile(`\bline \d+`)

func identify(baseline string, f finding.Finding, file string) known {
	if near, err := filepath.Rel(input.RealPath(filepath.Dir(baseline)), input.RealPath(file)); err == nil && file != input.Stdin {
		file = filepath.ToSlash(near)
	}
	return known{File: file, Object: f.Subject.String(), Rule: f.Rule, Message: lineNumber.ReplaceAllString(f.Statement(), "line N")}
}

// comparable returns what must be equal for an entry to accept a finding. It makes the entries of earlier releases match.
func (k known) comparable() known {
	k.Message = plain.Message(k.Message)
	k.Message, _, _ = strings.Cut(k.Message, " does not finish within ") // The limit of a node feature rule has changed.
	// These messages are in our own words, or have parts blanked out, and both may improve.
	isDocument := k.Rule == finding.Denied.Name && k.Object == ""
	if k.Rule == finding.Unknown.Name || isDocument || strings.HasPrefix(k.Object, "Secret ") {
		k.Message = ""
	}
	return k
}

// Baseline accepts the findings that a file lists. Each entry accepts one.
type Baseline struct {
	path    string
	own     *input.Own
	entries []known
	// unused holds the indexes of the entries that have accepted nothing yet.
	unused map[known][]int
}

// ReadBaseline opens one.
func ReadBaseline(files *confine.Files, path string) (*Baseline, error) {
	var file baselineFile
	own, err := input.File{Path: path, Named: true, From: files}.ReadOwn(baselineKind, &file)
	if err != nil {
		return nil, fmt.Errorf("%w\nwrite the baseline with --update-baseline", err)
	}
	b := &Baseline{path: path, own: own, entries: file.Problems, unused: map[known][]int{}}
	for i, entry := range file.Problems {
		if !plain.OnlyFollows(entry.Message) { // It is no longer reported.
			b.unused[entry.comparable()] = append(b.unused[entry.comparable()], i)
		}
	}
	return b, nil
}

// Accept gives the reason to suppress a finding, or "". The entry may name the finding's file, or that of its object.
func (b *Baseline) Accept(f finding.Finding) string {
	for _, file := range []string{f.File, cmp.Or(f.SubjectFile, f.File)} {
		key := identify(b.path, f, file).comparable()
		if indexes := b.unused[key]; len(indexes) > 0 {
			b.unused[key] = indexes[1:]
			return "in the baseline"
		}
	}
	return ""
}

// Stale names the entries that have accepted nothing, among those that the run could have met.
func (b *Baseline) Stale(couldMeet func(rule, file string) bool) []finding.Finding {
	var stale []finding.Finding
	for _, i := range slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(b.unused))...))) {
		entry := b.entries[i]
		if couldMeet(entry.Rule, filepath.Join(filepath.Dir(b.path), filepath.FromSlash(entry.File))) {
			place, _ := b.own.Locate(objpath.Of("problems").Index(i))
			stale = append(stale, staleAt(place, "the baseline's entry for "+cmp.Or(entry.Object, entry.File)+" matches nothing; run --update-baseline"))
		}
	}
	return stale
}

func staleAt(place finding.Place, message string) finding.Finding {
	return finding.Finding{Rule: "stale", Severity: finding.Note, Place: finding.Place{File: place.File, Line: place.Line}, Message: message}
}

// WriteBaseline records findings. It replaces the file whole or not at all, and overwrites nothing but a baseline.
func WriteBaseline(files *confine.Files, path string, findings []finding.Finding) error {
	if old, err := files.ReadFile(path); err == nil && len(bytes.TrimSpace(old)) > 0 && !baselineHeader.Match(old) {
		return fmt.Errorf("%s is not a baseline, and is left as it is", path)
	}
	file := baselineFile{Header: input.Header{APIVersion: input.OwnVersion, Kind: baselineKind}, Problems: []known{}}
	for _, f := range findings {
		if !f.Doubt.Incomplete { // What was not looked at cannot be accepted.
			file.Problems = append(file.Problems, identify(path, f, f.File))
		}
	}
	slices.SortFunc(file.Problems, func(a, b known) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Message, b.Message))
	})
	text, err := yaml.Marshal(file)
	if err != nil {
		return err
	}
	return files.Replace(path, text)
}

// baselineHeader goes by the text, so that a baseline with a merge conflict in it can still be written anew.
var baselineHeader = regexp.MustCompile(`(?m)^\s*"?kind"?: *["']?` + baselineKind + `\b`)
