package helm

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/input"
)

// judgedDefinitions holds, by name, the files that gave only CRDs in an earlier rendering of a chart.
// CRDs are most of the cost of a large chart, and its files of test values seldom change them. A nil map keeps none.
type judgedDefinitions map[string]definitionFile

type definitionFile struct {
	text []byte
	// uses matches an object of one of the file's kinds.
	uses []*regexp.Regexp
}

func (j judgedDefinitions) add(file rendered, items []*input.Item) {
	isOther := func(item *input.Item) bool { return item.Object == nil || item.Object.GetKind() != definitionKind }
	if _, isKnown := j[file.Name]; j == nil || isKnown || len(items) == 0 || slices.ContainsFunc(items, isOther) {
		return
	}
	judged := definitionFile{text: file.Text}
	for _, item := range items {
		kind := input.DefinedKind(item.Object).Kind
		judged.uses = append(judged.uses, regexp.MustCompile(`kind"?:\s*["']?`+regexp.QuoteMeta(kind)+`\b`))
	}
	j[file.Name] = judged
}

// makesNeedless reports whether a file was judged as it is, and no template uses its kinds.
func (j judgedDefinitions) makesNeedless(file rendered, templates []rendered) bool {
	judged, ok := j[file.Name]
	return ok && bytes.Equal(judged.text, file.Text) && !slices.ContainsFunc(templates, func(other rendered) bool {
		isDefinition := bytes.Equal(j[other.Name].text, other.Text)
		return !isDefinition && slices.ContainsFunc(judged.uses, func(use *regexp.Regexp) bool { return use.Match(other.Text) })
	})
}
