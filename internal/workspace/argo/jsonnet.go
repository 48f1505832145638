package argo

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/google/go-jsonnet"
	"github.com/google/go-jsonnet/ast"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
	"github.com/kubeverdict/kubeverdict/internal/workspace/render"
	"github.com/kubeverdict/kubeverdict/internal/workspace/substitute"
)

// jsonnetTask evaluates a file. The language has no limit of its own on time or memory.
var jsonnetTask = render.Task[jsonnetJob, jsonnetOutput]{Name: "jsonnet", Do: jsonnetJob.run}

type jsonnetJob struct {
	Files *confine.Files
	// Top is the source's, which no import may leave.
	Top, File string
	// Libraries holds the folders in which an import is looked for, the last first.
	Libraries     []string
	ExtVars, TLAs []jsonnetVariable
}

type jsonnetOutput struct {
	JSON string
	// Read holds the file and its imports.
	Read []string

	Error string
	Place finding.Place
	// Missing holds where the import that failed was looked for, and IsRefused is set if we may not read it.
	Missing   []string
	IsRefused bool
}

// evaluate adds the objects of a Jsonnet file.
func (a *application) evaluate(s placedSource, folder deployer.Folder, file string) {
	if enabled, _ := setting(a.site, "jsonnet.enable"); enabled == "false" {
		a.target.Skipped = append(a.target.Skipped, input.Skipped{File: file, Reason: "argocd-cm turns Jsonnet off"})
		return
	}
	options := s.Directory.Jsonnet
	job := jsonnetJob{
		Files: folder.Files.For(folder.Path), Top: folder.Top, File: file, Libraries: []string{folder.Path},
		ExtVars: a.expandVariables(s, options.ExtVars), TLAs: a.expandVariables(s, options.TLAs),
	}
	for _, library := range options.Libs {
		job.Libraries = append(job.Libraries, filepath.Join(folder.Top, filepath.FromSlash(library)))
	}
	start := finding.Place{File: file, Line: 1}
	out, stopped := jsonnetTask.Run(a.site.Pool, job, start)
	a.target.Uses = append(a.target.Uses, out.Read...)
	switch {
	case stopped != nil:
		a.target.Fail(stopped)
	case out.IsRefused:
		a.failTool(s, folder, finding.NotBuilt.At(cmp.Or(out.Place, start), out.Error))
	case out.Error != "":
		refusal := finding.Refusal(cmp.Or(out.Place, start), "failed to evaluate Jsonnet: "+out.Error)
		a.failTool(s, folder, sight.Weigh(refusal, sight.Basis{}, unseenFiles(folder, out.Missing)))
	default:
		a.addEvaluated(s, folder, start, out.JSON)
	}
}

func (a *application) expandVariables(s placedSource, variables []jsonnetVariable) []jsonnetVariable {
	expanded := slices.Clone(variables)
	for i := range expanded {
		expanded[i].Value = a.expand(s, expanded[i].Value)
	}
	return expanded
}

// unseenFiles returns a hole for each path that a sparse checkout or an empty submodule may hide.
func unseenFiles(folder deployer.Folder, missing []string) (holes sight.Holes) {
	for _, path := range missing {
		holes = append(holes, input.NotCheckedOut(folder.Files, path)...)
		if empty := folder.EmptyAbove(path); empty != "" {
			holes = append(holes, sight.Without(finding.NotBuilt, empty+", which is empty, as a submodule is before it is checked out"))
		}
	}
	return holes
}

// addEvaluated takes one object, or an array of them. Jsonnet keeps no positions, so all lie at the start of the file.
func (a *application) addEvaluated(s placedSource, folder deployer.Folder, start finding.Place, text string) {
	var values []json.RawMessage
	if json.Unmarshal([]byte(text), &values) != nil {
		values = []json.RawMessage{json.RawMessage(text)}
	}
	place := start
	if folder.Files != a.site.Files {
		place = a.item.Locate(s.at)
	}
	for _, value := range values {
		for _, item := range input.ParseRendered(start.File, nil, value) {
			if item.Fault != nil {
				item.Fault.Place = start
				a.failTool(s, folder, item.Fault)
				continue
			}
			item.Origin = func(objpath.Path) finding.Place { return place }
			item.SetAsideCiphertext()
			item.Lack(a.unseenOptions(s).AsInputs()...)
			a.add(substitute.AsWritten, item)
		}
	}
}

func (j jsonnetJob) run() jsonnetOutput {
	e := &evaluation{job: j, contents: map[string]jsonnet.Contents{}}
	vm := jsonnet.MakeVM()
	vm.Importer(e)
	vm.SetTraceOut(io.Discard)
	set := func(variables []jsonnetVariable, asText, asCode func(name, value string)) {
		for _, variable := range variables {
			if variable.Code {
				asCode(variable.Name, variable.Value)
			} else {
				asText(variable.Name, variable.Value)
			}
		}
	}
	set(j.ExtVars, vm.ExtVar, vm.ExtCode)
	set(j.TLAs, vm.TLAVar, vm.TLACode)

	// EvaluateFile would give its error as text, with lines of the source in it.
	node, _, err := vm.ImportAST("", j.File)
	if err == nil {
		e.out.JSON, err = vm.Evaluate(node)
	}
	if err != nil {
		e.explain(err)
	}
	e.out.Read = slices.Sorted(maps.Keys(e.contents))
	return e.out
}

// evaluation is one run of a job, and its jsonnet.Importer.
type evaluation struct {
	job      jsonnetJob
	contents map[string]jsonnet.Contents
	// mayHoldSecret is set once a file is read that may hold a Secret.
	mayHoldSecret bool
	out           jsonnetOutput
}

var secretKindField = regexp.MustCompile(`kind['"]?\s*:+\s*['"]?Secret\b`)

// Import looks beside the file that imports, and then in the libraries, as go-jsonnet's own importer does.
func (e *evaluation) Import(from, name string) (jsonnet.Contents, string, error) {
	candidates := []string{name}
	if !filepath.IsAbs(name) && (from != "" || name != e.job.File) {
		candidates = nil
		if from != "" {
			candidates = append(candidates, filepath.Join(filepath.Dir(from), name))
		}
		for _, library := range slices.Backward(e.job.Libraries) {
			candidates = append(candidates, filepath.Join(library, name))
		}
	}
	files, leadsOut := e.job.Files, false
	for _, path := range candidates {
		if contents, ok := e.contents[path]; ok {
			return contents, path, nil
		}
		if !confine.Holds(files.Real(e.job.Top), files.Real(path)) {
			leadsOut = true
			continue
		}
		text, err := files.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		if err != nil {
			e.out.IsRefused = true
			return jsonnet.Contents{}, "", fmt.Errorf("%s is not read: %w", name, confine.Cause(err))
		}
		e.contents[path], e.mayHoldSecret = jsonnet.MakeContentsRaw(text), e.mayHoldSecret || secretKindField.Match(text)
		return e.contents[path], path, nil
	}
	if e.out.IsRefused = leadsOut; leadsOut {
		return jsonnet.Contents{}, "", fmt.Errorf("%s is not read: it leads out of the repository", name)
	}
	e.out.Missing = candidates
	return jsonnet.Contents{}, "", fmt.Errorf("couldn't open import %q: no match locally or in the Jsonnet library paths", name)
}

// explain notes an error at the innermost line that lies in a file.
func (e *evaluation) explain(err error) {
	var ranges []ast.LocationRange
	e.out.Error, _, _ = strings.Cut(err.Error(), "\n")
	if failure, ok := errors.AsType[jsonnet.RuntimeError](err); ok {
		e.out.Error = cmp.Or(failure.Msg, e.out.Error)
		for _, frame := range failure.StackTrace {
			ranges = append(ranges, frame.Loc)
		}
	} else if static, ok := errors.AsType[staticError](err); ok {
		ranges = append(ranges, static.Loc())
	}
	for _, at := range ranges {
		if _, isFile := e.contents[at.FileName]; isFile {
			e.out.Place = finding.Place{File: at.FileName, Line: at.Begin.Line, Column: at.Begin.Column}
		}
	}
	if e.mayHoldSecret && e.out.Missing == nil && !e.out.IsRefused {
		e.out.Error = "its words are left out, since they may quote a Secret; run jsonnet on the file to see them"
	}
}

// staticError is that of a file which does not parse. Its own type is internal to go-jsonnet.
type staticError interface {
	error
	Loc() ast.LocationRange
}
