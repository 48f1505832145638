package pull

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/lock"
)

func (p *Puller) fetchFile(ctx context.Context, entry lock.Entry) (lock.Entry, error) {
	data, err := p.download(ctx, entry.URL, access{}, maxFileBytes)
	if err == nil {
		entry.Digest, err = p.options.Cache.PutFile(data)
	}
	return entry, err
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
		address = p.catalogURL(ctx) + "/" + entry.Name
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
