// Package boundedtemplate runs Node Feature Discovery's templates within limits on their memory and work.
//
// NFD's own helper has the same functions and no limits, so that one line of a
// pull request could take gigabytes. The limits count bytes and steps rather
// than seconds, so a template passes or fails alike on every machine.
package boundedtemplate

import (
	"errors"
	"fmt"
	"strings"
	"text/template"
	"text/template/parse"
)

const (
	// maxValue bounds the arguments of one call, any one value, and the output, in bytes.
	maxValue = 1 << 20
	// maxWork bounds the bytes that all the calls of one expansion handle.
	maxWork = 64 << 20
	// maxSteps bounds the iterations, branches and template calls of one expansion, and with them its stack.
	maxSteps = 100_000
)

// LimitError says which limit a template exceeds.
type LimitError struct{ Limit string }

func (e *LimitError) Error() string { return "the template exceeds the limit of " + e.Limit }

var (
	errValue = &LimitError{fmt.Sprintf("%d MiB for one value", maxValue>>20)}
	errWork  = &LimitError{fmt.Sprintf("%d MiB of work", maxWork>>20)}
	errSteps = &LimitError{fmt.Sprintf("%d steps", maxSteps)}
)

// The names of the functions that Expand adds to a template once it is parsed.
const (
	stepFunction  = "_step"
	printFunction = "_print"
)

// Expand returns a template's output. The error is a *LimitError, or what NFD would get.
func Expand(text string, data any) (string, error) {
	var spent budget
	parsed, err := template.New("").Funcs(spent.functionsIn(text)).Option("missingkey=error").Parse(text)
	if err != nil {
		return "", err
	}
	parsed.Funcs(template.FuncMap{stepFunction: spent.step, printFunction: spent.printable})
	for _, defined := range parsed.Templates() {
		meter(defined.Root)
	}
	var output limitedText
	err = parsed.Execute(&output, data)
	if limit, ok := errors.AsType[*LimitError](err); ok {
		return "", limit
	}
	return output.String(), err
}

// meter makes a list of nodes count a step when it starts, and measure each value before it prints it.
func meter(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			if len(node.Pipe.Decl) == 0 {
				node.Pipe.Cmds = append(node.Pipe.Cmds, call(printFunction))
			}
		case *parse.IfNode:
			meterBranches(&node.BranchNode)
		case *parse.RangeNode:
			meterBranches(&node.BranchNode)
		case *parse.WithNode:
			meterBranches(&node.BranchNode)
		}
	}
	step := &parse.ActionNode{NodeType: parse.NodeAction, Pipe: &parse.PipeNode{NodeType: parse.NodePipe, Cmds: []*parse.CommandNode{call(stepFunction)}}}
	list.Nodes = append([]parse.Node{step}, list.Nodes...)
}

func meterBranches(branch *parse.BranchNode) {
	meter(branch.List)
	meter(branch.ElseList)
}

func call(function string) *parse.CommandNode {
	return &parse.CommandNode{NodeType: parse.NodeCommand, Args: []parse.Node{parse.NewIdentifier(function)}}
}

type limitedText struct{ strings.Builder }

func (t *limitedText) Write(data []byte) (int, error) {
	if t.Len()+len(data) > maxValue {
		return 0, errValue
	}
	return t.Builder.Write(data)
}
