package flux

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
	"github.com/kubeverdict/kubeverdict/internal/workspace/render"
)

// expansionTask runs the templates of a ResourceSet. It belongs in a child process, because a template may never end.
var expansionTask = render.Task[expansion, []expanded]{Name: "resourceSet", Do: expansion.run}

type expansion struct {
	Inputs    []map[string]any
	Resources []map[string]any
	Template  string
}

// expanded is what one template gave for one set of inputs.
type expanded struct {
	// Resource is an index of Resources, or their number for the Template.
	Resource int
	Text     []byte
	Error    string
}

func (e expansion) run() (results []expanded) {
	var texts []string
	for _, resource := range e.Resources {
		text, _ := yaml.Marshal(resource) // It came from JSON.
		texts = append(texts, string(text))
	}
	if len(e.Inputs) == 0 {
		e.Inputs = []map[string]any{{}}
	}
	var current map[string]any
	functions := templateFunctions()
	functions["inputs"] = func() map[string]any { return current }
	for i, text := range append(texts, e.Template) {
		parsed, err := template.New("").Delims("<<", ">>").Option("missingkey=error").Funcs(functions).Parse(text)
		if err != nil {
			results = append(results, expanded{Resource: i, Error: err.Error()})
			continue
		}
		for _, current = range e.Inputs {
			var out bytes.Buffer
			if err := parsed.Execute(&out, nil); err != nil {
				results = append(results, expanded{Resource: i, Error: err.Error()})
			} else if out.Len() > 0 {
				results = append(results, expanded{Resource: i, Text: out.Bytes()})
			}
		}
	}
	return results
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

func templateFunctions() template.FuncMap {
	functions := sprig.HermeticTxtFuncMap() // These read neither the environment nor the network.
	maps.Copy(functions, helm.RepeatableFuncs())
	functions["bool"] = func(value any) (bool, error) { return strconv.ParseBool(fmt.Sprint(value)) }
	functions["toYaml"] = helm.ToYAML
	functions["slugify"] = func(text string) string {
		const longestLabel = 63
		slug := strings.Trim(notInSlug.ReplaceAllString(strings.ToLower(text), "-"), "-")
		return strings.TrimRight(slug[:min(len(slug), longestLabel)], "-")
	}
	return functions
}
