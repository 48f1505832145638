package argo

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
	"github.com/kubeverdict/kubeverdict/internal/workspace/kustomize"
)

func (a *application) renderKustomization(s placedSource, folder deployer.Folder) {
	request := kustomize.Request{Files: folder.Files, Folder: folder.Path, Declared: a.item, AsCommitted: !strings.HasPrefix(s.RepoURL, ociScheme)}
	request.Charts = kustomize.ChartFlags{KubeVersion: s.Kustomize.KubeVersion, APIVersions: s.Kustomize.APIVersions, ClusterAPIs: true}
	key := strings.TrimSuffix("kustomize.buildOptions."+s.Kustomize.Version, ".")
	buildOptions, known := setting(a.site, key)
	request.Restricted = known && !strings.Contains(buildOptions, "LoadRestrictionsNone")
	if isSet(s.Kustomize) {
		request.Edit = func(k *types.Kustomization) {
			a.refuseOverwrites(k, s)
			a.edit(k, s, folder)
		}
	}
	result := a.site.Kustomize.Build(request)
	switch {
	case len(result.Charts) == 0, strings.Contains(buildOptions, "--enable-helm"):
	case known:
		a.failTool(s, folder, finding.Refusal(result.Charts[0], "helmCharts needs --enable-helm, which "+key+" of argocd-cm does not give"))
	default:
		for _, item := range result.Items {
			item.Assumptions = append(item.Assumptions, finding.Assume("Argo CD runs kustomize with --enable-helm"))
		}
	}
	a.add(result.IsQuoted, result.Items...)
	a.target.Uses = append(a.target.Uses, result.Uses...)
	if a.target.Findings = append(a.target.Findings, result.Findings...); !known {
		a.target.Findings = append(a.target.Findings, result.Unrestricted...)
	}
}

// refuseOverwrites reports the labels and annotations that `kustomize edit add` does not set, since the kustomization has them.
func (a *application) refuseOverwrites(k *types.Kustomization, s placedSource) {
	options := s.Kustomize
	labels := k.CommonLabels //nolint:staticcheck // users' files still have the field
	if options.LabelWithoutSelector {
		labels = nil
		isAlike := func(l types.Label) bool {
			return !l.IncludeSelectors && l.IncludeTemplates == options.LabelIncludeTemplates
		}
		if at := slices.IndexFunc(k.Labels, isAlike); at >= 0 {
			labels = k.Labels[at].Pairs
		}
	}
	refuse := func(noun, field, force string, added, present map[string]string) {
		for _, key := range slices.Sorted(maps.Keys(added)) {
			if _, has := present[key]; has {
				a.target.Fail(a.site.Refuse(s.at.Key("kustomize").Key(field).Key(key), noun+" "+key+" already in kustomization file; set "+force+" to override it"))
			}
		}
	}
	if !options.ForceCommonLabels {
		refuse("label", "commonLabels", "forceCommonLabels", options.CommonLabels, labels)
	}
	if !options.ForceCommonAnnotations {
		refuse("annotation", "commonAnnotations", "forceCommonAnnotations", options.CommonAnnotations, k.CommonAnnotations)
	}
}

// edit does what Argo CD's calls of `kustomize edit` do.
func (a *application) edit(k *types.Kustomization, s placedSource, folder deployer.Folder) {
	options := s.Kustomize
	k.NamePrefix = cmp.Or(options.NamePrefix, k.NamePrefix)
	k.NameSuffix = cmp.Or(options.NameSuffix, k.NameSuffix)
	k.Namespace = cmp.Or(options.Namespace, k.Namespace)
	k.Patches = slices.Concat(k.Patches, options.Patches)
	for _, text := range options.Images {
		image := parseImage(a.expand(s, text))
		k.Images = append(slices.DeleteFunc(k.Images, func(old types.Image) bool { return old.Name == image.Name }), image)
	}
	for _, replica := range options.Replicas {
		k.Replicas = slices.DeleteFunc(k.Replicas, func(old types.Replica) bool { return old.Name == replica.Name })
		k.Replicas = append(k.Replicas, types.Replica{Name: replica.Name, Count: int64(replica.Count.IntValue())})
	}
	if len(options.CommonLabels) > 0 {
		k.Labels = append(k.Labels, types.Label{
			Pairs:            a.expandAll(s, options.CommonLabels),
			IncludeSelectors: !options.LabelWithoutSelector,
			IncludeTemplates: options.LabelIncludeTemplates,
		})
		for key := range options.CommonLabels { // kustomize refuses a key that both fields have
			delete(k.CommonLabels, key) //nolint:staticcheck // users' files still have the field
		}
	}
	annotations := options.CommonAnnotations
	if options.CommonAnnotationsEnvsubst {
		annotations = a.expandAll(s, annotations)
	}
	if len(annotations) > 0 && k.CommonAnnotations == nil {
		k.CommonAnnotations = map[string]string{}
	}
	maps.Copy(k.CommonAnnotations, annotations)
	for _, component := range options.Components {
		isMissing := options.IgnoreMissingComponents && !folder.Files.Exists(filepath.Join(folder.Path, component))
		if !isMissing && !slices.Contains(k.Components, component) {
			k.Components = append(k.Components, component)
		}
	}
}

func (a *application) expandAll(s placedSource, entries map[string]string) map[string]string {
	expanded := map[string]string{}
	for key, value := range entries {
		expanded[key] = a.expand(s, value)
	}
	return expanded
}

// parseImage reads [OLD=]NAME[:TAG][@DIGEST].
func parseImage(text string) types.Image {
	old, reference, renames := strings.Cut(text, "=")
	if !renames {
		reference = text
	}
	var image types.Image
	reference, image.Digest, _ = strings.Cut(reference, "@")
	if colon := strings.LastIndexByte(reference, ':'); colon > strings.LastIndexByte(reference, '/') {
		reference, image.NewTag = reference[:colon], reference[colon+1:]
	}
	image.Name = reference
	if renames {
		image.Name, image.NewName = old, strings.TrimPrefix(reference, "*")
	}
	return image
}
