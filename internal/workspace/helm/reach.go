package helm

import (
	"regexp"
	"slices"
	"sync"
)

// reach tells what a template may run: its own text, and that of the named templates which it calls.
// Templates keep no record of what they read, so it goes by their text.
type reach struct {
	files map[string][]byte
	// defined holds the text of each named template, up to the next definition.
	defined func() map[string][]byte
}

var (
	definition = regexp.MustCompile(`\b(?:define|block)\s+"([^"]+)"`)
	call       = regexp.MustCompile(`\b(?:include|template)\s+"([^"]+)"`)
	lookupCall = regexp.MustCompile(`\blookup\s`)
)

// valuesOf matches the ways to read a subchart's values.
func valuesOf(subchart string) *regexp.Regexp {
	name := regexp.QuoteMeta(subchart)
	return regexp.MustCompile(`(?i:values|Subcharts)(?:\.` + name + `\b|\s+"` + name + `")`)
}

func newReach(files map[string][]byte) *reach {
	return &reach{files: files, defined: sync.OnceValue(func() map[string][]byte {
		defined := map[string][]byte{}
		for _, text := range files {
			end := len(text)
			for _, match := range slices.Backward(definition.FindAllSubmatchIndex(text, -1)) {
				name := string(text[match[2]:match[3]])
				defined[name], end = slices.Concat(defined[name], text[match[0]:end]), match[0]
			}
		}
		return defined
	})}
}

// texts returns all that a file may run, and whether it calls a template that nothing defines.
func (r *reach) texts(file string) (texts [][]byte, undefined bool) {
	texts = [][]byte{r.files[file]}
	seen := map[string]bool{}
	for i := 0; i < len(texts); i++ {
		for _, match := range call.FindAllSubmatch(texts[i], -1) {
			name := string(match[1])
			if seen[name] {
				continue
			}
			seen[name] = true
			text, ok := r.defined()[name]
			texts, undefined = append(texts, text), undefined || !ok
		}
	}
	return texts, undefined
}

func (r *reach) mentions(file string, pattern *regexp.Regexp) bool {
	texts, _ := r.texts(file)
	return slices.ContainsFunc(texts, pattern.Match)
}

func (r *reach) callsUndefined(file string) bool {
	_, undefined := r.texts(file)
	return undefined
}
