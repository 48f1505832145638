package helm

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// Surroundings is what a deployer knows beyond its release. The zero value adds nothing.
type Surroundings struct {
	// Serves returns the versions and kinds that the cluster's other objects show, in the form of Cluster.APIVersions.
	Serves func() []string
	// Asked is told the API groups that a chart looks for among those.
	Asked func(groups []string)
	// MoreValues holds what may give a release further values.
	MoreValues sight.Holes
}

// Within returns a renderer for the releases that have some surroundings.
func (r *Renderer) Within(around Surroundings) *Renderer {
	within := *r
	within.around = around
	return &within
}

var (
	readsVersions = regexp.MustCompile(`APIVersions`)
	quotedGroup   = regexp.MustCompile("[\"`]([a-z0-9-]+(?:\\.[a-z0-9-]+)+)/")
)

// groupsAsked returns the API groups that are named in a template which reads .Capabilities.APIVersions, or calls a helper named after it.
func (r *rendering) groupsAsked() (groups []string) {
	for _, text := range r.templates {
		if bytes.Contains(text, []byte("APIVersions")) || bytes.Contains(text, []byte(".apiVersions.")) {
			for _, match := range quotedGroup.FindAllSubmatch(text, -1) {
				groups = append(groups, string(match[1]))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(groups)))
}
