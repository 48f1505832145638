package report

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/lock"
)

// Pulled is what `pull` has done.
type Pulled struct {
	// File is the lock, which held Before and now holds After.
	File          string
	Before, After lock.Lock
	Fetched       []lock.Entry
	Failures      []lock.Failure
	// Kept counts the entries that stay only because the file Unread, which could not be read or built, may name them.
	Kept   int
	Unread string
}

// Write lists what was fetched on stdout, and what failed on stderr. Schemas are many, and are only counted.
func (p Pulled) Write(stdout, stderr io.Writer) error {
	out, errs := bufio.NewWriter(stdout), bufio.NewWriter(stderr)
	line := func(w *bufio.Writer, format string, args ...any) {
		w.WriteString(Printable(strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", " ")) + "\n")
	}
	schemas := 0
	for _, entry := range p.Fetched {
		switch earlier := p.Before[entry.Source].Resolved; {
		case entry.Digest == "":
		case entry.Type == lock.TypeSchema:
			schemas++
		case earlier != "" && earlier != entry.Resolved:
			line(out, "pulled %s: %s, which was %s", entry.Source, entry.Resolved, earlier)
		case entry.Resolved != "" && entry.Resolved != entry.Version && entry.Resolved != entry.Revision:
			line(out, "pulled %s: %s", entry.Source, entry.Resolved)
		default:
			line(out, "pulled %s", entry.Source)
		}
	}
	if schemas > 0 {
		line(out, "pulled %s", count(schemas, "schema"))
	}
	line(out, "%s", p.summary())

	// A catalogue that is down fails every schema alike.
	alike := map[string]int{}
	for _, failure := range p.Failures {
		if failure.Source.Type == lock.TypeSchema {
			alike[failure.Err.Error()]++
		}
	}
	for _, failure := range p.Failures {
		switch reason := failure.Err.Error(); {
		case failure.Source.Type != lock.TypeSchema || alike[reason] == 1:
			line(errs, "cannot pull %s: %s", failure.Source, reason)
		case alike[reason] > 1:
			line(errs, "cannot pull %s and %d more: %s", failure.Source, alike[reason]-1, reason)
			alike[reason] = 0
		}
	}
	return errors.Join(out.Flush(), errs.Flush())
}

func (p Pulled) summary() string {
	lacking, dropped := 0, 0
	for _, entry := range p.After {
		if entry.Digest == "" {
			lacking++
		}
	}
	for source := range p.Before {
		if _, kept := p.After[source]; !kept {
			dropped++
		}
	}
	summary := fmt.Sprintf("%s names %s", p.File, count(len(p.After)-lacking, "source"))
	if dropped > 0 {
		summary += fmt.Sprintf("; dropped %d that nothing uses", dropped)
	}
	if p.Kept > 0 {
		summary += fmt.Sprintf("; kept %d that may be unused, since %s cannot be read or built", p.Kept, p.Unread)
	}
	if lacking > 0 {
		summary += "; the catalogue lacks " + count(lacking, "kind")
	}
	return summary
}
