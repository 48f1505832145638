package workspace

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/input"
)

func isHook(object *unstructured.Unstructured) bool {
	annotations := object.GetAnnotations()
	return annotations["helm.sh/hook"] != "" || annotations["argocd.argoproj.io/hook"] != ""
}

// isRecreated reports whether Helm, Argo CD or Flux would delete an object to change it.
func isRecreated(item *input.Item, unit *Unit, forced []string) bool {
	object := item.Object
	if kind := object.GroupVersionKind().GroupKind(); kind.Kind == "CustomResourceDefinition" || kind.Kind == "Namespace" {
		return false // others live in these
	}
	const fluxForce = "kustomize.toolkit.fluxcd.io/force"
	annotations := object.GetAnnotations()
	syncOptions := annotations["argocd.argoproj.io/sync-options"]
	if isHook(object) || strings.Contains(syncOptions, "Replace=true") || strings.Contains(syncOptions, "Force=true") ||
		strings.EqualFold(cmp.Or(annotations[fluxForce], object.GetLabels()[fluxForce]), "enabled") {
		return true
	}
	return slices.ContainsFunc(forced, func(folder string) bool {
		return strings.Contains(filepath.ToSlash(input.RealPath(cmp.Or(unit.Folder, filepath.Dir(item.Document.File))))+"/", folder)
	})
}

// forcedFolders returns the path of each Flux Kustomization with `force: true`, with a slash at both ends.
func forcedFolders(repository *Workspace) []string {
	var folders []string
	for _, unit := range repository.units {
		for _, item := range unit.Items {
			if item.Object == nil || item.Object.GroupVersionKind().GroupKind() != (schema.GroupKind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}) {
				continue
			}
			if force, _, _ := unstructured.NestedBool(item.Object.Object, "spec", "force"); force {
				folder, _, _ := unstructured.NestedString(item.Object.Object, "spec", "path")
				folders = append(folders, strings.TrimSuffix(path.Join("/", folder), "/")+"/")
			}
		}
	}
	return folders
}

func deploymentsOf(w *Workspace) []*deployment.Deployment {
	forced := forcedFolders(w)
	var deployments []*deployment.Deployment
	for _, unit := range w.units {
		d := &deployment.Deployment{Source: unit.Source, Key: unit.Key}
		for _, item := range unit.Items {
			object := deployment.Object{Item: item, File: unit.Files[item.Document.File]}
			switch {
			case item.Object == nil:
			case isHook(item.Object):
				object.IfPresent = deployment.Recreate
			case isRecreated(item, unit, forced):
				object.IfPresent = deployment.RecreateIfRefused
			}
			d.Objects = append(d.Objects, object)
		}
		deployments = append(deployments, d)
	}
	return deployments
}
