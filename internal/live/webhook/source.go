package webhook

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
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
	// seen identifies what was last read, good or bad, so that each change is parsed and logged once.
	seen          string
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
	return s, s.reload()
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

func (s *Source) reload() error {
	files, err := input.Find(s.paths)
	texts, digest := make([][]byte, len(files)), sha256.New()
	for i, file := range files {
		var unread error
		texts[i], unread = file.Read(strings.NewReader(""))
		err = errors.Join(err, unread)
		fmt.Fprintf(digest, "%q %x\n", file.Path, sha256.Sum256(texts[i]))
	}
	seen := fmt.Sprintf("%x %v", digest.Sum(nil), err)
	if seen == s.seen {
		return nil
	}
	if s.seen = seen; err != nil {
		return err
	}
	grants, err := parse(files, texts)
	if err != nil {
		return err
	}
	s.grants.Store(&grants)
	s.count.Set(float64(len(grants)))
	s.failed.Set(0)
	s.log.Info("loaded the grants", "grants", len(grants))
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
