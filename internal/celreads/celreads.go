// Package celreads finds which fields a policy's CEL reads, and what their schemas say of them.
package celreads

import (
	"strings"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/parser"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// Item stands in a Path for any item of a list, or any value of a map.
const Item = "[]"

// Path leads from a variable, such as object, to a field.
type Path []string

func (p Path) String() string {
	var text strings.Builder
	for i, step := range p {
		switch {
		case i == 0 || step == Item:
			text.WriteString(step)
		case strings.ContainsAny(step, "./-"):
			text.WriteString("['" + step + "']")
		default:
			text.WriteString("." + step)
		}
	}
	return text.String()
}

// Read is one use of a field. What it says holds for every kind that has the field's parent.
type Read struct {
	Path Path
	// Undefined is set if no schema has the field; Siblings then holds those that its parent has.
	Undefined bool
	Siblings  []string
	// Optional is set if the field may be absent, and the read then fails. Nullable is the same for null.
	Optional, Nullable bool
}

// Expression is what one expression does.
type Expression struct {
	Reads []Read
	// Present holds the paths whose presence it tests, and NotNull those that it compares with null.
	Present, NotNull map[string]bool
	// Branches is set if it can be true in more than one way.
	Branches bool
}

// Scope holds the variables of one policy.
type Scope struct {
	names map[string]value
}

// NewScope takes the schemas that the object and the parameters may have; none, if they are not known.
func NewScope(objects, params []*spec.Schema) *Scope {
	root := func(name string, schemas []*spec.Schema) value { return value{path: Path{name}, schemas: schemas} }
	return &Scope{map[string]value{"object": root("object", objects), "oldObject": root("oldObject", objects), "params": root("params", params)}}
}

// Analyse walks an expression. If variable is not empty, later ones know its value by that name.
// One that does not parse reads nothing.
func (s *Scope) Analyse(expression, variable string) *Expression {
	w := &walker{Expression: &Expression{Present: map[string]bool{}, NotNull: map[string]bool{}}, names: s.names}
	// With no macros, `has` and `all` stay calls.
	reader, err := parser.NewParser(parser.EnableOptionalSyntax(true), parser.EnableIdentEscapeSyntax(true))
	if err != nil {
		panic(err) // the options are constants
	}
	if parsed, errs := reader.Parse(common.NewTextSource(expression)); len(errs.GetErrors()) == 0 {
		if result := w.walk(parsed.Expr()); variable != "" {
			s.names["variables."+variable] = result
		}
	}
	return w.Expression
}
