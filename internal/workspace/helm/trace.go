package helm

import (
	"bytes"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// This file leads from a rendered field back to the value that filled it. Templates keep no
// such record, so it looks for an equal value that the template's line or the field's name bears out.
// It reads nothing until there is a fault to place.

// layer is Values, decoded.
type layer struct {
	Values
	decoded map[string]any
}

// decodeLayers gives the highest precedence first, and ends with the chart's defaults.
func (r *run) decodeLayers() (layers []layer) {
	for _, values := range slices.Backward(r.release.Values) {
		layers = append(layers, decode(values))
	}
	return append(layers, r.defaults("")...)
}

// mergedValues returns a copy of the values that the user has, merged.
func (r *run) mergedValues() map[string]any {
	merged := map[string]any{}
	for _, l := range slices.Backward(r.layers()) {
		merged = loader.MergeMaps(merged, decode(l.Values).decoded)
	}
	return merged
}

func decode(values Values) layer {
	decoded, _ := values.mergeInto(map[string]any{}) // one that cannot be read holds nothing
	return layer{Values: values, decoded: decoded}
}

// defaults returns the values.yaml of the chart whose files start with the prefix, if the user has it.
func (r *run) defaults(prefix string) []layer {
	name := prefix + "values.yaml"
	if onDisk, ok := r.output.Paths[name]; ok && r.isUsers() {
		return []layer{decode(ValuesFile(onDisk, r.text(name)))}
	}
	return nil
}

// plainLine matches a line that holds one key and at most one scalar, and so nothing but the value in question.
var plainLine = regexp.MustCompile(`^[\s-]*[^\s{\[#]+:?(?:\s+[^{\[#]*)?$`)

func (l layer) place(at objpath.Path) (finding.Place, bool) {
	if l.Locate == nil {
		return finding.Place{}, false
	}
	place := l.Locate(at)
	if !plainLine.MatchString(place.Excerpt) {
		place.Excerpt = ""
	}
	return place, true
}

// setAt returns where the value at a path is set, or else its nearest parent.
func (r *run) setAt(at objpath.Path) (finding.Place, bool) {
	for ; len(at) > 0; at = at[:len(at)-1] {
		for _, candidate := range r.layers() {
			if at.IsIn(candidate.decoded) {
				return candidate.place(at)
			}
		}
	}
	return finding.Place{}, false
}

// traceOf returns the Trace of an item that a template rendered.
func (r *run) traceOf(item *input.Item, template string, source []byte) func(objpath.Path, bool) (finding.Place, bool) {
	return func(at objpath.Path, inKey bool) (finding.Place, bool) {
		value, ok := at.Get(item.Object.Object)
		keys := keysOf(at)
		if !ok || len(keys) == 0 {
			return finding.Place{}, false
		}
		f := field{keys: keys, text: textOf(value), inKey: inKey, template: source, line: templateLine(item, at, source)}
		f.keyInTemplate = strings.HasPrefix(strings.TrimLeft(f.line, ` -"`), keys[len(keys)-1]) && !at[len(at)-1].IsIndex
		if f.keyInTemplate && (inKey || !strings.Contains(f.line, "{{") && isScalar(value)) {
			return finding.Place{}, false
		}
		layers := r.layers()
		if subchart, _, ok := strings.Cut(template, "/templates/"); ok && strings.HasPrefix(template, "charts/") {
			layers = slices.Concat(layers, r.defaults(path.Clean(subchart)+"/"))
		}
		return f.findIn(layers)
	}
}

// templateLine returns the line that wrote a field, or its nearest parent.
func templateLine(item *input.Item, at objpath.Path, source []byte) string {
	place, _ := item.Document.Locate(slices.Concat(item.Root, at))
	return string(lineOf(source, place.Line))
}

// field is a rendered value whose origin is sought.
type field struct {
	keys  []string
	text  string
	inKey bool
	// template is the whole source, and line the part of it that wrote the field or its parent.
	template      []byte
	line          string
	keyInTemplate bool
}

// findIn returns the place of the one likeliest value. If two are as likely, it names neither.
func (f field) findIn(layers []layer) (finding.Place, bool) {
	var best objpath.Path
	bestLayer, bestScore, tied := 0, 0, false
	for i, candidate := range layers {
		objpath.Walk(candidate.decoded, func(at objpath.Path, value any) bool {
			score := f.score(at, value)
			if score == 0 || score < bestScore || isOverridden(at, layers[:i]) {
				return true
			}
			tied = score == bestScore && (tied || bestLayer == i)
			if score > bestScore {
				best, bestLayer, bestScore = slices.Clone(at), i, score
			}
			return true
		})
	}
	if bestScore == 0 || tied {
		return finding.Place{}, false
	}
	return layers[bestLayer].place(best)
}

// minDistinctive is the length from which a value that occurs nowhere else is evidence by itself.
const minDistinctive = 4

// score is 0 for a value that cannot be the field's origin, and is higher the more speaks for it.
func (f field) score(at objpath.Path, value any) int {
	keys := keysOf(at)
	if len(keys) == 0 {
		return 0
	}
	shared := sharedEnding(keys, f.keys)
	if (shared == 0 && (f.inKey || !isScalar(value))) || textOf(value) != f.text {
		return 0
	}
	named := 0
	for named < len(keys) && strings.Contains(f.line, "."+strings.Join(keys[len(keys)-named-1:], ".")) {
		named++
	}
	_, isFlag := value.(bool)
	switch {
	case named > 0:
		return 100 + named
	case shared > 1, shared == 1 && !bytes.Contains(f.template, []byte(keys[len(keys)-1]+": "+f.text)):
		return 1 + shared
	case shared == 0 && !isFlag && len(f.text) >= minDistinctive && !bytes.Contains(f.template, []byte(f.text)):
		return 1
	}
	return 0
}

// isOverridden reports whether a higher layer sets a path. Maps are merged, but a list is replaced whole.
func isOverridden(at objpath.Path, higher []layer) bool {
	if list := slices.IndexFunc(at, func(step objpath.Step) bool { return step.IsIndex }); list >= 0 {
		at = at[:list]
	}
	return slices.ContainsFunc(higher, func(l layer) bool { return at.IsIn(l.decoded) })
}

func sharedEnding(a, b []string) int {
	shared := 0
	for shared < min(len(a), len(b)) && a[len(a)-1-shared] == b[len(b)-1-shared] {
		shared++
	}
	return shared
}

func isScalar(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return false
	}
	return true
}

// textOf makes the number 80 equal to the string "80", since a template turns one into the other.
func textOf(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	text, _ := json.Marshal(value) // it came from JSON
	return string(text)
}
