package input

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

var (
	placeholder      = regexp.MustCompile(`\$\{[^}]{0,80}\}?`)
	plainPlaceholder = regexp.MustCompile(`\$?\$\{\w+\}`)
)

// maxSubstituted keeps a long text, which is no template for a field, from the substituter's recursion.
const maxSubstituted = 4096

// Substitute fills in ${VAR} and ${VAR:=default} as Flux does after a build.
// What has no value stays as it is written, and becomes a Gap. isQuoted says
// whether a value is written as a string; if not, its new text decides its type.
func (i *Item) Substitute(variables map[string]string, isQuoted func(objpath.Path) bool) {
	if i.Object == nil || !bytes.Contains(i.Document.Text, []byte("${")) {
		return
	}
	const disable = "kustomize.toolkit.fluxcd.io/substitute"
	if i.Object.GetAnnotations()[disable] == "disabled" || i.Object.GetLabels()[disable] == "disabled" {
		return
	}
	s := substitution{item: i, variables: variables, isQuoted: isQuoted}
	s.value(nil, i.Object.Object)
}

type substitution struct {
	item      *Item
	variables map[string]string
	isQuoted  func(objpath.Path) bool
}

func (s substitution) value(path objpath.Path, value any) any {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			child := value[key]
			if name := s.text(path.Key(key), key); name != key {
				delete(value, key)
				key = name
			}
			value[key] = s.value(path.Key(key), child)
		}
	case []any:
		for i := range value {
			value[i] = s.value(path.Index(i), value[i])
		}
	case string:
		text := s.text(path, value)
		if text == value || isScript(path, value) || s.isQuoted(path) {
			return text
		}
		return asYAML(text)
	}
	return value
}

func (s substitution) text(path objpath.Path, text string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	if isScript(path, text) { // a shell reads the rest
		return plainPlaceholder.ReplaceAllStringFunc(text, func(match string) string {
			if value, given := s.variables[strings.TrimSuffix(strings.TrimPrefix(match, "${"), "}")]; given {
				return value
			}
			return match
		})
	}
	result, err := envsubst.Eval(text, func(name string) (string, bool) {
		value, given := s.variables[name]
		return value, given
	})
	if err != nil {
		what := "a placeholder"
		if s.item.Object.GetKind() != "Secret" || path[0].Key == "metadata" && path[min(1, len(path)-1)].Key != "annotations" {
			what = s.firstUnresolved(text)
		}
		s.item.Gaps = append(s.item.Gaps, Gap{Path: path, What: what + ", which has no value (give it with --var)", Doubt: finding.Placeholder})
		return text
	}
	return result
}

func (s substitution) firstUnresolved(text string) string {
	matches := placeholder.FindAllString(text, -1)
	for _, match := range matches {
		if _, given := s.variables[strings.Trim(match, "${}")]; !given && plainPlaceholder.MatchString(match) {
			return match
		}
	}
	return matches[0]
}

func isScript(path objpath.Path, text string) bool {
	return len(text) > maxSubstituted || strings.Contains(strings.TrimSpace(text), "\n") ||
		slices.ContainsFunc(path, func(step objpath.Step) bool { return step.Key == "command" || step.Key == "args" })
}

// asYAML reads text as it would be read had it stood in the file: a number, a boolean, a flow list.
func asYAML(text string) any {
	if strings.ContainsAny(text, "&*#") {
		return text
	}
	var value any
	if data, err := yaml.YAMLToJSON([]byte(text)); err != nil || utiljson.Unmarshal(data, &value) != nil {
		return text
	}
	if _, isMap := value.(map[string]any); isMap && !strings.HasPrefix(text, "{") {
		return text
	}
	return value
}
