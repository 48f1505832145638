package pull

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	helm "helm.sh/helm/v4/pkg/registry"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/kubeverdict/kubeverdict/internal/lock"
)

// Helm's own registry client wraps the library that is used here, but takes no context, sets
// no limit on a layer, and fetches neither Flux's artifacts nor tags that begin with a v.

func isOCI(address string) bool {
	return strings.HasPrefix(address, "oci://")
}

func (p *Puller) fetchRegistryChart(ctx context.Context, entry lock.Entry) (lock.Entry, error) {
	var err error
	if entry.From != "" {
		entry.Digest, err = p.fetchChartAt(ctx, entry.From)
		return entry, err
	}
	address := strings.TrimSuffix(entry.URL+"/"+entry.Name, "/")
	manifest, data, err := p.fetchLayer(ctx, lock.Artifact{URL: address, Version: cmp.Or(entry.Version, "*"), Filter: entry.Filter})
	if err != nil {
		return entry, err
	}
	entry.From = lock.Public(address) + "@" + manifest
	entry.Resolved, entry.Digest, err = p.storeChart(data)
	return entry, err
}

var withReference = regexp.MustCompile(`^(oci://[^/]+/[^:@]+)[:@](.+)$`)

// fetchChartAt takes an address that ends in a tag or a digest.
func (p *Puller) fetchChartAt(ctx context.Context, address string) (lock.Digest, error) {
	match := withReference.FindStringSubmatch(address)
	if match == nil {
		return "", errors.New("its address in the registry has no tag or digest")
	}
	_, data, err := p.fetchLayer(ctx, lock.Artifact{URL: match[1], Version: match[2]})
	if err != nil {
		return "", err
	}
	_, digest, err := p.storeChart(data)
	return digest, err
}

func (p *Puller) fetchArtifact(ctx context.Context, entry lock.Entry) (lock.Entry, error) {
	wanted := lock.Artifact{URL: entry.URL, Version: cmp.Or(entry.Resolved, entry.Version, "latest"), Filter: entry.Filter, Layer: entry.Layer}
	manifest, data, err := p.fetchLayer(ctx, wanted)
	if err != nil {
		return entry, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return entry, errors.New("its layer is not a compressed archive")
	}
	entry.Resolved = manifest
	entry.Digest, err = p.options.Cache.PutTree(func(folder string) error { return unpack(unzipped, folder) })
	return entry, err
}

// fetchLayer returns the digest of a manifest, and the layer that is asked for, or else its chart, or else its first layer.
func (p *Puller) fetchLayer(ctx context.Context, wanted lock.Artifact) (manifest string, data []byte, err error) {
	repository, err := p.repository(wanted.URL)
	if err != nil {
		return "", nil, err
	}
	err = p.retry(ctx, func() error {
		var layer ocispec.Descriptor
		if manifest, layer, err = findLayer(ctx, repository, wanted); err == nil {
			data, err = readLayer(ctx, repository, layer)
		}
		return err
	})
	switch {
	case errors.Is(err, errdef.ErrNotFound):
		err = fmt.Errorf("the registry does not have %s", wanted.Version)
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		err = errors.New("the registry asks for a login; use `helm registry login` or `docker login`")
	}
	return manifest, data, err
}

// repository uses plain HTTP for a registry on this machine, as Docker does, and where a mirror says http://.
func (p *Puller) repository(address string) (*remote.Repository, error) {
	parsed, err := parseAddress(p.options.Mirrors.apply(address), "oci", "https", "http")
	if err != nil {
		return nil, err
	}
	repository, err := remote.NewRepository(parsed.Host + parsed.Path)
	if err != nil {
		return nil, err
	}
	isLocal := parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback()
	repository.PlainHTTP = parsed.Scheme == "http" || parsed.Scheme == "oci" && isLocal
	repository.Client, err = p.registries()
	return repository, err
}

func findLayer(ctx context.Context, repository *remote.Repository, wanted lock.Artifact) (string, ocispec.Descriptor, error) {
	reference, err := referenceOf(ctx, repository, wanted.Version, wanted.Filter)
	if err != nil {
		return "", ocispec.Descriptor{}, err
	}
	described, body, err := repository.FetchReference(ctx, reference)
	if err != nil {
		return "", ocispec.Descriptor{}, err
	}
	defer body.Close()
	const maxManifestBytes = 4 << 20
	text, err := readAtMost(body, maxManifestBytes)
	if err != nil {
		return "", ocispec.Descriptor{}, err
	}
	var manifest ocispec.Manifest
	switch {
	case string(lock.DigestOf(text)) != described.Digest.String():
		return "", ocispec.Descriptor{}, errors.New("the manifest does not match its digest")
	case json.Unmarshal(text, &manifest) != nil || len(manifest.Layers) == 0:
		return "", ocispec.Descriptor{}, errors.New("the manifest lists no layer")
	}
	mediaType := cmp.Or(wanted.Layer, helm.ChartLayerMediaType)
	at := slices.IndexFunc(manifest.Layers, func(layer ocispec.Descriptor) bool { return layer.MediaType == mediaType })
	if at < 0 && wanted.Layer != "" {
		return "", ocispec.Descriptor{}, fmt.Errorf("the manifest lists no layer of the media type %q", wanted.Layer)
	}
	return described.Digest.String(), manifest.Layers[max(at, 0)], nil
}

// referenceOf returns the tag or digest for a version. Helm writes a version's + as _ in a tag.
func referenceOf(ctx context.Context, repository *remote.Repository, version, filter string) (string, error) {
	if _, digest, pinned := strings.Cut(version, "@"); pinned {
		return digest, nil
	}
	_, notRange := semver.NewConstraint(version)
	_, notExact := semver.StrictNewVersion(strings.TrimPrefix(version, "v"))
	if notRange != nil || notExact == nil {
		return strings.ReplaceAll(version, "+", "_"), nil //nolint:nilerr // What is no range is a tag.
	}
	counts, err := regexp.Compile(filter)
	if err != nil {
		return "", fmt.Errorf("the filter of its tags: %w", err)
	}
	const maxTags = 100_000
	var tags []string
	err = repository.Tags(ctx, "", func(page []string) error {
		tags = append(tags, page...)
		if len(tags) > maxTags {
			return fmt.Errorf("it has more than %d tags, which is the limit", maxTags)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	tags = slices.DeleteFunc(tags, func(tag string) bool { return tag != version && isPartial(tag) || !counts.MatchString(tag) })
	for i, tag := range tags {
		tags[i] = strings.ReplaceAll(tag, "_", "+")
	}
	tag, err := pickVersion(tags, version)
	return strings.ReplaceAll(tag, "+", "_"), err
}

func readLayer(ctx context.Context, repository *remote.Repository, layer ocispec.Descriptor) ([]byte, error) {
	if layer.Size > maxDownloadBytes {
		return nil, tooLarge(maxDownloadBytes)
	}
	if err := layer.Digest.Validate(); err != nil { // it becomes part of a URL
		return nil, fmt.Errorf("the manifest has an %w", err)
	}
	body, err := repository.Blobs().Fetch(ctx, layer)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := readAtMost(body, maxDownloadBytes)
	if err == nil && layer.Digest.Algorithm().FromBytes(data) != layer.Digest {
		return nil, errors.New("the layer does not match its digest")
	}
	return data, err
}
