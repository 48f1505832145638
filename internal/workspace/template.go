package workspace

import (
	"regexp"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
)

// templateAction matches Go templates and Jinja where they start a line or a value.
// It leaves out the {{name}} of Argo's own strings, which is a real fault when it is unquoted.
var templateAction = regexp.MustCompile(`(?m)(?:^\s*|[:-] +)\{\{(?:[-\s.$/]|(?:if|range|with|include|template|end)\b)|\{%|<%`)

// asTemplate returns one uncertain fault for a file that does not parse because some tool is to render it first.
func asTemplate(manifest *input.Manifest) *finding.Finding {
	if manifest.Named {
		return nil
	}
	for _, item := range manifest.Items {
		if item.Fault != nil && templateAction.Match(item.Document.Text) {
			return finding.NotBuilt.At(item.Fault.Place, "this is a template outside any chart; render it, and check the output")
		}
	}
	return nil
}
