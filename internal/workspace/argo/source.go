package argo

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/lock"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
)

const ociScheme = "oci://"

// render adds the objects of one source.
func (a *application) render(s placedSource) {
	switch remote := s.remoteChart(); {
	case s.Plugin != nil:
		name := cmp.Or(s.Plugin.Name, "that Argo CD discovers")
		a.target.Fail(NeedsArgo.About("plugin").At(a.item.Locate(s.at.Key("plugin")), "the source is built by the plugin "+name+", which is not run"))
	case remote != nil:
		a.renderChart(s, helm.Chart{Remote: remote}, nil)
	case s.Path != "":
		folder, fault := a.resolve(s)
		if fault == nil {
			s, fault = a.withOverrides(s, folder)
		}
		if fault != nil {
			a.target.Fail(fault)
			return
		}
		if refusal := a.whyNotRead(s, folder); refusal != nil {
			a.target.Fail(refusal)
		}
		a.renderFolder(s, folder)
	}
}

// remoteChart returns the chart that a source names in a Helm repository or a registry, or nil.
func (s source) remoteChart() *lock.Chart {
	chart := &lock.Chart{Repository: s.RepoURL, Name: s.Chart, Version: s.TargetRevision}
	address := strings.TrimSuffix(s.RepoURL, "/")
	last := strings.LastIndexByte(address, '/')
	switch isArtifact := strings.HasPrefix(address, ociScheme); {
	case isArtifact && (s.Chart == address[last+1:] || s.Chart == "" && isSet(s.Helm)): // the address names the chart too
		chart.Repository, chart.Name = address[:last], address[last+1:]
	case s.Chart == "":
		return nil
	case !strings.Contains(address, "://"):
		chart.Repository = ociScheme + address
	}
	return chart
}

func gitSource(url, revision, path string) deployer.GitSource {
	source := deployer.GitSource{Git: lock.Git{URL: url, Revision: strings.TrimPrefix(revision, "HEAD")}, Pinned: !slices.Contains(deployer.UsualBranches, revision), Path: path}
	_, notVersion := semver.NewVersion(revision)
	if _, notRange := semver.NewConstraint(revision); revision != "" && notVersion != nil && notRange == nil {
		source.Semver = revision
	}
	return source
}

// chartWithin returns the folder of an artifact that is a packed chart, which Argo CD takes for the top.
func chartWithin(tree lock.Tree) string {
	entries, _ := tree.Files.ReadDir(tree.Top) // An error comes again when the source is read.
	if len(entries) == 1 && tree.Files.Exists(filepath.Join(tree.Top, entries[0].Name(), "Chart.yaml")) {
		return filepath.Join(tree.Top, entries[0].Name())
	}
	return tree.Top
}

// unseenOptions returns the placeholders among a source's options, but for those that Argo CD fills in.
func (a *application) unseenOptions(s placedSource) sight.Holes {
	return slices.DeleteFunc(a.item.Holes.Below(s.at), func(hole sight.Hole) bool { return strings.HasPrefix(hole.Variable, "ARGOCD_APP_") })
}

// failTool reports the refusal of a folder by one of Argo CD's own tools. A plugin that discovers the folder would take their place.
func (a *application) failTool(s placedSource, folder deployer.Folder, refusal *finding.Finding) {
	if folder.Files != a.site.Files && refusal.File != "" { // The user does not have that file.
		name, _ := filepath.Rel(folder.Files.Real(folder.Top), folder.Files.Real(refusal.File))
		refusal.Place, refusal.Message = a.item.Locate(s.at), filepath.ToSlash(name)+": "+refusal.Message
	}
	var plugins sight.Holes
	if !isSet(s.Helm) && !isSet(s.Kustomize) && !isSet(s.Directory) {
		plugins = discoveringPlugins(a.site)
	}
	a.target.Fail(sight.Weigh(refusal, sight.Basis{AnyValue: true}, a.unseenOptions(s), a.item.Holes.Of(sight.Input), a.site.Parent, plugins))
}

func (a *application) resolve(s placedSource) (folder deployer.Folder, fault *finding.Finding) {
	place := a.item.Locate(s.at.Key("path"))
	if strings.HasPrefix(s.RepoURL, ociScheme) {
		tree, notPulled := a.site.Pulled.Artifact(lock.Artifact{URL: s.RepoURL, Version: s.TargetRevision})
		if notPulled == nil && filepath.Clean(s.Path) == "." {
			tree.Top = chartWithin(tree)
		}
		folder, fault = deployer.Within(tree, notPulled, s.Path, place)
	} else {
		folder, fault = a.site.Resolve(gitSource(s.RepoURL, s.TargetRevision, s.Path), place)
	}
	switch {
	case fault != nil:
		return folder, a.site.Weigh(fault, sight.Field(s.at.Key("path")))
	case strings.HasPrefix(s.Path, "/"):
		return folder, a.site.Refuse(s.at.Key("path"), s.Path+": app path is absolute")
	case !folder.Files.IsFolder(folder.Path):
		return folder, a.site.Refuse(s.at.Key("path"), s.Path+": app path is not a directory")
	}
	return folder, nil
}

// withOverrides applies the files in which a folder, or Argo CD's image updater, overrides a source's options.
func (a *application) withOverrides(s placedSource, folder deployer.Folder) (placedSource, *finding.Finding) {
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + a.name + ".yaml"} {
		path := filepath.Join(folder.Path, name)
		if !folder.Files.Exists(path) {
			continue
		}
		a.target.Uses = append(a.target.Uses, path)
		text, err := folder.Files.ReadFile(path)
		if err != nil {
			return s, finding.Unreadable.At(finding.Place{File: path}, confine.Cause(err).Error())
		}
		merged, ok := override(s.source, text)
		if !ok {
			return s, finding.Refusal(finding.Place{File: path}, "error while parsing source parameters: the file must hold fields of an Application's source")
		}
		s.Helm, s.Kustomize, s.Directory, s.Plugin = merged.Helm, merged.Kustomize, merged.Directory, merged.Plugin
	}
	return s, nil
}

func override(original source, text []byte) (merged source, ok bool) {
	patch, err := yaml.YAMLToJSON(text)
	if err != nil || bytes.Equal(patch, []byte("null")) {
		return original, err == nil
	}
	before, _ := json.Marshal(original) // it came from JSON
	after, err := jsonpatch.MergePatch(before, patch)
	return merged, err == nil && decode(json.RawMessage(after), &merged) == nil
}

// renderFolder picks the tool as Argo CD does: the one whose options are given, or else by the folder's files.
func (a *application) renderFolder(s placedSource, folder deployer.Folder) {
	var named []string
	for tool, given := range map[string]bool{"Kustomize": isSet(s.Kustomize), "Helm": isSet(s.Helm), "Directory": isSet(s.Directory)} {
		if given {
			named = append(named, tool)
		}
	}
	slices.Sort(named)
	hasKustomization := a.site.Kustomize.Has(folder.Files, folder.Path)
	hasChart := folder.Files.Exists(filepath.Join(folder.Path, "Chart.yaml"))
	switch {
	case s.Plugin != nil:
		a.render(s)
	case len(named) > 1:
		a.target.Fail(a.site.Refuse(s.at, "multiple application sources defined: "+strings.Join(named, ",")))
	case isSet(s.Kustomize) && !hasKustomization:
		a.target.Fail(a.site.Refuse(s.at.Key("kustomize"), fmt.Sprintf("the source has options for kustomize, but %s has no kustomization", s.Path)))
	case isSet(s.Helm) && !hasChart:
		a.target.Fail(a.site.Refuse(s.at.Key("helm"), fmt.Sprintf("the source has options for Helm, but %s has no Chart.yaml", s.Path)))
	case isSet(s.Kustomize), len(named) == 0 && hasKustomization:
		a.renderKustomization(s, folder)
	case isSet(s.Helm), len(named) == 0 && hasChart:
		a.renderChart(s, helm.Chart{Files: folder.Files, Folder: folder.Path, IsPulled: folder.Files != a.site.Files}, &folder)
	default:
		a.readDirectory(s, folder)
	}
}
