package input

import (
	"bytes"
	"fmt"
	"regexp"

	yamlnode "go.yaml.in/yaml/v3"

	"github.com/kubeverdict/kubeverdict/internal/finding"
)

// The limits on input. The API server takes no body over 3 MiB, and the deepest
// real CRDs nest about 60 levels.
const (
	maxDocumentBytes = 16 << 20
	maxDepth         = 256
	// maxSeparators bounds the values of a document, each of which takes some 300 bytes to parse.
	maxSeparators = 1_500_000
)

// pastLimit says which limit a document's text exceeds, or "".
func pastLimit(text []byte) string {
	switch {
	case len(text) > maxDocumentBytes:
		return fmt.Sprintf("the document is larger than %d MiB, which is the limit", maxDocumentBytes>>20)
	case len(text) > maxSeparators && bytes.Count(text, []byte("\n"))+bytes.Count(text, []byte(",")) > maxSeparators:
		return fmt.Sprintf("the document has more than %d lines and commas, which is the limit", maxSeparators)
	}
	return ""
}

var anchor = regexp.MustCompile(`^&[0-9A-Za-z_-]`)

// checkAliases refuses a document that its aliases would blow up. The YAML
// library bounds their number, but not the bytes that they stand for.
func (d *Document) checkAliases() *finding.Finding {
	if !mayHaveAnchor(d.Text) {
		return nil
	}
	if root := d.root(); root != nil && expandedSize(root, map[*yamlnode.Node]int{}) > max(maxDocumentBytes, 4*len(d.Text)) {
		return finding.Refusal(d.Start(), fmt.Sprintf("aliases expand the document past %d MiB, which is the limit", maxDocumentBytes>>20))
	}
	return nil
}

func mayHaveAnchor(text []byte) bool {
	for at := 0; ; at++ {
		next := bytes.IndexByte(text[at:], '&')
		if next < 0 {
			return false
		}
		at += next
		inWord := at > 0 && (text[at-1] >= 'a' && text[at-1] <= 'z' || text[at-1] == '&')
		if !inWord && anchor.Match(text[at:min(at+2, len(text))]) {
			return true
		}
	}
}

func expandedSize(node *yamlnode.Node, anchored map[*yamlnode.Node]int) int {
	const overhead, saturated = 4, 1 << 40
	if node.Kind == yamlnode.AliasNode {
		return anchored[node.Alias] // 0 for an anchor that holds itself, which the parser refuses
	}
	size := overhead + len(node.Value)
	for _, child := range node.Content {
		size = min(size+expandedSize(child, anchored), saturated)
	}
	if node.Anchor != "" {
		anchored[node] = size
	}
	return size
}

func depth(value any) int {
	deepest := 0
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			deepest = max(deepest, depth(child))
		}
	case []any:
		for _, child := range value {
			deepest = max(deepest, depth(child))
		}
	}
	return deepest + 1
}
