package helm

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/secret"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// A value that a chart puts into a Secret is a Secret's value, wherever else the chart puts it.

// withSecrets marks the objects of a release that puts values into Secrets. Behind a drawn veil, it renders the release again with their stand-ins.
func (r *Renderer) withSecrets(first *run, visible []*unstructured.Unstructured) manifests {
	rendered := first.manifests()
	var contents []string
	for _, item := range rendered.templates {
		if first.output.MakesSecret && item.MayShowSecret() {
			contents = append(contents, secret.Contents(item.Object.Object)...)
		}
	}
	if contents == nil {
		return rendered
	}
	values, bound := first.mergedValues(), false
	objpath.Walk(values, func(path objpath.Path, value any) bool {
		if goesInto(contents, path, secret.Text(value)) {
			standIn := r.Veil.Bind(value)
			if bound = true; r.Veil.IsDrawn() {
				path.Set(values, standIn)
			}
		}
		return true
	})
	if bound && r.Veil.IsDrawn() {
		j := first.job
		j.Values, j.SkipSchema = append(slices.Clip(j.Values), InlineValues(values, nil)), true
		again := &run{release: first.release, unpulled: first.unpulled, job: j}
		if r.execute(again, visible) == nil && again.output.Failures == nil {
			rendered = again.manifests()
		}
	}
	for _, item := range rendered.templates {
		item.NearSecret = bound
	}
	return rendered
}

// goesInto reports whether a value is one of the contents or, unless it may be there by chance, a part of one.
func goesInto(contents []string, path objpath.Path, value string) bool {
	const shortestPart = 8
	return value != "" && !sight.HasPlaceholder(value) && slices.ContainsFunc(contents, func(content string) bool {
		return content == value || strings.Contains(content, value) && (len(value) >= shortestPart || input.SuggestsCredential(path.String()))
	})
}

// writtenBreak matches what ends a run of a template's own words: an action's edge, a quote, a verb of printf, or a line's end.
var writtenBreak = regexp.MustCompile(`\{\{-?|-?\}\}|\\[nt"]|["\n` + "`" + `]|%[-+# 0-9.]*[a-zA-Z]`)

// ownWords keeps of a message only what the templates themselves say. A chart that fails has made no Secret yet,
// so nothing tells which of its values are a Secret's, or what it has turned them into.
func ownWords(message string, templates map[string][]byte) string {
	const shortest = 4
	message = strings.Join(strings.Fields(message), " ")
	isOwn := make([]bool, len(message))
	for _, text := range templates {
		for _, written := range writtenBreak.Split(string(text), -1) {
			written = strings.Join(strings.Fields(written), " ")
			for from := 0; len(written) >= shortest && strings.Contains(message[from:], written); from++ {
				from += strings.Index(message[from:], written)
				if end := from + len(written); !isWithinWord(message, from) && !isWithinWord(message, end) {
					copy(isOwn[from:end], slices.Repeat([]bool{true}, len(written)))
				}
			}
		}
	}
	var kept []string
	for start := 0; start < len(message); {
		end := start
		for end < len(message) && isOwn[end] == isOwn[start] {
			end++
		}
		if part := strings.TrimSpace(message[start:end]); isOwn[start] {
			kept = append(kept, part)
		} else if part != "" {
			kept = append(kept, input.Redacted)
		}
		start = end
	}
	return strings.Join(kept, " ")
}

// isWithinWord reports whether there is a letter or a digit on both sides of an offset.
func isWithinWord(text string, at int) bool {
	inWord := func(c byte) bool { return unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c)) }
	return at > 0 && at < len(text) && inWord(text[at-1]) && inWord(text[at])
}
