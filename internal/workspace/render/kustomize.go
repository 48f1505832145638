package render

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"
)

// needsMore holds words of the errors for a build that wants what we do not give it.
var needsMore = []string{errOffline.Error(), "no 'git' program", "--enable-helm", "external plugins disabled", "unable to find plugin", "unable to load builtin", "loading generator plugins"}

func buildKustomization(folder string) Output {
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone // as Flux builds
	files := &withOrigins{FileSystem: filesys.MakeFsOnDisk(), root: folder}
	resources, err := krusty.MakeKustomizer(options).Run(files, folder)
	if err != nil {
		uncertain := slices.ContainsFunc(needsMore, func(words string) bool { return strings.Contains(err.Error(), words) })
		return Output{Failure: &Failure{Message: err.Error(), Uncertain: uncertain}}
	}
	var output Output
	for _, resource := range resources.Resources() {
		var file File
		if origin, _ := resource.GetOrigin(); origin != nil { // it only leads to positions
			file.Name = cmp.Or(origin.Path, origin.ConfiguredIn)
		}
		if files.added {
			err = resource.SetOrigin(nil)
		}
		if err == nil {
			file.Text, err = resource.MarshalJSON()
		}
		if err != nil {
			return Output{Failure: &Failure{Name: file.Name, Message: err.Error()}}
		}
		output.Files = append(output.Files, file)
	}
	return output
}

// withOrigins makes the root kustomization ask for each object's source file.
type withOrigins struct {
	filesys.FileSystem
	root  string
	added bool
}

func (f *withOrigins) ReadFile(path string) ([]byte, error) {
	data, err := f.FileSystem.ReadFile(path)
	if err != nil || filepath.Dir(path) != f.root || !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path)) {
		return data, err
	}
	var kustomization types.Kustomization
	if kustomization.Unmarshal(data) != nil || slices.Contains(kustomization.BuildMetadata, types.OriginAnnotations) {
		return data, nil //nolint:nilerr // kustomize reports it, in its own words
	}
	kustomization.BuildMetadata, f.added = append(kustomization.BuildMetadata, types.OriginAnnotations), true
	return yaml.Marshal(kustomization)
}
