package pull

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"k8s.io/client-go/util/workqueue"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/lock"
)

func (p *Puller) fetchFile(ctx context.Context, entry lock.Entry) (lock.Entry, error) {
	data, err := p.download(ctx, entry.URL, access{}, maxFileBytes)
	if err == nil {
		entry.Digest, err = p.options.Cache.PutFile(data)
	}
	return entry, err
}

// tryAsFiles locks each URL that turns out to be a file of manifests, and returns the entries that are still wanted.
// kustomize too takes a URL for a repository only if that fails.
func (p *Puller) tryAsFiles(ctx context.Context, wanted []lock.Entry, store *lock.Store, result *Result) []lock.Entry {
	needless := map[lock.Source]bool{}
	workqueue.ParallelizeUntil(ctx, atOnce, len(wanted), func(i int) {
		addresses := store.MayBeFiles(wanted[i].Source)
		var files []lock.Entry
		for _, address := range addresses {
			if entry, ok := p.fetchManifests(ctx, address); ok { // a failure shows when the repository is asked for
				files = append(files, entry)
			}
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		needless[wanted[i].Source] = len(files) > 0 && len(files) == len(addresses)
		for _, entry := range files {
			result.Lock[entry.Source], result.Fetched = entry, append(result.Fetched, entry)
		}
	})
	return slices.DeleteFunc(slices.Clone(wanted), func(want lock.Entry) bool { return needless[want.Source] })
}

func (p *Puller) fetchManifests(ctx context.Context, address string) (entry lock.Entry, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, p.options.Timeout)
	defer cancel()
	data, err := p.download(ctx, address, access{}, maxFileBytes)
	if err != nil || !slices.ContainsFunc(input.Parse(input.File{}, data).Items, func(item *input.Item) bool { return item.Object != nil }) {
		return entry, false
	}
	entry.Source = lock.Source{Type: lock.TypeFile, URL: address}.Key()
	entry.Digest, err = p.options.Cache.PutFile(data)
	return entry, err == nil
}

// DefaultCatalog is the public catalogue of schemas, datreeio/CRDs-catalog.
const DefaultCatalog = catalogFiles + "/main"

const (
	catalogFiles      = "https://raw.githubusercontent.com/datreeio/CRDs-catalog"
	catalogRepository = "https://github.com/datreeio/CRDs-catalog"
)

// pinCatalog names the default catalogue by its newest commit, so that a locked schema can
// be fetched after the branch has moved on. If that cannot be learnt, the branch must do.
func (p *Puller) pinCatalog(ctx context.Context) string {
	catalog := strings.TrimRight(p.options.Catalog, "/")
	mirrors := p.options.Mirrors
	if catalog != DefaultCatalog || mirrors.apply(catalog) != catalog && mirrors.apply(catalogRepository) == catalogRepository {
		return catalog
	}
	references, _ := p.listReferences(ctx, catalogRepository, "refs/heads/main")
	return catalogFiles + "/" + cmp.Or(references["refs/heads/main"], "main")
}

// fetchSchema returns an entry with no digest for a kind that the catalogue lacks.
func (p *Puller) fetchSchema(ctx context.Context, entry lock.Entry) (lock.Entry, error) {
	address := entry.From
	if address == "" {
		catalog, _ := p.catalogs.get(p.options.Catalog, func() (string, error) { return p.pinCatalog(ctx), nil })
		address = catalog + "/" + entry.Name
	}
	data, err := p.download(ctx, address, access{}, maxFileBytes)
	if status, ok := errors.AsType[*statusError](err); ok && status.code == http.StatusNotFound && entry.Digest == "" {
		return entry, nil
	}
	if err != nil {
		return entry, err
	}
	if json.Unmarshal(data, &struct{}{}) != nil {
		return entry, errors.New("the catalogue's answer is not a JSON schema")
	}
	entry.From = lock.Public(address)
	entry.Digest, err = p.options.Cache.PutFile(data)
	return entry, err
}
