// Package render builds kustomizations and Helm charts, with their own libraries, in child processes.
//
// A template can loop for ever or fill the memory, and kustomize keeps global
// state and exits the process on some errors. A child can be killed.
package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

// WorkerCommand is the argument with which the program must call Serve.
const WorkerCommand = "__render"

// Job is one thing to build.
type Job struct {
	// Folder is absolute.
	Folder string
	// Chart is nil for a kustomization.
	Chart *Chart
}

// Chart is how to render a chart.
type Chart struct {
	Namespace string
	// Values holds YAML texts and Set holds Helm's --set arguments, both in rising precedence.
	Values      [][]byte
	Set         []string
	KubeVersion string
	APIVersions []string
}

// Output is what a Job gave.
type Output struct {
	Files   []File
	Failure *Failure
}

// File is what one template rendered to, or one object of a kustomization.
type File struct {
	// Name is the source file, relative to the Job's Folder.
	Name string
	Text []byte
	// Template is the source of a chart's file, which may have come out of an archive.
	Template []byte
}

// Failure is why a Job gave nothing.
type Failure struct {
	Message string
	// Name and Line are where, if that is known.
	Name string
	Line int
	// Uncertain is set when it may build elsewhere, or with other values.
	Uncertain bool
}

// Pool runs jobs on child processes, which it starts as they are needed.
type Pool struct {
	// Timeout bounds one job.
	Timeout time.Duration

	mu   sync.Mutex
	idle []*worker
}

type worker struct {
	cmd     *exec.Cmd
	jobs    io.WriteCloser
	outputs *json.Decoder
}

// Run is safe for concurrent use.
func (p *Pool) Run(job Job) Output {
	failed := func(format string, args ...any) Output {
		return Output{Failure: &Failure{Message: fmt.Sprintf(format, args...), Uncertain: true}}
	}
	w, err := p.take()
	if err != nil {
		return failed("starting the renderer: %v", err)
	}
	deadline := time.AfterFunc(p.Timeout, func() { _ = w.cmd.Process.Kill() }) // it may have just ended
	var output Output
	if err = json.NewEncoder(w.jobs).Encode(job); err == nil {
		err = w.outputs.Decode(&output)
	}
	inTime := deadline.Stop()
	if err == nil && inTime {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle = append(p.idle, w)
		return output
	}
	switch exit, _ := errors.AsType[*exec.ExitError](w.stop()); {
	case !inTime:
		return failed("rendering did not finish within %v, which is the limit (see --render-timeout)", p.Timeout)
	case exit != nil && exit.ExitCode() == exitOutOfMemory:
		return failed("rendering needs more than %d MiB of memory, which is the limit", maxMemoryBytes>>20)
	}
	return failed("the renderer crashed on it")
}

func (p *Pool) take() (*worker, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		w := p.idle[last]
		p.idle = p.idle[:last]
		return w, nil
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, WorkerCommand)
	jobs, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	outputs, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &worker{cmd: cmd, jobs: jobs, outputs: json.NewDecoder(outputs)}, cmd.Start()
}

func (w *worker) stop() error {
	_ = w.jobs.Close() // the child ends at the end of its input
	return w.cmd.Wait()
}

// Close ends the child processes.
func (p *Pool) Close() {
	for _, w := range p.idle {
		_ = w.stop() // its work is done
	}
	p.idle = nil
}
