package cli

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func wantsColour(w io.Writer) bool {
	return isTerminal(w) && os.Getenv("NO_COLOR") == ""
}

// progress tells of a long run: on a terminal in one line that it rewrites, and in a log now and then.
type progress struct {
	out      io.Writer
	terminal bool

	mu    sync.Mutex
	next  time.Time
	shown bool
}

func newProgress(out io.Writer) *progress {
	p := &progress{out: out, terminal: isTerminal(out)}
	p.next = time.Now().Add(max(p.interval(), time.Second))
	return p
}

func (p *progress) interval() time.Duration {
	if p.terminal {
		return 100 * time.Millisecond
	}
	return 10 * time.Second
}

// of returns the function to call as each of some things is done.
func (p *progress) of(things string) func(done, total int) {
	return func(done, total int) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if time.Now().Before(p.next) {
			return
		}
		p.next, p.shown = time.Now().Add(p.interval()), true
		if p.terminal {
			fmt.Fprintf(p.out, "\r\x1b[K%d of %d %s", done, total, things)
		} else {
			fmt.Fprintf(p.out, "%d of %d %s\n", done, total, things)
		}
	}
}

func (p *progress) clear() {
	if p.terminal && p.shown {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
