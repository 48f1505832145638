package helm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

const (
	schemaFile = "values.schema.json"
	schemaURL  = "file:///" + schemaFile
)

// validate checks the values with the library that Helm uses. Helm's own call would follow any `$ref`, to a file or a host.
func (r *rendering) validate() []failure {
	if r.SkipSchema {
		return nil
	}
	failures := r.validateChart(r.chart, r.values(), nil)
	slices.SortStableFunc(failures, func(a, b failure) int { return cmp.Compare(a.Message, b.Message) })
	return failures
}

func (r *rendering) validateChart(chart *helmchart.Chart, values map[string]any, at objpath.Path) []failure {
	var failures []failure
	if chart.Schema != nil {
		failures = r.validateSchema(chart, values, at)
	}
	for _, subchart := range chart.Dependencies() {
		if own, ok := values[subchart.Name()].(map[string]any); ok {
			failures = append(failures, r.validateChart(subchart, own, at.Key(subchart.Name()))...)
		}
	}
	return failures
}

func (r *rendering) validateSchema(chart *helmchart.Chart, values map[string]any, at objpath.Path) []failure {
	schema, err := compileSchema(chart.Schema)
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		r.Unvalidated = withoutCredentials(outside.URL)
		return nil
	} else if err != nil {
		from := r.originOf(chart.ChartFullPath()+"/"+schemaFile, chart.Schema)
		return []failure{{origin: from, Message: "the schema is not valid: " + strings.Join(strings.Fields(err.Error()), " ")}}
	}

	invalid, ok := errors.AsType[*jsonschema.ValidationError](schema.Validate(values))
	if !ok {
		return nil
	}
	var failures []failure
	for _, fault := range separateFaults(invalid) {
		within, value := objpath.Follow(values, fault.InstanceLocation)
		failed := failure{Value: slices.Concat(at, within), Cause: causeValues}
		if extra, ok := fault.ErrorKind.(*kind.AdditionalProperties); ok {
			failed.Value = failed.Value.Key(slices.Min(extra.Properties))
		} else if wantsValue(fault, values) || isEmpty(value) {
			failed.Cause = causeUnset
		}
		pointer := strings.Join(slices.Concat(keysOf(at), fault.InstanceLocation), "/")
		failed.Message = fmt.Sprintf("values don't meet the schema of chart %s: at '/%s': %s", chart.Name(), pointer, r.describe(fault))
		failures = append(failures, failed)
	}
	return failures
}

func compileSchema(text []byte) (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{"urn": anyValue{}})
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	return compiler.Compile(schemaURL)
}

// anyValue loads the schema that allows everything, which is what Helm takes for a URN.
type anyValue struct{}

func (anyValue) Load(string) (any, error) {
	return true, nil
}

func withoutCredentials(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return input.Redacted
	}
	parsed.User, parsed.RawQuery = nil, ""
	return parsed.String()
}

// separateFaults returns the faults that each need mending. The branches of an anyOf or a oneOf are one fault.
func separateFaults(fault *jsonschema.ValidationError) []*jsonschema.ValidationError {
	switch fault.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		var faults []*jsonschema.ValidationError
		for _, inner := range fault.Causes {
			faults = append(faults, separateFaults(inner)...)
		}
		return faults
	}
	return []*jsonschema.ValidationError{fault}
}

// wantsValue reports whether giving a value that is absent or empty could mend a fault.
func wantsValue(fault *jsonschema.ValidationError, values map[string]any) bool {
	switch fault.ErrorKind.(type) {
	case *kind.Required, *kind.Dependency, *kind.DependentRequired:
		return true
	}
	return slices.ContainsFunc(fault.Causes, func(branch *jsonschema.ValidationError) bool {
		_, value := objpath.Follow(values, branch.InstanceLocation)
		return isEmpty(value) || wantsValue(branch, values)
	})
}

func isEmpty(value any) bool {
	switch value.(type) {
	case string, []any, map[string]any:
		return reflect.ValueOf(value).Len() == 0
	}
	return value == nil
}

// describe words a fault as the library does, but for a value that may be a Secret's.
func (r *rendering) describe(fault *jsonschema.ValidationError) string {
	text := fault.ErrorKind.LocalizedString(message.NewPrinter(language.English))
	switch k := fault.ErrorKind.(type) {
	case *kind.AdditionalProperties:
		slices.Sort(k.Properties) // they come out of a map
		text = k.LocalizedString(message.NewPrinter(language.English))
	case *kind.Pattern:
		if r.MakesSecret {
			text = fmt.Sprintf("%s does not match pattern '%s'", input.Redacted, k.Want)
		}
	case *kind.Format:
		if r.MakesSecret {
			text = fmt.Sprintf("%s is not valid %s", input.Redacted, k.Want)
		}
	case *kind.Minimum, *kind.Maximum, *kind.ExclusiveMinimum, *kind.ExclusiveMaximum, *kind.MultipleOf:
		if _, want, ok := strings.Cut(text, ", want "); ok && r.MakesSecret {
			text = k.KeywordPath()[0] + ": want " + want
		}
	}
	var branches []string
	for _, branch := range fault.Causes {
		for _, inner := range separateFaults(branch) {
			branches = append(branches, r.describe(inner))
		}
	}
	if len(branches) > 0 {
		slices.Sort(branches)
		text += " (" + strings.Join(slices.Compact(branches), "; ") + ")"
	}
	return text
}

func keysOf(at objpath.Path) []string {
	var keys []string
	for _, step := range at {
		if !step.IsIndex {
			keys = append(keys, step.Key)
		}
	}
	return keys
}
