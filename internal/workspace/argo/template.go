package argo

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
	"github.com/kubeverdict/kubeverdict/internal/workspace/render"
)

// Task fills in Go templates, which can loop for ever. The program must pass it to render.Serve.
var Task = render.Task[filling, filled]{Name: "applicationset", Do: filling.run}

// params is one set of a generator's parameters. Without goTemplate it is flat, and holds only strings.
type params = map[string]any

// filling asks for one copy of a value for each set of parameters, with every string in it filled in, keys too.
type filling struct {
	Value      any
	Params     []params
	GoTemplate bool
	Options    []string
}

// filled holds the copies, or else why there are none.
type filled struct {
	Values []any
	Error  string
}

func (f filling) run() filled {
	fill := fillPlaceholders
	if f.GoTemplate {
		fill = goTemplates(f.Options)
	}
	var result filled
	for _, p := range f.Params {
		value, err := mapStrings(f.Value, func(text string) (string, error) {
			if !strings.Contains(text, "{{") {
				return text, nil
			}
			return fill(text, p)
		})
		if err != nil {
			return filled{Error: err.Error()}
		}
		result.Values = append(result.Values, value)
	}
	return result
}

// mapStrings returns a copy of a value. Of several errors it returns that of the first key.
func mapStrings(value any, change func(string) (string, error)) (any, error) {
	switch value := value.(type) {
	case string:
		return change(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			var err error
			if items[i], err = mapStrings(item, change); err != nil {
				return nil, err
			}
		}
		return items, nil
	case map[string]any:
		entries := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			name, err := change(key)
			if err != nil {
				return nil, err
			}
			if entries[name], err = mapStrings(value[key], change); err != nil {
				return nil, err
			}
		}
		return entries, nil
	}
	return value, nil
}

var placeholder = regexp.MustCompile(`(?s)\{\{(.*?)\}\}`)

// fillPlaceholders is the older syntax. A name that is no parameter stays as it is written.
func fillPlaceholders(text string, p params) (string, error) {
	return placeholder.ReplaceAllStringFunc(text, func(match string) string {
		if value, ok := p[strings.TrimSpace(match[2:len(match)-2])].(string); ok {
			return value
		}
		return match
	}), nil
}

func goTemplates(options []string) func(string, params) (string, error) {
	base := template.New("").Funcs(templateFuncs())
	return func(text string, p params) (string, error) {
		t, _ := base.Clone() // it fails only for html/template
		for _, option := range options {
			if !isTemplateOption(option) {
				return "", fmt.Errorf("unrecognized option in goTemplateOptions: %s", option)
			}
			t.Option(option)
		}
		if _, err := t.Parse(text); err != nil {
			return "", fmt.Errorf("failed to parse template: %s", afterPlace.ReplaceAllString(err.Error(), ""))
		}
		var result strings.Builder
		if err := t.Execute(&result, withStringMaps(p)); err != nil {
			return "", fmt.Errorf("failed to execute go template: %s", afterPlace.ReplaceAllString(err.Error(), ""))
		}
		return result.String(), nil
	}
}

var (
	isTemplateOption = regexp.MustCompile(`^missingkey=(?:invalid|default|zero|error)$`).MatchString
	// afterPlace matches the place in Go's errors, which counts from the start of one string and so would mislead.
	afterPlace = regexp.MustCompile(`^template: :\d+(?::\d+)?: (?:executing "" )?`)
)

// withStringMaps gives a cluster's labels and annotations their type in Argo CD, where `index` yields "" for a missing key.
func withStringMaps(p params) params {
	metadata, _ := p["metadata"].(map[string]any)
	for _, field := range []string{"labels", "annotations"} {
		entries, ok := metadata[field].(map[string]any)
		if !ok || p["nameNormalized"] == nil {
			continue
		}
		texts := map[string]string{}
		for key, value := range entries {
			texts[key] = fmt.Sprint(value)
		}
		metadata[field] = texts
	}
	return p
}

func templateFuncs() template.FuncMap {
	functions := sprig.TxtFuncMap()
	maps.Copy(functions, helm.RepeatableFuncs())
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(functions, name)
	}
	functions["normalize"] = normalize
	functions["slugify"] = slugify
	functions["toYaml"] = helm.ToYAML
	functions["fromYaml"] = fromYAML[map[string]any]
	functions["fromYamlArray"] = fromYAML[[]any]
	return functions
}

func fromYAML[Value any](text string) (Value, error) {
	var value Value
	err := yaml.Unmarshal([]byte(text), &value)
	return value, err
}

var (
	notInName  = regexp.MustCompile(`[^-a-z0-9.]`)
	separators = regexp.MustCompile(`[-.]+`)
)

// normalize makes text fit to be an object's name.
func normalize(text string) string {
	const maxLength = 253
	text = notInName.ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(text[:min(len(text), maxLength)], "-.")
}

// slugify takes the text last, after an optional length and whether to cut only between words.
func slugify(arguments ...any) string {
	length, betweenWords := 50, true
	var text string
	for _, argument := range arguments {
		switch argument := argument.(type) {
		case int:
			length = argument
		case bool:
			betweenWords = argument
		case string:
			text = argument
		}
	}
	slug := separators.ReplaceAllString(normalize(text), "-")
	if length <= 0 || len(slug) <= length {
		return slug
	}
	if cut := strings.LastIndexByte(slug[:length+1], '-'); betweenWords && cut > 0 {
		return slug[:cut]
	}
	return slug[:length]
}
