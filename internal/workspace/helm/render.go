package helm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/secret"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// maxLookupRounds bounds how often a chart is rendered, when each lookup leads to another.
const maxLookupRounds = 30

// run is one rendering of a release, seen from the parent.
type run struct {
	release *Release
	job     job
	output  output
	// unpulled says why a remote dependency is missing, by the name that its archive would have.
	unpulled map[string]*finding.Finding
	// layers is the result of decodeLayers, once it is needed.
	layers func() []layer
	parsed []parsedFile
	// lack is the result of lackOfAll.
	lack sight.Holes
}

type parsedFile struct {
	rendered
	items []*input.Item
}

// manifests is what a release renders to. An item may be a fault.
type manifests struct {
	crds, templates []*input.Item
	// faults holds those of the release as a whole.
	faults []*input.Item

	recordIsTooLarge bool
	// values holds the merged ones, if they were asked for.
	values json.RawMessage
}

// Template returns what `helm template` prints, hooks included. The files of crds/ come first, unless OnInstall skips them.
func (r *Renderer) Template(release Release) []*input.Item {
	cluster := r.Cluster()
	if release.WithoutClusterAPIs {
		cluster.APIVersions = nil
	}
	cluster.APIVersions = slices.Concat([]string(common.DefaultVersionSet), cluster.APIVersions) // Helm's own list has removed versions too.
	rendered := r.render(&release, newJob(&release, cluster, 1), nil)
	if release.OnInstall.CRDs == SkipCRDs {
		rendered.crds = nil
	}
	templates := slices.DeleteFunc(rendered.templates, func(item *input.Item) bool { return hookOf(item).unknownEvent != "" })
	return slices.Concat(rendered.faults, rendered.crds, templates)
}

func newJob(release *Release, cluster Cluster, revision int) job {
	return job{
		ValuesFiles:              release.Chart.ValuesFiles,
		IgnoreMissingValuesFiles: release.Chart.IgnoreMissingValuesFiles,
		VersionMetadata:          release.Chart.VersionMetadata,
		SkipsLinks:               release.Chart.Holds != nil,
		Values:                   release.Values,
		SkipSchema:               release.SkipSchema,
		KubeVersion:              cmp.Or(release.KubeVersion, cluster.KubeVersion),
		APIVersions:              slices.Concat(cluster.APIVersions, release.APIVersions),
		Release: common.ReleaseOptions{
			Name: release.Name, Namespace: release.Namespace, Revision: revision, IsInstall: revision == 1, IsUpgrade: revision > 1,
		},
	}
}

// render runs a job. Its lookups see the given objects.
func (r *Renderer) render(release *Release, j job, visible []*unstructured.Unstructured) manifests {
	failed := func(fault *finding.Finding) manifests {
		return manifests{faults: []*input.Item{input.Unreadable(fault)}}
	}
	if err := chartutil.ValidateReleaseName(release.Name); err != nil {
		current := &run{release: release}
		return failed(current.weigh(release.place(), fmt.Sprintf("release name %q: %v", release.Name, err), causeValues))
	}
	if fault := r.locate(release, &j); fault != nil {
		return failed(fault)
	}
	j.KeepValues, release.MoreValues = r.KeepValues, slices.Concat(release.MoreValues, r.around.MoreValues)
	if r.around.Serves != nil && !release.WithoutClusterAPIs {
		j.APIVersions = slices.Concat(j.APIVersions, r.around.Serves())
	}
	current := &run{release: release, job: j, unpulled: map[string]*finding.Finding{}}
	if fault := r.execute(current, visible); fault != nil {
		return failed(fault)
	}
	if asked := current.output.Asked; len(asked) > 0 && r.around.Asked != nil {
		r.around.Asked(asked)
	}
	rendered := r.withSecrets(current, visible)
	if to := release.NotesTo; to != nil {
		if to.Findings = append(to.Findings, current.unused()...); rendered.values != nil {
			to.Values = append(to.Values, rendered.values)
		}
	}
	for _, file := range current.parsed {
		release.judged.add(file.rendered, file.items)
	}
	return rendered
}

// lacking returns the files that the child has read, and that the deployer's copy does not have.
func (r *run) lacking() []string {
	if r.release.Chart.Holds == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Values(r.output.Paths)), r.release.Chart.Holds)
}

// execute runs a job until it has been given all that it asks for.
func (r *Renderer) execute(current *run, visible []*unstructured.Unstructured) (fault *finding.Finding) {
	place := current.release.place()
	for range maxLookupRounds {
		if current.output, fault = Task.Run(r.Pool, current.job, place); fault != nil {
			return fault
		}
		if lacking := current.lacking(); len(lacking) > 0 {
			current.job.Without = append(current.job.Without, lacking...)
		} else if current.output.WantsPulled {
			current.job.Pulled = current.pull(r.Pulled)
		} else if !current.answerLookups(visible, r.Veil) {
			return nil
		}
	}
	return finding.NotChecked.At(place, fmt.Sprintf("the chart's lookups go more than %d deep, which is the limit", maxLookupRounds))
}

// answerLookups reports whether the job has gained an answer.
func (r *run) answerLookups(visible []*unstructured.Unstructured, veil *secret.Veil) bool {
	before := len(r.job.Answers)
	for _, asked := range r.output.Unanswered {
		if found, ok := asked.find(visible, r.release.Namespace, veil); ok {
			r.job.Answers = append(r.job.Answers, found)
		}
	}
	return len(r.job.Answers) > before
}

func (r *run) manifests() manifests {
	r.layers = sync.OnceValue(r.decodeLayers)
	r.lack = r.lackOfAll()
	result := manifests{recordIsTooLarge: r.output.RecordIsTooLarge, values: r.output.Merged}
	for _, fault := range r.faults() {
		result.faults = append(result.faults, input.Unreadable(fault))
	}
	isRepeat := func(file rendered) bool { return r.release.judged.makesNeedless(file, r.output.Templates) }
	for _, crd := range r.output.CRDs {
		if isRepeat(crd) {
			continue
		}
		items := r.parse(crd, crd.Text)
		r.parsed = append(r.parsed, parsedFile{crd, items})
		if len(items) == 0 && r.job.InstallsCRDs && !r.release.AllowsEmptyCRDFile {
			items = []*input.Item{input.Unreadable(r.explain(failure{origin: crd.origin, Message: "failed to install CRD: resources are empty"}))}
		}
		result.crds = append(result.crds, items...)
	}
	for _, template := range r.output.Templates {
		if isRepeat(template) {
			continue
		}
		if template.Source == nil {
			template.Source = r.text(template.Input)
		}
		items := r.parse(template, template.Source)
		r.parsed = append(r.parsed, parsedFile{template, items})
		for _, item := range items {
			r.annotate(item, template)
		}
		result.templates = append(result.templates, items...)
	}
	return result
}

// pathOf returns the name under which a file of the chart is reported. If the user does not have that file, it also returns the place that asks for it.
func (r *run) pathOf(file origin) (string, *finding.Place) {
	if !r.isUsers() {
		return file.Name, new(r.release.place())
	}
	if onDisk, ok := r.output.Paths[file.Input]; ok {
		return onDisk, nil
	}
	for part := range strings.SplitSeq(file.Name, "charts/") {
		subchart, _, _ := strings.Cut(part, "/")
		if pulled := r.output.Dependencies[subchart]; pulled.Archive != "" {
			return file.Name, &pulled.Place
		}
	}
	return filepath.Join(r.release.Chart.Folder, file.Name), nil // in an archive that the user has
}

func (r *run) parse(file rendered, source []byte) []*input.Item {
	name, askedAt := r.pathOf(file.origin)
	items := input.ParseRendered(name, source, file.Text)
	for _, item := range items {
		item.SetAsideCiphertext()
		if askedAt == nil {
			continue
		}
		item.Origin = func(objpath.Path) finding.Place { return *askedAt }
		if item.Fault != nil {
			item.Fault.Place, item.Fault.Message = *askedAt, name+": "+item.Fault.Message
		}
	}
	return items
}

// annotate says where an item's values came from, and what it was rendered without.
func (r *run) annotate(item *input.Item, template rendered) {
	lack := r.lackBehind(template)
	if item.Fault != nil {
		item.Fault = sight.Weigh(item.Fault, sight.Basis{AnyValue: true}, lack, r.release.Holes)
		return
	}
	item.Trace = r.traceOf(item, template.Input, template.Source)
	item.Lack(slices.Concat(lack, r.standIns(item, template.Source))...)
	r.doubtRedrawn(item, template)
	if r.lack != nil {
		item.Assumptions = append(item.Assumptions, finding.Assume("the chart renders the same with "+r.lack[0].What))
	}
	if template.LooksUp {
		item.Assumptions = append(item.Assumptions, finding.Assume("the chart's lookup finds nothing that is not in the input"))
	}
	if r.output.Unvalidated != "" {
		item.Assumptions = append(item.Assumptions, finding.Assume("the values meet the chart's schema, which refers to "+r.output.Unvalidated))
	}
}

func (r *run) whyMissing(subchart string) *finding.Finding {
	wanted := r.output.Dependencies[subchart]
	place := wanted.Place
	if place.File == "" || !r.isUsers() {
		place = r.release.place()
	}
	if unpulled := r.unpulled[wanted.Archive]; unpulled != nil {
		return unpulled.Doubt.At(place, unpulled.Message)
	}
	return finding.NotBuilt.At(place, cmp.Or(wanted.Missing, "charts/ lacks the dependency "+subchart+": run `helm dependency build`"))
}

// faults returns those of the release as a whole.
func (r *run) faults() []*finding.Finding {
	var faults []*finding.Finding
	if r.output.IsLibrary && r.release.isDeclared() {
		faults = append(faults, finding.Refusal(r.release.place(), "library charts are not installable"))
	}
	for _, subchart := range r.output.Missing {
		faults = append(faults, r.whyMissing(subchart))
	}
	for _, failed := range r.output.Failures {
		if len(r.output.Missing) == 0 || failed.Cause == causeFiles { // otherwise it is most likely for their lack
			faults = append(faults, r.explain(failed))
		}
	}
	return faults
}

func (r *run) explain(failed failure) *finding.Finding {
	place, message := r.release.place(), failed.Message
	switch {
	case failed.Layer != nil:
		place = r.release.Values[*failed.Layer].fault(message, place).Place
		failed.Cause = causeValues
	case failed.Value != nil:
		if traced, ok := r.setAt(failed.Value); ok {
			place = traced
		}
	case failed.Key != nil && !r.release.isDeclared():
		place = ValuesFile(place.File, r.text(chartFile)).Locate(failed.Key)
	case failed.Name != "":
		name, askedAt := r.pathOf(failed.origin)
		if askedAt != nil {
			place, message = *askedAt, finding.Place{File: name, Line: failed.Line}.String()+": "+message
		} else {
			place = finding.Place{File: name, Line: failed.Line}
		}
	}
	if r.output.MakesSecret {
		place.Excerpt = ""
	}
	return r.weigh(place, message, failed.Cause)
}
