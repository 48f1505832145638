// Package argo says what Argo CD would deploy for an Application or an ApplicationSet.
//
// Argo CD's module cannot be linked, so this restates the part of its behaviour that decides what is sent.
package argo

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
	"github.com/kubeverdict/kubeverdict/internal/workspace/render"
)

const group = "argoproj.io"

var (
	applicationKind    = schema.GroupKind{Group: group, Kind: "Application"}
	applicationSetKind = schema.GroupKind{Group: group, Kind: "ApplicationSet"}
	projectKind        = schema.GroupKind{Group: group, Kind: "AppProject"}
	secretKind         = schema.GroupKind{Kind: "Secret"}
	configMapKind      = schema.GroupKind{Kind: "ConfigMap"}
	namespaceKind      = schema.GroupKind{Kind: "Namespace"}
	definitionKind     = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// The doubts of this package.
var (
	// NeedsArgo is for what only a running Argo CD can work out, such as a plugin's output.
	NeedsArgo = finding.Doubt{Label: "need a running Argo CD", Remedy: "check the output of `argocd app manifests`"}
	// NeedsClusters is for a generator whose clusters are not in the input.
	NeedsClusters = finding.Doubt{Label: "rest on Argo CD's clusters", Remedy: "give their Secrets, with no credentials, in --cluster-state"}
)

// Deployer follows Applications and ApplicationSets.
type Deployer struct{}

var info = deployer.Info{Kinds: []schema.GroupKind{applicationKind, applicationSetKind}, Tasks: []render.Handler{Task, jsonnetTask}}

// Describe implements deployer.Deployer.
func (Deployer) Describe() deployer.Info {
	return info
}

// Follow implements deployer.Deployer.
func (Deployer) Follow(site *deployer.Site, item *input.Item) deployer.Target {
	if kindOf(item.Object) == applicationSetKind {
		return followSet(site, item)
	}
	return followApplication(site, item)
}

// Paths implements deployer.Deployer. Of a pattern or a template it gives the folder before the first variable part.
func (Deployer) Paths(object *unstructured.Unstructured) []string {
	var paths []string
	objpath.Walk(object.Object["spec"], func(at objpath.Path, value any) bool {
		path, isText := value.(string)
		if !isText || len(at) < 2 || at[len(at)-1].Key != "path" {
			return true
		}
		parents := slices.DeleteFunc(slices.Clone(at[:len(at)-1]), func(step objpath.Step) bool { return step.IsIndex })
		folder := fixedPart(path)
		if len(parents) > 0 && slices.Contains([]string{"source", "sources", "directories"}, parents[len(parents)-1].Key) && folder != "" {
			paths = append(paths, folder)
		}
		return true
	})
	return paths
}

// fixedPart returns a path up to the first segment that holds a wildcard or a template.
func fixedPart(pattern string) string {
	variable := strings.IndexAny(pattern, `*?[{`)
	if variable < 0 {
		return pattern
	}
	return pattern[:max(strings.LastIndexByte(pattern[:variable], '/'), 0)]
}

func kindOf(object *unstructured.Unstructured) schema.GroupKind {
	return object.GroupVersionKind().GroupKind()
}
