// Package flux says what Flux's controllers would send for a Kustomization, a HelmRelease or a ResourceSet.
package flux

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
	"github.com/kubeverdict/kubeverdict/internal/workspace/render"
)

// Deployer follows Flux's objects.
type Deployer struct{}

var (
	kustomizationKind = kustomizev1.GroupVersion.WithKind(kustomizev1.KustomizationKind).GroupKind()
	helmReleaseKind   = helmv2.GroupVersion.WithKind(helmv2.HelmReleaseKind).GroupKind()
)

var info = deployer.Info{
	Kinds: []schema.GroupKind{kustomizationKind, helmReleaseKind, resourceSetKind}, Tasks: []render.Handler{Task, expansionTask},
	Rules: []*finding.Rule{LostField, StillEncrypted, deployment.BlockedStage}, Linked: kindsLinked(), Definition: Definition,
}

// Describe implements deployer.Deployer.
func (Deployer) Describe() deployer.Info {
	return info
}

// Paths implements deployer.Deployer.
func (Deployer) Paths(object *unstructured.Unstructured) []string {
	if object.GetKind() != kustomizationKind.Kind || objpath.Of("spec", "sourceRef", "kind").Text(object.Object) == sourcev1.ExternalArtifactKind {
		return nil
	}
	folder := objpath.Of("spec", "path").Text(object.Object)
	if path.Join("/", folder) == "/" && objpath.Of("spec", "sourceRef", "name").Text(object.Object) != bootstrapName {
		return nil // It is the top of some other repository.
	}
	return []string{folder}
}

// Follow implements deployer.Deployer.
func (Deployer) Follow(site *deployer.Site, item *input.Item) deployer.Target {
	follow := followKustomization
	switch item.Object.GetKind() {
	case helmReleaseKind.Kind:
		follow = followRelease
	case resourceSetKind.Kind:
		follow = followResourceSet
	}
	target := follow(followed{site: site, item: item})
	target.Client.AdoptsOwnFields = true
	return target
}

// Treat implements deployer.Deployer.
func (Deployer) Treat(object *deployment.Object) {
	switch {
	case isSet(object.Object, "ssa", kustomizev1.IfNotPresentValue):
		object.IfPresent = deployment.Leave
	case isSet(object.Object, "force", kustomizev1.EnabledValue):
		object.IfPresent = deployment.RecreateIfRefused
	}
}

// followed is a Kustomization, a HelmRelease or a ResourceSet in its cluster.
type followed struct {
	site *deployer.Site
	item *input.Item
}

func (f followed) at(keys ...string) finding.Place {
	return f.item.Locate(objpath.Of(keys...))
}

// unreadable is for an object that does not fit its Go type. The server's verdict on it says why.
func (f followed) unreadable() *finding.Finding {
	return finding.NotBuilt.At(f.at(), fmt.Sprintf("the %s is not followed, because a field of it has the wrong type", f.item.Object.GetKind()))
}

// decode fills a typed object. It leaves out the values that we cannot see, if they do not fit.
func decode(item *input.Item, into any) bool {
	if runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object.Object, into) == nil {
		return true
	}
	seen := item.Object.DeepCopy().Object
	for _, hole := range item.Holes.Of(sight.Value) {
		hole.Path.Remove(seen)
	}
	return len(item.Holes) > 0 && runtime.DefaultUnstructuredConverter.FromUnstructured(seen, into) == nil
}

func (f followed) dependencies(kind schema.GroupKind, references []meta.DependencyReference) []deployer.Dependency {
	dependencies := make([]deployer.Dependency, len(references))
	for i, reference := range references {
		dependencies[i] = deployer.Dependency{
			Ref:   f.ref(kind, reference.Namespace, reference.Name),
			Place: func() finding.Place { return f.item.Locate(objpath.Of("spec", "dependsOn").Index(i).Key("name")) },
		}
	}
	return dependencies
}

// ref names another object, which is in the followed one's namespace unless it says otherwise.
func (f followed) ref(kind schema.GroupKind, namespace, name string) deployer.Ref {
	return deployer.Ref{Kind: kind, Namespace: cmp.Or(namespace, f.site.Namespace), Name: name}
}

// data reads a ConfigMap or a Secret of the followed object's namespace. The item is nil if we cannot see it, or none of its values.
func (f followed) data(kind, name string) (deployer.Ref, *input.Item, map[string]deployer.Entry) {
	ref := f.ref(schema.GroupKind{Kind: kind}, "", name)
	if item := f.site.Find(ref); item != nil && !isFilledByOperator(item) {
		// An operator fills an empty Secret later, or an export has left its values out.
		if entries := f.site.Entries(item); len(entries) > 0 || kind != "Secret" {
			return ref, item, entries
		}
	}
	return ref, nil, nil
}

// destination names the remote cluster of a kubeConfig after the object that holds its address.
func (f followed) destination(kubeConfig *meta.KubeConfigReference) string {
	switch {
	case kubeConfig == nil:
	case kubeConfig.SecretRef != nil:
		return f.site.Namespace + "/" + kubeConfig.SecretRef.Name
	case kubeConfig.ConfigMapRef != nil:
		return f.site.Namespace + "/" + kubeConfig.ConfigMapRef.Name
	}
	return ""
}

// actAs makes a target's client the service account that Flux impersonates, or else the controller's own.
// If neither the account nor a binding of it is in sight, its rights are assumed.
func (f followed) actAs(target *deployer.Target, account string, by controller) {
	if account = cmp.Or(account, by.account()); account == "" {
		if target.Destination == "" { // Otherwise the kubeconfig says who it is.
			target.Client.Administrator = by.user
		}
		return
	}
	if target.Destination == "" && f.seesRightsOf(account) {
		target.Client.User = serviceaccount.MakeUsername(f.site.Namespace, account)
		return
	}
	target.Client.Administrator = serviceaccount.MakeUsername(f.site.Namespace, account)
	assume(target, fmt.Sprintf("ServiceAccount %s/%s may write what it deploys", f.site.Namespace, account))
}

func (f followed) seesRightsOf(account string) bool {
	if f.site.Parent == nil && f.site.Find(f.ref(schema.GroupKind{Kind: rbacv1.ServiceAccountKind}, "", account)) != nil {
		return true
	}
	isAccount := func(subject rbacv1.Subject) bool {
		return subject.Kind == rbacv1.ServiceAccountKind && subject.Name == account && subject.Namespace == f.site.Namespace
	}
	for _, kind := range []string{"RoleBinding", "ClusterRoleBinding"} {
		for _, item := range f.site.List(rbacv1.SchemeGroupVersion.WithKind(kind).GroupKind()) {
			var binding rbacv1.RoleBinding
			if decode(item, &binding) && slices.ContainsFunc(binding.Subjects, isAccount) {
				return true
			}
		}
	}
	return false
}

func assume(target *deployer.Target, claim string) {
	for _, object := range target.Objects {
		object.Assumptions = append(slices.Clip(object.Assumptions), finding.Assume(claim))
	}
}

// ownerLabels are those by which a controller knows its objects.
func (f followed) ownerLabels() map[string]string {
	group := f.item.Object.GroupVersionKind().Group
	labels := map[string]string{group + "/name": f.item.Object.GetName(), group + "/namespace": f.site.Namespace}
	maps.DeleteFunc(labels, func(_, value string) bool { return sight.HasPlaceholder(value) })
	return labels
}
