// Package catalog makes a stand-in CRD for a kind from its JSON schema in a
// catalogue, so that the server can judge the kind as it judges any other.
package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/lock"
)

// Catalog finds schemas in a folder, and then among those that were pulled. A nil Catalog has none.
type Catalog struct {
	// Folder holds GROUP/KIND_VERSION.json. It may be empty.
	Folder string
	Files  *confine.Files
	Pulled *lock.Store
}

// Schema describes one version of a kind.
type Schema struct {
	Kind schema.GroupVersionKind
	// Origin is the file or the URL that it came from.
	Origin string

	root map[string]any
}

// The reasons for which there is no schema.
var (
	// ErrNotListed says that the catalogue lacks the kind.
	ErrNotListed = errors.New("no catalogue has a schema for it")
	// ErrNotPulled says that `pull` may find one.
	ErrNotPulled = errors.New("no schema has been pulled for it")
)

// schemaPath keeps a kind's name from leading anywhere else, in a folder or in a URL.
var schemaPath = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*(?:\.[a-z0-9-]+)+/[a-z0-9-]+_[a-z0-9-]+\.json$`)

// Find returns the schema of a kind. An error other than the two above is about a file that cannot be used.
func (c *Catalog) Find(kind schema.GroupVersionKind) (*Schema, error) {
	path := lock.SchemaPath(kind.Group, kind.Version, kind.Kind)
	if c == nil || !schemaPath.MatchString(path) {
		return nil, ErrNotListed
	}
	if c.Folder != "" {
		file := filepath.Join(c.Folder, filepath.FromSlash(path))
		data, err := c.Files.ReadFile(file)
		if err == nil {
			return parse(kind, file, data)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	pulled, missing := c.Pulled.Schema(path)
	switch {
	case missing != nil:
		return nil, ErrNotPulled
	case pulled.Data == nil:
		return nil, ErrNotListed
	}
	return parse(kind, pulled.Origin, pulled.Data)
}

func parse(kind schema.GroupVersionKind, origin string, data []byte) (*Schema, error) {
	found := &Schema{Kind: kind, Origin: origin}
	err := utiljson.Unmarshal(input.Text(data), &found.root)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("the schema %s is not JSON: %w", origin, syntax)
	}
	if err != nil || found.root == nil {
		return nil, fmt.Errorf("%s is not a JSON schema", origin)
	}
	return found, nil
}

// Definitions returns CRDs that serve the given versions of one kind, the most exact first. A schema may have rules
// that no server accepts in a CRD, so each later one has fewer rules, and the caller takes the first that is accepted.
func Definitions(versions []*Schema, scope Scope) []*unstructured.Unstructured {
	kind := versions[0].Kind
	var definitions []*unstructured.Unstructured
	for _, level := range []strictness{allRules, noExpressions, shapeOnly} {
		var served []any
		for i, version := range versions {
			served = append(served, map[string]any{
				"name": version.Kind.Version, "served": true, "storage": i == 0,
				"schema":       map[string]any{"openAPIV3Schema": level.convertRoot(version.root)},
				"subresources": map[string]any{"status": map[string]any{}},
			})
		}
		definitions = append(definitions, &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "apiextensions.k8s.io/v1",
			"kind":       "CustomResourceDefinition",
			"metadata": map[string]any{
				"name": Plural(kind.Kind) + "." + kind.Group,
				// The groups of Kubernetes' own projects need this.
				"annotations": map[string]any{"api-approved.kubernetes.io": "unapproved, made from a schema"},
			},
			"spec": map[string]any{
				"group": kind.Group, "scope": scope.name(), "versions": served,
				"names": map[string]any{"kind": kind.Kind, "plural": Plural(kind.Kind)},
			},
		}})
	}
	return definitions
}
