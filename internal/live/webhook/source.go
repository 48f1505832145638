package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubeverdict/kubeverdict/internal/grant"
	"github.com/kubeverdict/kubeverdict/internal/input"
)

// Source holds the last good grants of some paths.
type Source struct {
	paths  []string
	log    *slog.Logger
	grants atomic.Pointer[grant.Grants]
	// seen is what was last read, good or bad, so that each change is parsed and logged once.
	seen reading
	// good is what the grants in force were read from.
	good reading

	count, failed prometheus.Gauge
}

// NewSource reads the grants, which must be good.
func NewSource(paths []string, log *slog.Logger, metrics prometheus.Registerer) (*Source, error) {
	gauge := func(name, help string) prometheus.Gauge {
		return promauto.With(metrics).NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	s := &Source{
		paths: paths, log: log, count: gauge("kubeverdict_grants", "SelectorGrants in force."),
		failed: gauge("kubeverdict_grants_stale", "1 while the files are bad, and earlier grants are in force."),
	}
	return s, s.adopt(s.read())
}

// Grants returns those in force.
func (s *Source) Grants() grant.Grants {
	return *s.grants.Load()
}

// Watch reads the files anew until the context ends. It polls, which also sees a mounted ConfigMap swap its links.
func (s *Source) Watch(ctx context.Context, interval time.Duration) {
	wait.UntilWithContext(ctx, func(context.Context) {
		if err := s.reload(); err != nil {
			s.failed.Set(1)
			s.log.Error("keeping the last good grants", "grants", len(s.Grants()), "error", err)
		}
	}, interval)
}

// reading is what the paths held at one moment.
type reading struct {
	files []input.File
	texts [][]byte
	err   error
}

func (s *Source) read() (r reading) {
	r.files, r.err = input.Find(s.paths)
	for _, file := range r.files {
		text, err := file.Read(strings.NewReader(""))
		r.texts, r.err = append(r.texts, text), errors.Join(r.err, err)
	}
	return r
}

func (r reading) equals(other reading) bool {
	return slices.EqualFunc(r.files, other.files, func(a, b input.File) bool { return a.Path == b.Path }) &&
		slices.EqualFunc(r.texts, other.texts, bytes.Equal) && fmt.Sprint(r.err) == fmt.Sprint(other.err)
}

// shortened names a file that now holds only the beginning of its earlier text; "" if there is none.
func (r reading) shortened(earlier reading) string {
	for i, file := range r.files {
		j := slices.IndexFunc(earlier.files, func(other input.File) bool { return other.Path == file.Path })
		if j >= 0 && len(r.texts[i]) < len(earlier.texts[j]) && bytes.HasPrefix(earlier.texts[j], r.texts[i]) {
			return file.Path
		}
	}
	return ""
}

// settleTime is how long changed files must stay as they are, so that one which is being written is not taken for whole.
const settleTime = 100 * time.Millisecond

func (s *Source) reload() error {
	now := s.read()
	if now.equals(s.seen) {
		return nil
	}
	time.Sleep(settleTime)
	if !now.equals(s.read()) {
		return nil // the next poll sees the rest
	}
	return s.adopt(now)
}

func (s *Source) adopt(now reading) error {
	s.seen = now
	if now.err != nil {
		return now.err
	}
	grants, err := parse(now.files, now.texts)
	if err != nil {
		return err
	}
	if earlier := s.grants.Load(); earlier != nil {
		if err := grants.AddsUnlimitedAccess(*earlier); err != nil {
			return err
		}
		if file := now.shortened(s.good); file != "" && grants.AltersAny(*earlier) {
			return fmt.Errorf("%s seems cut short, since it now ends within a grant; if that is meant, end it with a comment", file)
		}
	}
	s.good = now
	s.grants.Store(&grants)
	s.count.Set(float64(len(grants)))
	s.failed.Set(0)
	s.log.Info("loaded the grants", "grants", len(grants))
	for _, warning := range grants.Warnings() {
		s.log.Warn(warning.Message, "file", warning.File, "line", warning.Line)
	}
	return nil
}

// parse takes empty files for no grants, since that is how the last one is revoked. Text with no grant in it is a mistake.
func parse(files []input.File, texts [][]byte) (grants grant.Grants, err error) {
	var other string
	for i, file := range files {
		file.Named = true // so that text which does not parse is a fault
		manifest := input.Parse(file, texts[i])
		if manifest.Skip != input.SkipEmpty {
			other = file.Path
		}
		for _, item := range manifest.Items {
			if item.Fault != nil {
				return nil, item.Fault
			}
			if item.IsGrant() || strings.EqualFold(item.Object.GetKind(), "SelectorGrant") {
				parsed, err := grant.Parse(item)
				if err != nil {
					return nil, err
				}
				grants = append(grants, parsed)
			}
		}
	}
	if len(grants) == 0 && other != "" {
		return nil, fmt.Errorf("%s holds no SelectorGrant", other)
	}
	return grants, nil
}
