package render

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"
)

// DefaultCPULimit is many times what the largest public charts take.
const DefaultCPULimit = time.Minute

// stallLimit is how long past its CPU limit a child may keep us waiting. It ends one that is blocked, and so uses no CPU.
const stallLimit = 15 * time.Minute

// Pool holds the child processes, which it starts as they are needed.
type Pool struct {
	// CPULimit bounds one task; zero means DefaultCPULimit. Time spent waiting for a busy machine does not count.
	CPULimit time.Duration
	// Results, if set, spares work that was done before.
	Results *Results
	// Progress, if set, is told of each task that a child has done.
	Progress func(done, total int)

	// isVeiled is set for a pool that lends the children of its lender to the reading behind the veil.
	isVeiled bool
	lender   *Pool

	done      atomic.Int64
	mu        sync.Mutex
	idle      []*child
	abandoned bool
}

// job is what a child is sent.
type job[Input any] struct {
	Task     string
	CPULimit time.Duration
	// Folder is the working directory, from which the input's paths start.
	Folder string
	Input  Input
}

type child struct {
	cmd     *exec.Cmd
	jobs    io.WriteCloser
	outputs *json.Decoder
}

// Veiled returns the pool for the reading that has a stand-in for each Secret's value. It need not be closed.
func (p *Pool) Veiled() *Pool {
	return &Pool{CPULimit: p.CPULimit, Results: p.Results, isVeiled: true, lender: cmp.Or(p.lender, p)}
}

func (p *Pool) run(task string, input, output any) error {
	p = cmp.Or(p.lender, p)
	folder, err := os.Getwd()
	if err != nil {
		return err
	}
	c, err := p.take()
	if err != nil {
		return fmt.Errorf("starting the renderer: %w", err)
	}
	limit := cmp.Or(p.CPULimit, DefaultCPULimit)
	stall := time.AfterFunc(limit+stallLimit, func() { _ = c.cmd.Process.Kill() }) // it may have just ended
	err = json.NewEncoder(c.jobs).Encode(job[any]{Task: task, CPULimit: limit, Folder: folder, Input: input})
	if err == nil {
		err = c.outputs.Decode(output)
	}
	stalled := !stall.Stop()
	if err == nil && !stalled {
		if p.put(c); p.Progress != nil {
			p.Progress(int(p.done.Add(1)), 0)
		}
		return nil
	}

	_ = c.cmd.Process.Kill() // Most often it has ended, and then it keeps its own code.
	exit, failed := errors.AsType[*exec.ExitError](c.cmd.Wait())
	switch {
	case stalled:
		return fmt.Errorf("rendering did not finish within %v", limit+stallLimit)
	case failed && exit.ExitCode() == exitOutOfTime:
		return fmt.Errorf("rendering needs more than %v of CPU time, which is the limit (see --render-timeout)", limit)
	case failed && exit.ExitCode() == exitOutOfMemory:
		return fmt.Errorf("rendering needs more than %d MiB of memory, which is the limit", maxMemoryBytes>>20)
	}
	return errors.New("the renderer crashed on it")
}

func (p *Pool) take() (*child, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.abandoned {
		return nil, context.Canceled
	}
	if len(p.idle) == 0 {
		return startChild()
	}
	last := len(p.idle) - 1
	c := p.idle[last]
	p.idle = p.idle[:last]
	return c, nil
}

func (p *Pool) put(c *child) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, c)
}

// Abandon makes every further task fail at once.
func (p *Pool) Abandon() {
	p = cmp.Or(p.lender, p)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.abandoned = true
}

// Close ends the child processes that have no task. The others end with this process.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		_ = c.jobs.Close() // a child ends at the end of its input
		_ = c.cmd.Wait()   // its work is done
	}
	p.idle = nil
}

func startChild() (*child, error) {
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
	return &child{cmd: cmd, jobs: jobs, outputs: json.NewDecoder(outputs)}, cmd.Start()
}
