// Package substitute fills in the ${VAR} placeholders of objects for which nothing says
// how, or whether, that is done. What a Flux Kustomization deploys follows Flux's own rules.
package substitute

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

var (
	placeholder      = regexp.MustCompile(`\$\{[^}]{0,80}\}?`)
	plainPlaceholder = regexp.MustCompile(`\$?\$\{\w+\}`)
)

// maxSubstituted keeps a long text, which is no template for a field, from the substituter's recursion.
const maxSubstituted = 4096

// Quoting reports whether a value is written as a string. If it is not, its new text decides its type.
type Quoting func(*input.Item, objpath.Path) bool

// AsWritten is the Quoting of an item whose document is still the text that it was written in.
func AsWritten(item *input.Item, path objpath.Path) bool {
	return item.Document.IsQuoted(slices.Concat(item.Root, path))
}

// Fill replaces ${VAR} and ${VAR:=default}, as envsubst would in the file's text.
// What has no value stays as it is written, and becomes a hole.
func Fill(item *input.Item, variables map[string]string, isQuoted Quoting) {
	if item.Object == nil || !bytes.Contains(item.Document.Text, []byte("${")) {
		return
	}
	// The item's origin goes by the values as they were built, so those must stay.
	filled := item.Object.DeepCopy()
	s := substitution{item: item, variables: variables, isQuoted: isQuoted}
	s.value(nil, filled.Object)
	item.Object = filled
}

type substitution struct {
	item      *input.Item
	variables map[string]string
	isQuoted  Quoting
}

func (s substitution) value(path objpath.Path, value any) any {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			child := value[key]
			if name, _ := s.text(path.Key(key), key); name != key {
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
		return s.scalar(path, value)
	}
	return value
}

func (s substitution) scalar(path objpath.Path, written string) any {
	text, given := s.text(path, written)
	if text == written || isScript(path, written) {
		return text
	}
	var value any = text
	if !s.isQuoted(s.item, path) {
		value = asYAML(text)
	}
	if _, isText := value.(string); given || isText && text != "" {
		return value
	}
	// Only a default is at work, and perhaps nothing substitutes it. A fault that the written text lacks is not certain.
	hole := s.hole(path, written)
	hole.What = "whether " + s.name(path, written) + " is substituted"
	s.item.Lack(hole)
	if !fits(s.item.Object, path, value) && fits(s.item.Object, path, written) {
		return written
	}
	return value
}

// text returns a string with its placeholders filled in, and whether a given variable went into it.
func (s substitution) text(path objpath.Path, text string) (result string, given bool) {
	if !strings.Contains(text, "${") {
		return text, false
	}
	lookup := func(name string) (string, bool) {
		value, found := s.variables[name]
		given = given || found
		return value, found
	}
	if isScript(path, text) { // A shell reads the rest.
		result = plainPlaceholder.ReplaceAllStringFunc(text, func(match string) string {
			if value, found := lookup(strings.TrimSuffix(strings.TrimPrefix(match, "${"), "}")); found {
				return value
			}
			return match
		})
		return result, given
	}
	result, err := envsubst.Eval(text, lookup)
	if err != nil {
		s.item.Lack(s.hole(path, text))
		return text, false
	}
	return result, given
}

func (s substitution) hole(path objpath.Path, text string) sight.Hole {
	name := s.name(path, text)
	return sight.Hole{Path: path, Variable: strings.Trim(name, "${}"), What: name + ", which has no value (give it with --var)", Doubt: finding.Placeholder}
}

// name returns the first placeholder of a text that has no value, unless the text is a Secret's.
func (s substitution) name(path objpath.Path, text string) string {
	if IsSecretValue(s.item.Object, path) {
		return "a placeholder"
	}
	matches := placeholder.FindAllString(text, -1)
	for _, match := range matches {
		if _, given := s.variables[strings.Trim(match, "${}")]; !given && plainPlaceholder.MatchString(match) {
			return match
		}
	}
	return matches[0]
}

// IsSecretValue reports whether what looks like a placeholder at a path may be part of a password.
func IsSecretValue(object *unstructured.Unstructured, path objpath.Path) bool {
	return object.GetKind() == "Secret" && (!path.HasPrefix(objpath.Of("metadata")) || path.HasPrefix(objpath.Of("metadata", "annotations")))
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

// fits reports whether a built-in kind takes a value's type at a path. Any value fits another kind.
func fits(object *unstructured.Unstructured, path objpath.Path, value any) bool {
	typed, err := scheme.Scheme.New(object.GroupVersionKind())
	if err != nil {
		return true
	}
	for _, step := range slices.Backward(path) {
		if step.IsIndex {
			value = []any{value}
		} else {
			value = map[string]any{step.Key: value}
		}
	}
	fields, _ := value.(map[string]any)
	return runtime.DefaultUnstructuredConverter.FromUnstructured(fields, typed) == nil
}
