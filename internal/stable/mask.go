// Package stable takes the chance out of the server's answers, so that two runs
// print the same bytes: clocks, random names, and errors that come in map order.
package stable

import (
	"fmt"
	"iter"
	"regexp"
	"sync"
	"time"
)

// Time stands for every reading of the server's clock.
const Time = "2000-01-01T00:00:00Z"

// randomSuffix is what the server appends to a generateName.
const randomSuffix = `[bcdfghjklmnpqrstvwxz2456789]{5}\b`

var (
	started  = time.Now().Truncate(time.Second)
	volatile = regexp.MustCompile(`(?P<uid>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})` +
		`|(?P<time>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z)|kube-api-access-` + randomSuffix)
)

// Masker replaces the values that the server made up. It is not safe for concurrent use.
type Masker struct {
	given     func() map[string]bool
	uids      map[string]string
	generated []*regexp.Regexp
}

// NewMasker returns a Masker that leaves alone any value which occurs in the input.
func NewMasker(input iter.Seq[[]byte]) *Masker {
	return &Masker{uids: map[string]string{}, given: sync.OnceValue(func() map[string]bool {
		given := map[string]bool{}
		for text := range input {
			for _, value := range volatile.FindAll(text, -1) {
				given[string(value)] = true
			}
		}
		return given
	})}
}

// Generated tells the Masker of a generateName that the server has completed, or may have.
func (m *Masker) Generated(prefix string) {
	const maxPrefix = 58
	if pattern, err := regexp.Compile(`\b(` + regexp.QuoteMeta(prefix[:min(len(prefix), maxPrefix)]) + `)` + randomSuffix); err == nil && prefix != "" {
		m.generated = append(m.generated, pattern)
	}
}

// Mask numbers UIDs in the order of their first use, and fixes times and random suffixes.
func (m *Masker) Mask(text string) string {
	for _, pattern := range m.generated {
		text = pattern.ReplaceAllString(text, "${1}xxxxx")
	}
	return volatile.ReplaceAllStringFunc(text, func(value string) string {
		if m.given()[value] {
			return value
		}
		switch match := volatile.FindStringSubmatch(value); {
		case match[volatile.SubexpIndex("uid")] != "":
			if m.uids[value] == "" {
				m.uids[value] = fmt.Sprintf("00000000-0000-4000-8000-%012d", len(m.uids)+1)
			}
			return m.uids[value]
		case match[volatile.SubexpIndex("time")] != "":
			if when, err := time.Parse(time.RFC3339Nano, value); err != nil || when.Before(started) {
				return value
			}
			return Time
		}
		return "kube-api-access-xxxxx"
	})
}
