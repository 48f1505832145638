// Package lock gives offline commands what `pull` has downloaded. The lock file
// says which content each remote source has, and the cache holds it by digest.
package lock

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// Type is a way to fetch a source.
type Type string

// The types of source.
const (
	TypeArtifact Type = "artifact"
	TypeChart    Type = "chart"
	TypeFile     Type = "file"
	TypeGit      Type = "git"
	TypeSchema   Type = "schema"
)

// Source is something remote, as a repository asks for it. It is the key of an entry of the lock.
type Source struct {
	Type Type `json:"type" yaml:"type"`
	// URL is empty for a schema, which any catalogue may supply.
	URL string `json:"url,omitempty" yaml:"url,omitempty"`
	// Name is that of a chart, or a schema's path in the catalogue.
	Name string `json:"name,omitempty" yaml:"name,omitempty"`
	// Revision is a Git branch, tag, commit or full name of a reference.
	Revision string `json:"revision,omitempty" yaml:"revision,omitempty"`
	// Version is a version or a range of them. In an OCI registry it may also be a tag or a digest.
	Version string `json:"version,omitempty" yaml:"version,omitempty"`
	// Filter is a regular expression for the tags of a registry among which a range chooses.
	Filter string `json:"filter,omitempty" yaml:"filter,omitempty"`
	// Layer is the media type of an artifact's layer.
	Layer string `json:"layer,omitempty" yaml:"layer,omitempty"`
}

// Chart names a Helm chart.
type Chart struct {
	// Repository is an http(s) or oci URL, without the chart's name.
	Repository string
	Name       string
	// Version is empty for the newest.
	Version string
	// Filter is as in Source.
	Filter string
}

// Git names a revision of a Git repository.
type Git struct {
	URL string
	// Revision is empty for the default branch.
	Revision string
	// IsBranch is set if a tag of the Revision's name is not meant.
	IsBranch bool
	// Semver, if set, picks the highest tag in a range, as Flux does. With a Revision it does so as
	// Argo CD does: a tag may have fewer than three numbers, and if none matches, the Revision is taken.
	Semver string
}

// Artifact names a folder that is published to an OCI registry, as Flux does.
type Artifact struct {
	URL string
	// Version is a tag, a digest or a range. It is empty for "latest".
	Version string
	// Filter and Layer are as in Source.
	Filter, Layer string
}

// Range returns a text as a range. In a registry, a bare version would name the tag of just that spelling.
func Range(text string) string {
	if _, err := semver.StrictNewVersion(strings.TrimPrefix(text, "v")); err == nil {
		return "=" + text
	}
	return text
}

const branchPrefix = "refs/heads/"

// plain returns the source as a lock has it that does not say whether a name is a branch, or a version a range.
func (s Source) plain() Source {
	s.Revision, s.Version = strings.TrimPrefix(s.Revision, branchPrefix), strings.TrimPrefix(s.Version, "=")
	return s
}

func (c Chart) source() Source {
	return Source{Type: TypeChart, URL: strings.TrimRight(c.Repository, "/"), Name: c.Name, Version: c.Version, Filter: c.Filter}
}

func (g Git) source() Source {
	if g.IsBranch {
		g.Revision = branchPrefix + g.Revision
	}
	return Source{Type: TypeGit, URL: strings.TrimRight(g.URL, "/"), Revision: g.Revision, Version: g.Semver}
}

func (a Artifact) source() Source {
	return Source{Type: TypeArtifact, URL: strings.TrimRight(a.URL, "/"), Version: a.Version, Filter: a.Filter, Layer: a.Layer}
}

// SchemaPath returns where a catalogue keeps the schema of a kind.
func SchemaPath(group, version, kind string) string {
	return group + "/" + strings.ToLower(kind) + "_" + version + ".json"
}

// String names the source in a message: "chart web 1.2.0 of https://charts.example.com".
func (s Source) String() string {
	address, version := Public(s.URL), cmp.Or(s.plain().Version, s.plain().Revision)
	switch {
	case s.Type == TypeChart:
		return strings.TrimSpace("chart "+s.Name+" "+version) + " of " + address
	case s.Type == TypeSchema:
		return "schema " + s.Name
	case version == "":
		return address
	}
	return address + " at " + version
}

// Key returns the source as the lock holds it, with no credential.
func (s Source) Key() Source {
	s.URL = Public(s.URL)
	return s
}

// Compare gives the order of the lock.
func (s Source) Compare(other Source) int {
	return cmp.Or(cmp.Compare(s.Type, other.Type), cmp.Compare(s.URL, other.URL), cmp.Compare(s.Name, other.Name),
		cmp.Compare(s.Revision, other.Revision), cmp.Compare(s.Version, other.Version), cmp.Compare(s.Filter, other.Filter), cmp.Compare(s.Layer, other.Layer))
}

var (
	// userInfo is matched in the text, so that an address which does not parse loses it too.
	userInfo        = regexp.MustCompile(`^([a-zA-Z+]+://)([^/]*)@`)
	secretParameter = regexp.MustCompile(`(?i)token|key|sig|secret|passw|auth|credential`)
)

// Public returns an address without its user, its password, and the query parameters that are named like credentials.
// SSH keeps its user, which only selects an account.
func Public(address string) string {
	if match := userInfo.FindStringSubmatch(address); match != nil {
		user := ""
		if name, _, _ := strings.Cut(match[2], ":"); match[1] == "ssh://" {
			user = name + "@"
		}
		address = match[1] + user + address[len(match[0]):]
	}
	address, query, _ := strings.Cut(address, "?")
	separator := "?"
	for parameter := range strings.SplitSeq(query, "&") {
		name, _, _ := strings.Cut(parameter, "=")
		if name, err := url.QueryUnescape(name); err == nil && name != "" && !secretParameter.MatchString(name) {
			address += separator + parameter
			separator = "&"
		}
	}
	return address
}
