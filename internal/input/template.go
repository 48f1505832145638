package input

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
)

// Template leads from a line of rendered text back to the line that made it.
// Templates keep no such record, so it goes by the keys that both have.
type Template struct {
	file   string
	source []string
	// rendered starts at firstLine of the stream that it was read from.
	rendered  []string
	firstLine int
}

// ParseRendered reads the objects that a template rendered to. Their positions are in the template.
// All of the text is meant for the API server, so a document that is no object is a fault.
func ParseRendered(file string, source, rendered []byte) []*Item {
	template := &Template{file: file, source: lines(source), rendered: lines(rendered), firstLine: 1}
	documents := Split(file, rendered)
	for _, document := range documents {
		document.template = template
	}
	items, _ := readItems(documents, true)
	return items
}

var sourceComment = regexp.MustCompile(`\A\s*# Source: (.+?)\r?\n`)

// honourSourceComments places the documents of `helm template` in the templates that it names.
func honourSourceComments(documents []*Document) {
	here := sync.OnceValue(func() *confine.Files { return confine.New(true, ".") })
	for _, document := range documents {
		match := sourceComment.FindSubmatch(document.Text)
		if match == nil {
			continue
		}
		template := &Template{file: string(match[1]), rendered: lines(document.Text), firstLine: document.Line}
		// The name starts with the chart's, which may be a folder here, in charts/, or this one.
		_, within, _ := strings.Cut(template.file, "/")
		for _, candidate := range []string{template.file, "charts/" + template.file, within} {
			if !filepath.IsLocal(candidate) || !strings.Contains(candidate, "templates/") {
				continue
			}
			if source, err := here().ReadFile(filepath.FromSlash(candidate)); err == nil {
				template.file, template.source = candidate, lines(source)
				break
			}
		}
		document.File, document.template = template.file, template
	}
}

func lines(text []byte) []string {
	return strings.Split(strings.ReplaceAll(string(Text(text)), "\r\n", "\n"), "\n")
}

var leadingKey = regexp.MustCompile(`^\s*(?:- +)*[^\s:{]*:?`)

func indentOf(line string) int {
	return len(line) - len(strings.TrimLeft(line, " -"))
}

// locate returns the template's line for a rendered one or, for one that an
// include or a value made, for its nearest parent. The line is 0 if there is none.
func (t *Template) locate(position finding.Place) finding.Place {
	at := position.Line - t.firstLine
	for i, depth := at, -1; i >= 0 && i < len(t.rendered); i-- {
		line := t.rendered[i]
		if strings.TrimSpace(line) == "" || depth >= 0 && indentOf(line) >= depth {
			continue
		}
		depth = indentOf(line)
		if source, ok := t.sourceOf(i); ok {
			if i != at {
				position.Column = depth + 1
			}
			return finding.Place{File: t.file, Line: source + 1, Column: position.Column, Excerpt: t.excerpt(source, line)}
		}
	}
	return finding.Place{File: t.file}
}

// excerpt returns the source of a rendered line. Where the two differ the match is a
// guess, which may have hit a Secret that the same template holds.
func (t *Template) excerpt(source int, rendered string) string {
	line := t.source[source]
	if line == rendered {
		return line
	}
	first, last := source, source
	for first > 0 && !strings.HasPrefix(t.source[first], "---") {
		first--
	}
	for last < len(t.source)-1 && !strings.HasPrefix(t.source[last], "---") {
		last++
	}
	if found := signsOf([]byte(strings.Join(t.source[first:last+1], "\n"))); found.secretParts || found.secretKinds > 0 {
		return frameOnly(line)
	}
	return line
}

func (t *Template) sourceOf(rendered int) (line int, ok bool) {
	text := t.rendered[rendered]
	key := leadingKey.FindString(text)
	for _, alike := range []func(string) bool{
		func(line string) bool { return line == text },
		func(line string) bool { return leadingKey.FindString(line) == key && strings.Contains(line, "{{") },
		func(line string) bool { return leadingKey.FindString(line) == key },
	} {
		sources, outputs := indexes(t.source, alike), indexes(t.rendered, alike)
		switch {
		case len(sources) == 1 && (t.source[sources[0]] == text || strings.Contains(t.source[sources[0]], "{{")):
			return sources[0], true
		case len(sources) > 1 && len(sources) == len(outputs) && alike(text):
			return sources[slices.Index(outputs, rendered)], true
		}
	}
	return 0, false
}

func indexes(lines []string, match func(string) bool) []int {
	var found []int
	for i, line := range lines {
		if match(line) {
			found = append(found, i)
		}
	}
	return found
}
