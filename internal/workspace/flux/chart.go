package flux

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/lock"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
)

// someDigest stands for the start of a commit or a digest, which Flux puts in a chart's version.
const someDigest = "0123456789ab"

// chart finds the chart that a HelmRelease names, directly or through a HelmChart or an OCIRepository.
func (r *release) chart() (helm.Chart, *finding.Finding) {
	if template := r.object.Spec.Chart; template != nil {
		spec := template.Spec
		return r.chartIn(spec.SourceRef.Namespace, r.at("spec", "chart", "spec", "chart"), sourcev1.HelmChartSpec{
			Chart: spec.Chart, Version: spec.Version, ReconcileStrategy: spec.ReconcileStrategy,
			SourceRef:   sourcev1.LocalHelmChartSourceReference{Kind: spec.SourceRef.Kind, Name: spec.SourceRef.Name},
			ValuesFiles: spec.ValuesFiles, IgnoreMissingValuesFiles: spec.IgnoreMissingValuesFiles,
		})
	}
	named, place := r.object.Spec.ChartRef, r.at("spec", "chartRef")
	if named == nil {
		return helm.Chart{}, finding.NotBuilt.At(r.at("spec"), "the HelmRelease has neither chart nor chartRef")
	}
	ref := r.sourceRef(named.Kind, named.Namespace, named.Name)
	switch named.Kind {
	case sourcev1.HelmChartKind:
		var chart sourcev1.HelmChart
		if !r.source(ref, &chart) {
			return helm.Chart{}, absent(ref, place)
		}
		return r.chartIn(ref.Namespace, place, chart.Spec)
	case sourcev1.OCIRepositoryKind:
		return r.chartImage(ref, place)
	}
	source, fault := r.resolve(ref, ".", place)
	if fault != nil {
		return helm.Chart{}, fault
	}
	return r.chartAt(source), nil
}

func (r *release) chartImage(ref deployer.Ref, place finding.Place) (helm.Chart, *finding.Finding) {
	image, _, fault := r.image(ref, place)
	if fault != nil {
		return helm.Chart{}, fault
	}
	repository, name := path.Split(strings.TrimSuffix(image.URL, "/"))
	chart := helm.Chart{Remote: &lock.Chart{Repository: strings.TrimSuffix(repository, "/"), Name: name, Version: image.Version, Filter: image.Filter}}
	if !r.controller.gate("DisableChartDigestTracking", false) {
		chart.VersionMetadata = someDigest
	}
	return chart, nil
}

func (r *release) chartIn(namespace string, place finding.Place, spec sourcev1.HelmChartSpec) (helm.Chart, *finding.Finding) {
	ref := r.sourceRef(spec.SourceRef.Kind, namespace, spec.SourceRef.Name)
	var chart helm.Chart
	var metadata []string
	valuesFiles := spec.ValuesFiles
	if ref.Kind.Kind == sourcev1.HelmRepositoryKind {
		var repository sourcev1.HelmRepository
		if !r.source(ref, &repository) {
			return chart, absent(ref, place)
		}
		if sight.HasPlaceholder(repository.Spec.URL, spec.Chart, spec.Version) {
			return chart, unresolved(ref, place)
		}
		chart.Remote = &lock.Chart{Repository: repository.Spec.URL, Name: spec.Chart, Version: cmp.Or(spec.Version, "*")}
	} else {
		source, fault := r.resolve(ref, spec.Chart, place)
		if fault != nil {
			return chart, fault
		}
		chart = r.chartAt(source)
		if valuesFiles, fault = r.valuesFilesIn(source, spec, place); fault != nil {
			return chart, fault
		}
		if spec.ReconcileStrategy == sourcev1.ReconcileStrategyRevision {
			metadata = append(metadata, someDigest)
		}
	}
	if len(spec.ValuesFiles) > 0 {
		metadata = append(metadata, "1") // It is the HelmChart's generation.
	}
	chart.ValuesFiles, chart.IgnoreMissingValuesFiles = valuesFiles, spec.IgnoreMissingValuesFiles
	chart.VersionMetadata = strings.Join(metadata, ".")
	return chart, nil
}

// chartAt returns the chart in a folder of a source, or in a package there.
func (r *release) chartAt(source artifact) helm.Chart {
	if archive, err := source.Files.ReadFile(source.Path); err == nil {
		return helm.Chart{Archive: archive}
	}
	chart := helm.Chart{Files: source.Files, Folder: source.Path, IsPulled: source.Files != r.site.Files}
	if source.isCommitted {
		chart.Holds = contentsOf(source).holds
	}
	return chart
}

// valuesFilesIn returns the files that lie in the chart, named from its top. A source names them from its own.
func (r *release) valuesFilesIn(source artifact, spec sourcev1.HelmChartSpec, place finding.Place) (inChart []string, _ *finding.Finding) {
	for _, name := range spec.ValuesFiles {
		file := filepath.Join(source.Top, path.Join("/", name))
		fromChart, err := filepath.Rel(source.Path, file)
		if err == nil && filepath.IsLocal(fromChart) && r.outerValues == nil {
			inChart = append(inChart, filepath.ToSlash(fromChart))
			continue
		}
		text, err := source.Files.ReadFile(file)
		switch {
		case err == nil && (!source.isCommitted || contentsOf(source).holds(file)):
			r.outerValues = append(r.outerValues, helm.ValuesFile(file, text))
		case !spec.IgnoreMissingValuesFiles:
			return nil, finding.Refusal(place, fmt.Sprintf("no values file found at path '%s'", name))
		}
	}
	return inChart, nil
}
