package flux

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
)

// release is helm-controller at work on one HelmRelease.
type release struct {
	followed
	object     helmv2.HelmRelease
	controller controller
	// outerValues holds the valuesFiles that lie outside the chart, and those after them.
	outerValues []helm.Values
}

func followRelease(f followed) deployer.Target {
	r := &release{followed: f, controller: f.controller(helmController)}
	if !decode(f.item, &r.object) {
		return deployer.Failed(f.unreadable())
	}
	r.object.Namespace = f.site.Namespace
	spec := &r.object.Spec
	target := r.install()
	f.checkExpressions(&target, spec.HealthCheckExprs, spec.DependsOn)
	target.Destination, target.After = f.destination(spec.KubeConfig), f.dependencies(helmReleaseKind, spec.DependsOn)
	target.Source, target.Key, target.Client.FieldManager = "", "", helmController
	target.Client.ForceConflicts = true
	f.actAs(&target, spec.ServiceAccountName, r.controller)
	return target
}

func (r *release) install() deployer.Target {
	chart, fault := r.chart()
	if fault != nil {
		return deployer.Failed(fault)
	}
	install := r.object.GetInstall()
	described := helm.Release{
		Key:                r.site.Key(),
		Name:               shorten(r.object.GetReleaseName()),
		Namespace:          r.object.GetReleaseNamespace(),
		StorageNamespace:   r.object.GetStorageNamespace(),
		CreateNamespace:    install.CreateNamespace && r.object.Spec.TargetNamespace != "",
		Chart:              chart,
		Values:             r.outerValues,
		Declared:           r.at(),
		RunsTests:          r.object.GetTest().Enable,
		TakesOnlyCRDs:      !r.controller.isBefore(8),
		AllowsEmptyCRDFile: true,
		PostRender:         r.postRender,
		PostRenderHooks:    r.postRendersHooks(),
	}
	described.OnInstall, described.OnUpgrade = r.actions()
	if fault := r.addValues(&described); fault != nil {
		return deployer.Failed(fault)
	}
	target := deployer.Target{Deployment: r.site.Helm.Install(described)}
	for _, absent := range described.MoreValues {
		assume(&target, "the release does without "+absent.What)
	}
	if chart.Folder != "" { // Only now, so that a chart which no release gets to render is judged by itself.
		target.Uses = []string{chart.Folder}
	}
	return target
}

// shorten fits a name within Helm's limit as helm-controller does.
func shorten(name string) string {
	const limit, hashLength = 53, 12
	if len(name) <= limit {
		return name
	}
	return fmt.Sprintf("%s-%.*x", name[:limit-hashLength-1], hashLength/2, sha256.Sum256([]byte(name)))
}

var crdPolicies = map[helmv2.CRDsPolicy]helm.CRDPolicy{
	helmv2.Skip: helm.SkipCRDs, helmv2.Create: helm.CreateCRDs, helmv2.CreateReplace: helm.ReplaceCRDs,
}

func (r *release) actions() (onInstall, onUpgrade helm.Action) {
	install, upgrade := r.object.GetInstall(), r.object.GetUpgrade()
	onInstall = helm.Action{
		CRDs: crdPolicies[cmp.Or(install.CRDs, helmv2.Create)], NoHooks: install.DisableHooks, TakeOwnership: !install.DisableTakeOwnership,
		SkipSchema: install.DisableSchemaValidation,
		ClientSide: !ptr.Deref(install.ServerSideApply, !r.controller.isHelm3()),
	}
	onUpgrade = helm.Action{
		CRDs: crdPolicies[cmp.Or(upgrade.CRDs, helmv2.Skip)], NoHooks: upgrade.DisableHooks, TakeOwnership: !upgrade.DisableTakeOwnership,
		SkipSchema: upgrade.DisableSchemaValidation,
		ClientSide: upgrade.ServerSideApply == helmv2.ServerSideApplyDisabled ||
			upgrade.ServerSideApply != helmv2.ServerSideApplyEnabled && onInstall.ClientSide,
	}
	onUpgrade.ForceReplace = upgrade.Force && onUpgrade.ClientSide
	return onInstall, onUpgrade
}

func (r *release) postRendersHooks() bool {
	if strategy := r.object.GetPostRenderStrategy(); strategy != "" {
		return strategy != helmv2.PostRenderStrategyNoHooks
	}
	return !r.controller.isHelm3()
}

func (r *release) postRender(items []*input.Item) []*input.Item {
	r.refuseRepeats(items)
	for _, renderer := range r.object.Spec.PostRenderers {
		if edits := renderer.Kustomize; edits != nil {
			items = r.site.Kustomize.Transform(items, types.Kustomization{Patches: patches(edits.Patches), Images: images(edits.Images)}, r.item)
		}
	}
	for _, item := range items {
		if item.Object == nil {
			continue
		}
		if common := r.object.Spec.CommonMetadata; common != nil {
			deployment.Stamp(item.Object, common.Labels, common.Annotations)
		}
		deployment.Stamp(item.Object, r.ownerLabels(), nil)
	}
	return items
}
