package helm

import (
	"encoding/json"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/kubeverdict/kubeverdict/internal/workspace/render"
)

// Task renders a chart. The program must pass it to render.Serve.
var Task = render.Task[job, output]{Name: "helm", Do: job.run, Texts: output.texts}

// job is all that the child needs to render a chart.
type job struct {
	// The chart is in an Archive, or else in the Source.
	Archive []byte
	render.Source
	// SkipsLinks and Without say which files of the disk the deployer's copy lacks.
	SkipsLinks bool
	Without    []string
	// Pulled holds the archives of the inventory's Remote. It is nil until the child has said which it wants.
	Pulled map[string][]byte

	ValuesFiles              []string
	IgnoreMissingValuesFiles bool
	VersionMetadata          string

	Values      []Values
	SkipSchema  bool
	Release     common.ReleaseOptions
	KubeVersion string
	APIVersions []string
	// InstallsCRDs is set if the files in crds/ are applied before the templates are rendered.
	InstallsCRDs bool
	// Connected is unset for `helm template`, which looks nothing up and keeps no record.
	Connected  bool
	Answers    []answer
	KeepValues bool
}

// output is what a job gave. If there are Failures, there is nothing else but Missing and Unanswered.
type output struct {
	inventory
	// WantsPulled is set if the job must be run again with Pulled.
	WantsPulled bool

	CRDs, Templates []rendered
	Failures        []failure
	IsLibrary       bool
	// Asked holds the API groups that the chart looks for in .Capabilities.
	Asked []string
	// Missing names the dependencies that are turned on, and that the chart lacks.
	Missing []string
	// Unanswered holds the lookups for which the job had no answer.
	Unanswered []query
	// Merged holds what the templates saw as .Values, with KeepValues.
	Merged json.RawMessage `json:",omitempty"`
	// Unused holds the given values that no template can read.
	Unused []unusedValue
	// RecordIsTooLarge is set if the release does not fit in the Secret that records it.
	RecordIsTooLarge bool
	// MakesSecret is set if any template may make a Secret, so that any value may be a password.
	MakesSecret bool
	// Unvalidated names a schema that values.schema.json refers to, and that we do not download.
	Unvalidated string
}

// texts does not keep a failure or the merged values, since nothing tells which of their words are a Secret's.
func (out output) texts() (texts [][]byte, keep bool) {
	for _, file := range slices.Concat(out.CRDs, out.Templates) {
		texts = append(texts, file.Text)
	}
	return texts, out.Failures == nil && out.Merged == nil
}

// origin is a file of the chart or of a subchart.
type origin struct {
	// Name is Helm's, less the chart's own name: "charts/db/templates/service.yaml".
	Name string
	// Input is its name in the inventory's Paths; it is empty for a file of an archive.
	Input string
	// Source is set only for a template of an archive.
	Source []byte
}

// rendered is what one file gave.
type rendered struct {
	origin
	Text []byte
	// Lacks names a missing dependency whose values the template reads.
	Lacks string
	// LooksUp is set if the template calls `lookup`.
	LooksUp bool
}
