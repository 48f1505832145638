package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/workspace/render"
)

func (r *reader) kustomizationBuilds(roots []input.File) []build {
	builds := make([]build, len(roots))
	for i, file := range roots {
		t := newTree(r.kustomizations.load(filepath.Dir(file.Path)))
		builds[i] = build{file: file, kind: "kustomization", run: func() []*input.Item { return r.build(file, t) }}
	}
	return builds
}

func (r *reader) build(file input.File, t *tree) []*input.Item {
	if fault := t.whyNotBuilt(); fault != nil {
		return []*input.Item{input.Unreadable(fault)}
	}
	if t.kustomizations[0].value == nil {
		return nil
	}
	folder := filepath.Dir(file.Path)
	output := r.Renderer.Run(render.Job{Folder: input.RealPath(folder)})
	if output.Failure != nil {
		return t.explain(file, output.Failure)
	}
	var items []*input.Item
	for _, built := range output.Files {
		source := file.Path
		if built.Name != "" {
			source = filepath.Join(folder, built.Name)
		}
		for _, item := range input.Parse(input.File{Path: source, Named: true}, built.Text).Items {
			if item.Fault != nil {
				item.Fault.Place = finding.Place{File: source}
			} else {
				origin := t.originOf(item, source)
				item.Origin = origin.locate
				item.SetAsideCiphertext()
				item.Substitute(r.Variables, origin.isQuoted)
			}
			items = append(items, item)
		}
	}
	return items
}

// whyNotBuilt finds, at its line, a reference that kustomize could not follow here.
func (t *tree) whyNotBuilt() *finding.Finding {
	for _, k := range t.kustomizations {
		if k.fault != nil {
			return newFault(k.fault.Place, k.fault.Message, templateAction.Match(k.document.Text))
		}
		at := func(path objpath.Path, uncertain bool, format string, args ...any) *finding.Finding {
			position, _ := k.document.Locate(path)
			return newFault(position, fmt.Sprintf(format, args...), uncertain)
		}
		if _, ok := objpath.Of("helmCharts").Get(k.value); ok {
			return at(objpath.Of("helmCharts"), true, "helmCharts needs the helm program and a download; check the output of `kustomize build --enable-helm`")
		}
		for _, ref := range k.references {
			if ref.remote != "" {
				return at(ref.at, true, "%s is remote, and nothing is downloaded", credentials.ReplaceAllString(ref.remote, "://"))
			}
			if _, err := os.Stat(ref.path); ref.path != "" && err != nil {
				// Such files are often made, decrypted or checked out on the way to the cluster.
				madeLater := strings.HasSuffix(ref.field, "Generator") || strings.ContainsAny(ref.path, "${") || renderedName.MatchString(filepath.Base(ref.path)) ||
					input.IsIgnored(ref.path) || isEmptyFolder(filepath.Dir(ref.path))
				return at(ref.at, madeLater, "%s does not exist", ref.path)
			}
			if ref.nested == nil && isEmptyFolder(ref.path) {
				return at(ref.at, true, "%s is empty, as a submodule is before it is checked out", ref.path)
			}
		}
	}
	return nil
}

func isEmptyFolder(path string) bool {
	entries, err := os.ReadDir(path)
	return err == nil && len(entries) == 0
}

var (
	// renderedName is what scripts call the output that they hand to kustomize.
	renderedName = regexp.MustCompile(`^(all|manifests?|rendered|generated|output)\.ya?ml$`)
	credentials  = regexp.MustCompile(`://[^/@]*@`)
	// quotedObject is where kustomize starts to print an object or a literal back.
	quotedObject = regexp.MustCompile(`(?s)(\{"|\[.*=|map\[|apiVersion: |literal source|line \d+: .*` + "`" + `).*`)
)

// explain prefers a fault that we can place in a source file to kustomize's nested account of it.
func (t *tree) explain(file input.File, failure *render.Failure) []*input.Item {
	if strings.Contains(failure.Message, "kustomization.yaml is empty") {
		return nil
	}
	holdsSecret := false
	for _, k := range t.kustomizations {
		holdsSecret = holdsSecret || k.document.HoldsSecret()
		for _, ref := range k.references {
			if ref.path == "" || ref.nested != nil || ref.field != "resources" && !ref.isPatch() {
				continue
			}
			manifest := t.read(ref.path)
			for _, item := range manifest.Items {
				if item.Fault != nil && !ref.isPatch() && strings.Contains(failure.Message, filepath.Base(ref.path)) {
					item.Fault = newFault(item.Fault.Place, item.Fault.Message, item.Fault.IsUnknown() || templateAction.Match(item.Document.Text))
					return []*input.Item{item}
				}
				holdsSecret = holdsSecret || item.Document.HoldsSecret()
			}
		}
	}
	if holdsSecret {
		failure.Message = quotedObject.ReplaceAllString(failure.Message, input.Redacted)
	}
	return failed(file, failure)
}
