package catalog

import (
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// A catalogue's schemas are those of CRDs, changed for JSON Schema validators: a map with properties
// gains `additionalProperties: false`, and int-or-string becomes a oneOf. What follows undoes that.
// Whatever a CRD cannot say is left out,
// so the result refuses no more than the schema does, but for an unknown field at the top.

// strictness is how many of a schema's rules are kept.
type strictness int

const (
	// shapeOnly keeps types, fields, and the simple limits on a value.
	shapeOnly strictness = iota
	// noExpressions adds defaults, combinations such as oneOf, and the keys of lists.
	noExpressions
	// allRules adds CEL.
	allRules
)

type node = map[string]any

const (
	preserveUnknown = "x-kubernetes-preserve-unknown-fields"
	intOrString     = "x-kubernetes-int-or-string"
	embedded        = "x-kubernetes-embedded-resource"
)

var (
	limitKeys = []string{
		"enum", "format", "minimum", "maximum", "multipleOf", "minLength", "maxLength",
		"minItems", "maxItems", "minProperties", "maxProperties", "nullable",
	}
	mergeKeys   = []string{"default", "x-kubernetes-list-type", "x-kubernetes-list-map-keys", "x-kubernetes-map-type"}
	combinators = []string{"allOf", "anyOf", "oneOf", "not"}
	typeNames   = []string{"object", "array", "string", "integer", "number", "boolean"}
)

func (s strictness) convertRoot(from node) node {
	from = maps.Clone(from)
	from["type"] = "object"
	properties, _ := from["properties"].(node)
	if _, said := from["additionalProperties"]; !said && len(properties) > 0 {
		// The catalogue leaves the top open, and a CRD does not. An apply would miss every unknown field below an open top.
		from["additionalProperties"] = false
		if properties["apiVersion"] == nil { // it was never a CRD's, and may leave out what it has no rules for
			withUsual := node{"spec": node{}, "status": node{}}
			maps.Copy(withUsual, properties)
			from["properties"] = withUsual
		}
	}
	for _, key := range []string{"default", "nullable", embedded} {
		delete(from, key)
	}
	root := s.convert(from)
	delete(root, "additionalProperties")
	if converted, ok := root["properties"].(node); ok {
		// A CRD may say no more of these than their type, and of the name.
		metadata := node{"type": "object"}
		if declared, ok := converted["metadata"].(node); ok && s > shapeOnly {
			if fields, ok := declared["properties"].(node); ok && fields["name"] != nil {
				metadata["properties"] = node{"name": fields["name"]}
			}
		}
		maps.Copy(converted, node{"apiVersion": node{"type": "string"}, "kind": node{"type": "string"}, "metadata": metadata})
	} else {
		root[preserveUnknown] = true
	}
	return root
}

func (s strictness) convert(from node) node {
	to := node{}
	copyKeys(to, from, limitKeys...)
	if s >= noExpressions {
		copyKeys(to, from, mergeKeys...)
	}
	if s >= allRules {
		copyKeys(to, from, "x-kubernetes-validations")
	}
	if pattern, ok := from["pattern"].(string); ok {
		if _, err := regexp.Compile(pattern); err == nil {
			to["pattern"] = pattern
		}
	}
	for exclusive, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		switch value := from[exclusive].(type) {
		case bool:
			to[exclusive] = value
		case int64, float64: // as later drafts write it
			to[exclusive], to[bound] = true, value
		}
	}
	if constant, ok := from["const"]; ok {
		to["enum"] = []any{constant}
	}
	if isIntOrString(from) {
		to[intOrString] = true
		return to
	}

	name, nullable := typeOf(from)
	if nullable {
		to["nullable"] = true
	}
	switch name {
	case "":
		to[preserveUnknown] = true
		return to
	case "object":
		s.convertObject(to, from)
	case "array":
		items, _ := from["items"].(node)
		to["items"] = s.convert(items)
	}
	to["type"] = name
	for _, key := range combinators {
		if s >= noExpressions && from[key] != nil {
			to[key] = withoutAdditions(from[key])
		}
	}
	return to
}

func (s strictness) convertObject(to, from node) {
	declared, _ := from["properties"].(node)
	properties := node{}
	for name, property := range declared {
		if name != "additionalProperties" || property != false { // added beside a property called "properties"
			schema, _ := property.(node)
			properties[name] = s.convert(schema)
		}
	}
	values, isMap := from["additionalProperties"].(node)
	switch closed := from["additionalProperties"] == false && from["patternProperties"] == nil; {
	case isMap && len(properties) == 0 && from["patternProperties"] == nil:
		to["additionalProperties"] = s.convert(values)
	case !closed || from[preserveUnknown] == true:
		to[preserveUnknown] = true
	}
	if len(properties) > 0 {
		to["properties"] = properties
	}
	if from[embedded] == true && s > shapeOnly {
		to[embedded] = true
	} else if from[embedded] == true {
		to[preserveUnknown] = true
	}
	if required, ok := from["required"].([]any); ok {
		to["required"] = slices.DeleteFunc(slices.Clone(required), func(name any) bool {
			key, _ := name.(string)
			property, _ := declared[key].(node)
			return s == shapeOnly && property["default"] != nil // its default would have supplied it
		})
	}
}

// typeOf returns "" for a value that may have several types.
func typeOf(from node) (name string, nullable bool) {
	names, several := from["type"].([]any)
	if !several {
		names = []any{from["type"]}
	}
	nullable = slices.ContainsFunc(names, func(name any) bool { return name == "null" })
	names = slices.DeleteFunc(slices.Clone(names), func(name any) bool { return name == "null" })
	if len(names) == 1 {
		name, _ = names[0].(string)
	}
	switch {
	case from["type"] == nil && from["properties"] != nil:
		return "object", nullable
	case !slices.Contains(typeNames, name):
		return "", nullable
	}
	return name, nullable
}

func isIntOrString(from node) bool {
	if from[intOrString] == true {
		return true
	}
	choices, _ := from["oneOf"].([]any)
	is := func(name string) bool {
		return slices.ContainsFunc(choices, func(choice any) bool {
			schema, _ := choice.(node)
			return len(schema) == 1 && schema["type"] == name
		})
	}
	return len(choices) == 2 && is("string") && is("integer")
}

// withoutAdditions returns the branches of a combination without what the catalogue has added to them.
func withoutAdditions(branches any) any {
	branches = runtime.DeepCopyJSONValue(branches)
	objpath.Walk(branches, func(path objpath.Path, value any) bool {
		if path[len(path)-1].Key == "additionalProperties" && value == false {
			path.Remove(branches)
		}
		return true
	})
	return branches
}

func copyKeys(to, from node, keys ...string) {
	for _, key := range keys {
		if value, ok := from[key]; ok {
			to[key] = value
		}
	}
}
