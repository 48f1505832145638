package kustomize

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// renderedName is what scripts call the output that they hand to kustomize.
var renderedName = regexp.MustCompile(`^(all|manifests?|rendered|generated|output)\.ya?ml$`)

// whyNotBuilt finds, at its line, what would stop kustomize, or stops us.
func (t *tree) whyNotBuilt() *finding.Finding {
	for i, k := range t.kustomizations {
		if k.fault != nil {
			return unlessTemplate(k.fault, k.document)
		}
		if i > 0 || !t.request.Lenient {
			decoded := k.decode(false)
			if decoded.err != nil {
				return k.decodingFault(decoded.err)
			}
			if err := decoded.typed.CheckEmpty(); err != nil {
				return finding.Refusal(finding.Place{File: k.path}, err.Error())
			}
		}
		for _, ref := range k.references {
			switch fault := t.whyNotRead(ref); {
			case fault != nil && fault.IsUnknown() && ref.isResource() && isManifest(ref.path) && errors.Is(ref.err, fs.ErrNotExist):
				t.absent[ref.path] = fault
			case fault != nil:
				return fault
			}
		}
	}
	return nil
}

func (t *tree) whyNotRead(ref *reference) *finding.Finding {
	switch files := ref.in.files; {
	case ref.path == "":
	case ref.err != nil && ref.field == "secretGenerator" && strings.Contains(ref.text, "="): // It may be a literal in the wrong list.
		return finding.NotBuilt.At(t.place(ref), "a file of the secretGenerator cannot be read: "+confine.Cause(ref.err).Error())
	case confine.IsRefusal(ref.err):
		return finding.Refusal(t.place(ref), fmt.Sprintf("%s is not read: %v", ref.path, confine.Cause(ref.err)))
	case t.request.Within != "" && !confine.Holds(files.Real(t.request.Within), ref.real):
		return finding.Refusal(t.place(ref), ref.path+" is outside the source that is built")
	case errors.Is(ref.err, fs.ErrNotExist):
		return sight.Weigh(finding.Refusal(t.place(ref), ref.path+" does not exist"), sight.Basis{}, input.NotCheckedOut(files, ref.path), t.mayMake(ref))
	case ref.err != nil:
		return finding.Unreadable.At(t.place(ref), fmt.Sprintf("%s: %v", ref.path, confine.Cause(ref.err)))
	case ref.isFolder && ref.nested == nil && isEmptyFolder(files, ref.path):
		return finding.NotBuilt.At(t.place(ref), ref.path+" is empty, as a submodule is before it is checked out")
	case ref.isResource() && !ref.isFolder:
		const pointerBytes = 200
		if info, err := files.Stat(ref.path); err == nil && info.Size() < pointerBytes {
			data, _ := files.ReadFile(ref.path) // kustomize reports a file that it cannot read.
			return input.LeftInLFS(ref.path, data)
		}
	}
	return nil
}

// mayMake returns what may bring a missing file on the way to the cluster. Its name is a clue only where no deployer builds straight from Git.
func (t *tree) mayMake(ref *reference) sight.Holes {
	looksMade := strings.HasSuffix(ref.field, "Generator") || strings.ContainsAny(ref.text, "${") ||
		renderedName.MatchString(filepath.Base(ref.path)) || input.Ignored(ref.in.files, ref.path)
	switch {
	case isEmptyFolder(ref.in.files, filepath.Dir(ref.path)):
		return sight.Holes{sight.Without(finding.NotBuilt, "a submodule that is not checked out")}
	case looksMade && !t.request.AsCommitted:
		return sight.Holes{sight.Without(finding.NotBuilt, "a step that makes it")}
	}
	return nil
}

func isEmptyFolder(files *confine.Files, path string) bool {
	entries, err := files.ReadDir(path)
	return err == nil && len(entries) == 0
}

// unlessTemplate copies a parser's fault, and makes it uncertain if some tool is to render the text first.
func unlessTemplate(fault *finding.Finding, document *input.Document) *finding.Finding {
	if IsTemplate(document.Text) {
		return finding.NotBuilt.At(fault.Place, fault.Message)
	}
	return new(*fault)
}

// decodingFault places kustomize's refusal of a kustomization's own fields.
func (k *kustomization) decodingFault(err error) *finding.Finding {
	place := finding.Place{File: k.path}
	if name := unknownField(err.Error()); name != "" && k.document != nil {
		if at := findFirst(k.value, func(path objpath.Path, _ any) bool { return path[len(path)-1].Key == name }); at != nil {
			place, _ = k.document.Locate(at)
		}
	}
	return finding.Refusal(place, err.Error())
}

// explain prefers a fault that we can place in a source file to kustomize's nested account of it.
func (t *tree) explain(out output) *finding.Finding {
	root := t.kustomizations[0]
	if out.Refused != "" {
		return finding.Refusal(t.start(), t.shorten(out.Refused)+" is not read: "+confine.Cause(root.files.Check(out.Refused)).Error())
	}
	for _, ref := range t.references {
		if !ref.isResource() || !ref.isFile() || !strings.Contains(out.Error, filepath.Base(ref.path)) {
			continue
		}
		for _, item := range t.read(ref.path) {
			if item.Fault != nil {
				return unlessTemplate(item.Fault, item.Document)
			}
		}
	}
	message := t.shorten(out.Error)
	if t.mayHoldSecret(out.Read) {
		message = harmlessPart(message)
	} else { // An env file may hold a password though no Secret is made of it.
		message = withoutQuotedInput(message)
	}
	if needsMore(out.Error) || len(t.inserted) > 0 && root.document != nil && missesGenerated(out.Error) {
		return finding.NotBuilt.At(t.start(), message)
	}
	return finding.Refusal(t.start(), message)
}

// shorten takes the working directory out of kustomize's absolute paths, which differ from one checkout to the next.
func (t *tree) shorten(message string) string {
	here := t.kustomizations[0].files.Real(".")
	if len(here) == 1 {
		return message
	}
	return strings.ReplaceAll(message, here+string(filepath.Separator), "")
}

// mayHoldSecret reports whether anything that kustomize was given says that it is about a Secret.
func (t *tree) mayHoldSecret(read []string) bool {
	texts := [][]byte{}
	for _, k := range t.kustomizations {
		text, _ := yaml.Marshal(k.value) // It came from JSON.
		texts = append(texts, text)
	}
	for _, path := range read {
		texts = append(texts, t.bytes(path))
	}
	for _, items := range t.inserted {
		for _, item := range items {
			if item.Object.GetKind() == "Secret" || item.NearSecret {
				return true
			}
		}
	}
	return slices.ContainsFunc(texts, func(text []byte) bool {
		return slices.ContainsFunc(input.Split("", text), (*input.Document).HoldsSecret)
	})
}

// templateAction matches Go templates and Jinja where they start a line or a value.
// It leaves out the {{name}} of Argo's own strings, which is a real fault when it is unquoted.
var templateAction = regexp.MustCompile(`(?m)(?:^\s*|[:-] +)\{\{(?:[-\s.$/]|(?:if|range|with|include|template|end)\b)|\{%|<%`)

// IsTemplate reports whether a text looks as if some tool is to render it before anything parses it.
func IsTemplate(text []byte) bool {
	return templateAction.Match(text)
}
