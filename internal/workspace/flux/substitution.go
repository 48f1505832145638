package flux

import (
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	fluxkustomize "github.com/fluxcd/pkg/kustomize"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/resource"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/render"
)

// Task runs Flux's substitution. It belongs in a child process, because nested replacements can grow without bound.
var Task = render.Task[substitution, []substituted]{Name: "postBuild", Do: substitution.run, Texts: substitutedTexts}

// substitutedTexts keeps no error, since that may quote any value.
func substitutedTexts(results []substituted) (texts [][]byte, keep bool) {
	for _, result := range results {
		if texts = append(texts, result.JSON); result.Error != "" {
			return nil, false
		}
	}
	return texts, true
}

type substitution struct {
	Objects []json.RawMessage
	Values  map[string]string
	// OthersUnseen is set if a variable that Values lacks may have a value all the same.
	OthersUnseen bool
	Strict       bool
}

type substituted struct {
	JSON []byte
	Uses []use
	// Error is Flux's. At is the text that it is about, if it is about one.
	Error string
	At    objpath.Path
}

// use is one mention of a variable.
type use struct {
	Name string
	Path objpath.Path
}

func (s substitution) run() []substituted {
	results := make([]substituted, len(s.Objects))
	for i, object := range s.Objects {
		results[i] = s.one(object)
	}
	return results
}

func (s substitution) one(object []byte) substituted {
	var result substituted
	var fields any
	_ = json.Unmarshal(object, &fields) // Flux's library reports JSON that does not parse.
	values := maps.Clone(s.Values)
	texts := placeholderTexts(fields)
	for _, t := range texts {
		for _, name := range namesIn(t.text) {
			result.Uses = append(result.Uses, use{name, slices.Clone(t.path)})
			// An unseen variable stays as it is written, unless it has a default to stand in for it.
			if _, found := values[name]; !found && s.OthersUnseen && isRequired(t.text, name) {
				values[name] = sight.Placeholder(name)
			}
		}
	}
	lookup := func(name string) (string, bool) {
		value, found := values[name]
		return value, found || !s.Strict
	}

	var err error
	if result.JSON, err = substituteWith(object, values, s.Strict); err == nil {
		for _, use := range result.Uses {
			for i := range use.Path { // A key may have held a placeholder too.
				use.Path[i].Key, _ = envsubst.Eval(use.Path[i].Key, lookup)
			}
		}
		return result
	}
	result.Error = err.Error()
	for _, t := range texts {
		if _, failure := envsubst.Eval(t.text, lookup); failure != nil && strings.HasSuffix(result.Error, failure.Error()) {
			result.At = t.path
			break
		}
	}
	return result
}

// substituteWith is Flux's own: it writes the object as YAML, replaces text, and parses that again.
func substituteWith(object []byte, values map[string]string, strict bool) ([]byte, error) {
	declared := unstructured.Unstructured{Object: map[string]any{}}
	_ = unstructured.SetNestedStringMap(declared.Object, values, "spec", "postBuild", "substitute") // Nothing is in its way.
	built := &resource.Resource{}
	if err := built.UnmarshalJSON(object); err != nil {
		return nil, err
	}
	const inlineOnly = true
	_, err := fluxkustomize.SubstituteVariables(context.Background(), nil, declared, built,
		fluxkustomize.SubstituteWithDryRun(inlineOnly), fluxkustomize.SubstituteWithStrict(strict), fluxkustomize.SubstituteWithAlways(true))
	if err != nil {
		return nil, err
	}
	return built.MarshalJSON()
}

// checkNames returns Flux's refusal of the first name that is none for a variable.
func checkNames(values map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if validName.MatchString(name) {
			continue
		}
		if _, err := substituteWith([]byte(`{"kind":"Probe"}`), map[string]string{name: ""}, false); err != nil {
			return err
		}
	}
	return nil
}

var validName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// placedText is a key or a string of an object.
type placedText struct {
	text string
	path objpath.Path
}

func placeholderTexts(object any) []placedText {
	var texts []placedText
	objpath.Walk(object, func(path objpath.Path, value any) bool {
		if len(path) > 0 && sight.HasPlaceholder(path[len(path)-1].Key) {
			texts = append(texts, placedText{path[len(path)-1].Key, path})
		}
		if text, isText := value.(string); isText && sight.HasPlaceholder(text) {
			texts = append(texts, placedText{text, path})
		}
		return true
	})
	return texts
}

// namesIn returns the variables of a text, each once. One that does not parse has none.
func namesIn(text string) []string {
	var names []string
	_, _ = envsubst.Eval(text, func(name string) (string, bool) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		return "", true
	})
	return names
}

// isRequired reports whether a text uses a variable somewhere without a default.
func isRequired(text, name string) bool {
	_, err := envsubst.Eval(text, func(asked string) (string, bool) { return "", asked != name })
	return err != nil && validName.MatchString(name)
}
