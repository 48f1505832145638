package workspace

import (
	"cmp"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
	"github.com/kubeverdict/kubeverdict/internal/workspace/kustomize"
	"github.com/kubeverdict/kubeverdict/internal/workspace/substitute"
)

// readPlain parses the files that are neither a kustomization nor part of a chart.
// One that is not for the server by itself gets a reason in Skip.
func (r *reader) readPlain(files []input.File) {
	for i := range files {
		files[i].IsState = r.options.IsState
	}
	r.manifests = input.ReadManifestsWith(files, r.options.Stdin, func(file input.File, data []byte) input.Manifest {
		if file.IsState || !r.survey.Builds(file.Path) {
			return input.Parse(file, data)
		}
		// Only what is built of it is sent, so nothing changes these.
		return input.Manifest{File: file, Items: r.options.Shelf.Items(file.Path, file.From.Digest(file.Path), func() []byte { return data })}
	})
	assertions := r.findAssertions()
	for i := range r.manifests {
		manifest := &r.manifests[i]
		built := r.survey.Builds(manifest.Path)
		if !built && r.isAssertion(manifest.File, assertions) {
			r.skip(manifest.Path, "a test's assertion")
			continue
		}
		for _, item := range manifest.Items {
			r.addDefinition(item)
		}
		if !built {
			manifest.Skip = r.whyNotJudged(manifest)
			r.plain = append(r.plain, manifest)
		}
	}
	parallel.Each(len(r.plain), func(i int) { r.prepare(r.plain[i]) })
}

func (r *reader) whyNotJudged(manifest *input.Manifest) string {
	reason := cmp.Or(r.whySkip(manifest.Path), r.survey.WhyNotAlone(manifest), manifest.Skip)
	if reason == "" && !r.options.IsState && manifest.Items[0].IsSnapshot() {
		return "a snapshot, which is for --cluster-state"
	}
	return reason
}

// prepare does to a file's objects what the tools between the repository and the cluster would.
func (r *reader) prepare(manifest *input.Manifest) {
	if manifest.Skip != "" {
		return
	}
	if fault := asTemplate(manifest); fault != nil {
		manifest.Items = []*input.Item{input.Unreadable(fault)}
		return
	}
	manifest.Items = slices.DeleteFunc(manifest.Items, func(item *input.Item) bool {
		if !r.configuresTool(item) {
			return false
		}
		manifest.Skip = "configures a tool (" + item.ToolConfiguration() + ")"
		return true
	})
	if manifest.Named && len(manifest.Items) > 0 || slices.ContainsFunc(manifest.Items, func(item *input.Item) bool { return item.Object != nil }) {
		manifest.Skip = "" // Otherwise what is no object is the tool's too.
	}
	for _, item := range manifest.Items {
		item.SetAsideCiphertext()
		if !r.options.IsState || len(r.options.Variables) > 0 && !isExported(item) {
			substitute.Fill(item, r.options.Variables, substitute.AsWritten)
		}
	}
}

// isExported reports whether an object was read from a live cluster.
func isExported(item *input.Item) bool {
	return item.Object != nil && item.Object.GetUID() != ""
}

// asTemplate returns one uncertain fault for a file that does not parse because some tool is to render it first.
func asTemplate(manifest *input.Manifest) *finding.Finding {
	if manifest.Named {
		return nil
	}
	for _, item := range manifest.Items {
		if item.Fault != nil && kustomize.IsTemplate(item.Document.Text) {
			return finding.NotBuilt.At(item.Fault.Place, "this is a template outside any chart; render it, and check the output")
		}
	}
	return nil
}

func addFile(to *deployment.Deployment, manifest *input.Manifest) {
	to.Uses = append(to.Uses, manifest.Path)
	for _, item := range manifest.Items {
		to.Objects = append(to.Objects, treated(deployment.Object{Item: item, File: manifest.File}))
	}
}
