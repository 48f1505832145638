// Package pull downloads what a repository refers to, into the cache and the lock.
//
// It knows nothing of Flux or Helm releases. It reads the repository as `check` does, fetches
// what that reading asked for and did not get, and reads again until nothing is missing.
package pull

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/kubeverdict/kubeverdict/internal/lock"
)

// The limits. docs/pull.md states them.
const (
	maxFileBytes     = 32 << 20
	maxDownloadBytes = 128 << 20
	maxTreeBytes     = 512 << 20
	maxTreeFiles     = 200_000
	maxRedirects     = 10
	// maxRounds bounds a chain of sources in which each names the next.
	maxRounds  = 10
	maxSources = 5000
	atOnce     = 8
	// DefaultTimeout is the time that one source may take.
	DefaultTimeout = 5 * time.Minute
)

// Options says where to fetch from, and where to.
type Options struct {
	Cache lock.Cache
	// Catalog is the URL of the schemas. If it is empty, none is looked for.
	Catalog string
	Mirrors Mirrors
	// Hosts limits whom we ask.
	Hosts   Hosts
	Timeout time.Duration
	// Progress, if set, is told of each source that is done.
	Progress func(done, total int)
}

// Repository is what is pulled for.
type Repository interface {
	// Read builds everything, and asks the store for whatever is remote.
	Read(ctx context.Context, store *lock.Store) error
	// AskForSchemas asks the store of the last Read for each kind that has no CRD.
	AskForSchemas(ctx context.Context) error
}

// Result is what a pull has done.
type Result struct {
	// Lock holds the sources that the repository needs.
	Lock lock.Lock
	// Fetched holds the entries that were downloaded, and Failures the sources that could not be. Both are in order.
	Fetched  []lock.Entry
	Failures []lock.Failure
}

// Puller makes one pull.
type Puller struct {
	options   Options
	transport *http.Transport
	// wait is the pause before the second try; tests shorten it.
	wait time.Duration

	repositories func() ([]helmRepository, error)
	registries   func() (*auth.Client, error)
	indexes      memo[index]
	catalogs     memo[string]

	mu          sync.Mutex
	done, total int
}

// New reads Helm's and Docker's files of credentials only once a source needs them.
func New(options Options) *Puller {
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	p := &Puller{options: options, transport: newTransport(), wait: time.Second / 2, repositories: sync.OnceValues(readHelmRepositories)}
	p.registries = sync.OnceValues(func() (*auth.Client, error) { return newRegistryClient(p.client(access{})) })
	return p
}

// Restore fills the cache with just what a lock names.
func (p *Puller) Restore(ctx context.Context, locked lock.Lock) (Result, error) {
	if len(locked) > maxSources {
		return Result{}, errTooManySources
	}
	result := Result{Lock: maps.Clone(locked)}
	var missing []lock.Entry
	for _, entry := range locked.Entries() {
		if entry.Digest != "" && !p.options.Cache.Has(entry) {
			missing = append(missing, entry)
		}
	}
	p.fetchAll(ctx, missing, &result)
	return result, ctx.Err()
}

var errTooManySources = fmt.Errorf("more than %d sources are named, which is the limit", maxSources)

// Resolve fetches all that a repository needs. What is locked stays as it is, unless update is set.
func (p *Puller) Resolve(ctx context.Context, repository Repository, locked lock.Lock, update bool) (Result, error) {
	result := Result{Lock: lock.Lock{}}
	if !update {
		maps.Copy(result.Lock, locked)
	}
	settled := map[lock.Source]bool{}
	fetchNew := func(store *lock.Store) (int, error) {
		wanted := p.wanted(store.Asked(), result.Lock, settled)
		if len(settled) > maxSources {
			return 0, errTooManySources
		}
		p.fetchAll(ctx, p.tryAsFiles(ctx, wanted, store, &result), &result)
		for _, failure := range result.Failures { // a failed update keeps what there was
			if earlier, ok := locked[failure.Source]; ok {
				result.Lock[failure.Source] = earlier
			}
		}
		return len(wanted), ctx.Err()
	}

	for range maxRounds + 1 {
		store := lock.NewStore(maps.Clone(result.Lock), p.options.Cache)
		if err := repository.Read(ctx, store); err != nil {
			return result, err
		}
		if count, err := fetchNew(store); err != nil {
			return result, err
		} else if count > 0 {
			continue
		}
		// Schemas come last, since any chart may bring the CRD that makes one needless.
		if err := repository.AskForSchemas(ctx); err != nil {
			return result, err
		}
		_, err := fetchNew(store)
		result.keepOnly(store.Asked())
		return result, err
	}
	return result, fmt.Errorf("sources lead to further sources more than %d times over, which is the limit", maxRounds)
}

// wanted returns what must be fetched of the sources that are not settled yet, and settles them.
// An entry with a digest is to be fetched as it is locked; one without is to be resolved.
func (p *Puller) wanted(asked []lock.Source, locked lock.Lock, settled map[lock.Source]bool) []lock.Entry {
	var wanted []lock.Entry
	for _, source := range asked {
		if settled[source.Key()] {
			continue
		}
		settled[source.Key()] = true
		entry := locked[source.Key()]
		entry.Source = source // with any credential that its address holds
		switch {
		case entry.Digest != "" && p.options.Cache.Has(entry):
		case entry.Digest == "" && source.Type == lock.TypeSchema && p.options.Catalog == "":
		default:
			wanted = append(wanted, entry)
		}
	}
	return wanted
}

func (r *Result) keepOnly(asked []lock.Source) {
	needed := lock.Lock{}
	for _, source := range asked {
		if entry, ok := r.Lock[source.Key()]; ok {
			needed[source.Key()] = entry
		}
	}
	r.Lock = needed
}

func (p *Puller) fetchAll(ctx context.Context, wanted []lock.Entry, result *Result) {
	p.total += len(wanted)
	workqueue.ParallelizeUntil(ctx, atOnce, len(wanted), func(i int) {
		entry, err := p.fetch(ctx, wanted[i])
		p.mu.Lock()
		defer p.mu.Unlock()
		if err != nil {
			result.Failures = append(result.Failures, lock.Failure{Source: wanted[i].Key(), Err: err})
		} else {
			result.Lock[entry.Source] = entry
			result.Fetched = append(result.Fetched, entry)
		}
		p.done++
		if p.options.Progress != nil {
			p.options.Progress(p.done, p.total)
		}
	})
	slices.SortFunc(result.Fetched, func(a, b lock.Entry) int { return a.Compare(b.Source) })
	slices.SortFunc(result.Failures, func(a, b lock.Failure) int { return a.Source.Compare(b.Source) })
}

// ErrChanged is the failure of a source whose content is no longer what the lock says.
var ErrChanged = errors.New("its content has changed since it was locked")

// fetch stores one source, and returns its entry.
func (p *Puller) fetch(ctx context.Context, want lock.Entry) (lock.Entry, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, p.options.Timeout, fmt.Errorf("it took more than %v, which is the limit (see --timeout)", p.options.Timeout))
	defer cancel()
	if want.Digest == "" {
		want = lock.Entry{Source: want.Source}
	}
	got, err := p.fetchByType(ctx, want)
	switch {
	case err != nil && ctx.Err() != nil:
		return got, context.Cause(ctx)
	case err != nil:
		return got, err
	case want.Digest == "":
	case got.Digest != want.Digest:
		return got, fmt.Errorf("%w: the lock has %s, and the download is %s; if that is expected, run `kubeverdict pull --update`", ErrChanged, want.Digest, got.Digest)
	default:
		got = want
	}
	got.Source = got.Key()
	return got, nil
}

// fetchByType puts an entry's content into the cache and completes the entry. It resolves the source anew unless the entry has a digest.
func (p *Puller) fetchByType(ctx context.Context, entry lock.Entry) (lock.Entry, error) {
	switch {
	case entry.Type == lock.TypeGit:
		return p.fetchGit(ctx, entry)
	case entry.Type == lock.TypeArtifact:
		return p.fetchArtifact(ctx, entry)
	case entry.Type == lock.TypeSchema:
		return p.fetchSchema(ctx, entry)
	case entry.Type == lock.TypeFile:
		return p.fetchFile(ctx, entry)
	case isOCI(entry.URL):
		return p.fetchRegistryChart(ctx, entry)
	}
	return p.fetchIndexedChart(ctx, entry)
}

// memo computes one value for each key, however many ask at once.
type memo[T any] struct{ results sync.Map }

func (m *memo[T]) get(key string, compute func() (T, error)) (T, error) {
	stored, _ := m.results.LoadOrStore(key, sync.OnceValues(compute))
	return stored.(func() (T, error))()
}
