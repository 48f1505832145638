// Package expr is the language of ClusterPolicy: JMESPath queries, the variables that they read, their substitution
// in documents, and conditions. The functions are Kyverno's own. The rest is restated, since it cannot be linked.
//
// An error that is or wraps a review.Unavailable says that we cannot tell. Any other is one that Kyverno has too.
package expr

import (
	"fmt"
	"net"
	"net/url"
	"slices"

	jmespath "github.com/kyverno/go-jmespath"
	"github.com/kyverno/kyverno/pkg/config"
	functions "github.com/kyverno/kyverno/pkg/engine/jmespath"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
)

// Interpreter runs JMESPath with Kyverno's functions, less those that need the network or chance.
type Interpreter struct {
	functions *jmespath.FunctionCaller
	parsed    review.Memo[string, query]
}

type query struct {
	tree jmespath.ASTNode
	err  error
}

// cloneFunction has a name that no query can write.
const cloneFunction = "clone of"

// NewInterpreter takes the configuration from which image_normalize has its default registry.
func NewInterpreter(configuration config.Configuration) *Interpreter {
	caller := jmespath.NewFunctionCaller()
	for _, function := range functions.GetFunctions(configuration) {
		switch entry := &function.FunctionEntry; entry.Name {
		case "random":
			entry.Handler = func([]any) (any, error) { return nil, review.Unavailable("it calls random") }
		case "is_external_url":
			entry.Handler = withoutResolver(entry.Handler)
		}
		caller.Register(function.FunctionEntry)
	}
	caller.Register(jmespath.FunctionEntry{Name: cloneFunction, Handler: func(arguments []any) (any, error) {
		if list, isList := arguments[0].([]any); isList {
			return slices.Clone(list), nil
		}
		return arguments[0], nil
	}})
	return &Interpreter{functions: caller}
}

// withoutResolver keeps from is_external_url the hosts that it would look up in DNS.
func withoutResolver(isExternal jmespath.JpFunction) jmespath.JpFunction {
	return func(arguments []any) (any, error) {
		text, _ := arguments[0].(string)
		if address, err := url.Parse(text); err == nil && net.ParseIP(address.Hostname()) == nil {
			return nil, review.Unavailable("it calls is_external_url, which needs DNS")
		}
		return isExternal(arguments)
	}
}

// Parse returns the error of a query that is not JMESPath.
func Parse(text string) error {
	return parseQuery(text).err
}

func parseQuery(text string) query {
	tree, err := jmespath.NewParser().Parse(text)
	sortCopies(&tree)
	return query{tree, err}
}

// sortCopies gives each sort_by a list of its own. It sorts in place, and all policies share the request.
func sortCopies(node *jmespath.ASTNode) {
	for i := range node.Children {
		sortCopies(&node.Children[i])
	}
	if node.NodeType == jmespath.ASTFunctionExpression && node.Value == "sort_by" && len(node.Children) > 0 {
		node.Children[0] = jmespath.ASTNode{NodeType: jmespath.ASTFunctionExpression, Value: cloneFunction, Children: []jmespath.ASTNode{node.Children[0]}}
	}
}

// search adds the query's names and strings to a vocabulary.
func (in *Interpreter) search(text string, data any, words review.Vocabulary) (any, error) {
	parsed := in.parsed.Get(text, parseQuery)
	if parsed.err != nil {
		return nil, fmt.Errorf("incorrect query %s: %w", text, parsed.err)
	}
	addWords(words, parsed.tree)
	result, err := jmespath.NewInterpreter().Execute(parsed.tree, data, jmespath.WithFunctionCaller(in.functions))
	if err != nil {
		return nil, fmt.Errorf("JMESPath query failed: %w", err)
	}
	return result, nil
}

func addWords(words review.Vocabulary, node jmespath.ASTNode) {
	if node.NodeType == jmespath.ASTField || node.NodeType == jmespath.ASTLiteral {
		words.AddJSON(node.Value)
	}
	for _, child := range node.Children {
		addWords(words, child)
	}
}

// Value returns a copy of a JSON value as queries need it, in which every number is a float64.
func Value(value any) any {
	switch value := value.(type) {
	case int64:
		return float64(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = Value(item)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			fields[key] = Value(field)
		}
		return fields
	}
	return value
}
