package pull

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v2"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/kubeverdict/kubeverdict/internal/lock"
)

// index is the part of a chart repository's index.yaml that leads to an archive.
type index struct {
	Entries map[string][]release `json:"entries" yaml:"entries"`
}

type release struct {
	Name         string   `json:"name" yaml:"name"`
	Version      string   `json:"version" yaml:"version"`
	Type         string   `json:"type" yaml:"type"`
	URLs         []string `json:"urls" yaml:"urls"`
	Dependencies []struct {
		Alias string `json:"alias" yaml:"alias"`
	} `json:"dependencies" yaml:"dependencies"`
}

// isUsable is false for an entry that Helm and Flux drop from an index, or cannot download.
func (r release) isUsable() bool {
	for _, dependency := range r.Dependencies {
		if (&helmchart.Dependency{Alias: dependency.Alias}).Validate() != nil {
			return false
		}
	}
	metadata := helmchart.Metadata{APIVersion: helmchart.APIVersionV1, Name: r.Name, Version: r.Version, Type: r.Type}
	return len(r.URLs) > 0 && metadata.Validate() == nil
}

func (p *Puller) fetchIndexedChart(ctx context.Context, entry lock.Entry) (lock.Entry, error) {
	repository, err := p.repositoryURL(entry.URL)
	if err != nil {
		return entry, err
	}
	with, err := p.accessTo(repository)
	if err != nil {
		return entry, err
	}
	address := entry.From
	if address == "" {
		if entry.Resolved, address, err = p.lookUp(ctx, repository, with, entry); err != nil {
			return entry, err
		}
		if !strings.ContainsAny(address, "?@") { // such an address may be signed, and is looked up each time
			entry.From = address
		}
	}
	if isOCI(address) { // an index may list charts that have moved to a registry
		entry.Digest, err = p.fetchChartAt(ctx, address)
		return entry, err
	}

	data, err := p.download(ctx, address, with, maxDownloadBytes)
	if err != nil {
		return entry, err
	}
	// Neither Helm nor Flux reads the index's digest, so some are wrong. The lock has one of its own.
	_, entry.Digest, err = p.storeChart(data)
	return entry, err
}

// repositoryURL returns the address of a repository, which a chart's dependency may give by its name in Helm's list.
func (p *Puller) repositoryURL(written string) (string, error) {
	name, isName := strings.CutPrefix(written, "@")
	if !isName {
		name, isName = strings.CutPrefix(written, "alias:")
	}
	if !isName {
		return written, nil
	}
	known, err := p.repositories()
	for _, repository := range known {
		if repository.Name == name {
			return strings.TrimRight(repository.URL, "/"), nil
		}
	}
	return "", errors.Join(err, fmt.Errorf("the repository %s is not known here; add it with `helm repo add`", name))
}

// lookUp finds a chart in its repository's index, and returns its version and the address of its archive.
func (p *Puller) lookUp(ctx context.Context, repository string, with access, entry lock.Entry) (string, string, error) {
	base, err := parseAddress(repository, "https", "http")
	if err != nil {
		return "", "", err
	}
	base = base.JoinPath("/")
	listing, err := p.indexes.get(repository, func() (index, error) {
		text, err := p.download(ctx, base.JoinPath("index.yaml").String(), with, maxDownloadBytes)
		if err != nil {
			return index{}, fmt.Errorf("index.yaml: %w", err)
		}
		return parseIndex(text)
	})
	if err != nil {
		return "", "", err
	}
	releases := slices.DeleteFunc(slices.Clone(listing.Entries[entry.Name]), func(r release) bool { return !r.isUsable() })
	if len(releases) == 0 {
		return "", "", errors.New("the repository has no chart of that name")
	}
	versions := make([]string, len(releases))
	for i, r := range releases {
		versions[i] = r.Version
	}
	version, err := pickVersion(versions, cmp.Or(entry.Resolved, entry.Version))
	if err != nil {
		return "", "", err
	}
	address, err := url.Parse(releases[slices.Index(versions, version)].URLs[0])
	if err != nil {
		return "", "", errors.New("the index gives an address that is no URL")
	}
	if !address.IsAbs() {
		address = base.ResolveReference(address)
		address.RawQuery, address.User = base.RawQuery, nil
	}
	return version, address.String(), nil
}

// parsing is held for each index, which takes many times its size in memory.
var parsing sync.Mutex

func parseIndex(text []byte) (index, error) {
	parsing.Lock()
	defer parsing.Unlock()
	decode := yaml.Unmarshal
	if json.Valid(text) {
		decode = json.Unmarshal
	}
	var parsed index
	if err := decode(text, &parsed); err != nil || parsed.Entries == nil {
		return parsed, errors.New("index.yaml is not the index of a chart repository")
	}
	return parsed, nil
}

// pickVersion returns the very version that is wanted, or else the highest in that range, as Helm and Flux do.
func pickVersion(versions []string, wanted string) (string, error) {
	wanted = cmp.Or(wanted, "*")
	if slices.Contains(versions, wanted) {
		return wanted, nil
	}
	within, err := semver.NewConstraint(wanted)
	if err != nil {
		return "", fmt.Errorf("there is no version %q, and that is no range of versions either", wanted)
	}
	var best *semver.Version
	for _, text := range versions {
		if version, err := semver.NewVersion(text); err == nil && within.Check(version) && (best == nil || version.GreaterThan(best)) {
			best = version
		}
	}
	if best == nil {
		return "", fmt.Errorf("none of the %d versions matches %q", len(versions), wanted)
	}
	return best.Original(), nil
}

// isPartial reports whether a tag has fewer than three numbers. One such as 20240101 would pass for the highest version.
func isPartial(tag string) bool {
	return strings.Count(tag, ".") < 2
}

// storeChart lets Helm refuse an archive that expands too far or has a path that leads out, and returns the chart's version.
func (p *Puller) storeChart(data []byte) (string, lock.Digest, error) {
	files, err := archive.LoadArchiveFiles(bytes.NewReader(data))
	if err != nil {
		return "", "", fmt.Errorf("its archive is refused: %w", err)
	}
	for _, file := range files {
		var metadata struct{ Version string }
		if file.Name == "Chart.yaml" && yaml.Unmarshal(file.Data, &metadata) == nil {
			digest, err := p.options.Cache.PutFile(data)
			return metadata.Version, digest, err
		}
	}
	return "", "", errors.New("its archive has no Chart.yaml that can be read")
}
