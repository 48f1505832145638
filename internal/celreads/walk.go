package celreads

import (
	"maps"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

type walker struct {
	*Expression
	names map[string]value
}

var comprehensions = []string{"all", "exists", "exists_one", "existsOne", "filter", "map", "transformList", "transformMap", "transformMapEntry", "sortBy"}

func (w *walker) walk(e ast.Expr) value {
	switch e.Kind() {
	case ast.IdentKind:
		return w.names[e.AsIdent()]
	case ast.SelectKind:
		operand, name := e.AsSelect().Operand(), e.AsSelect().FieldName()
		if operand.Kind() == ast.IdentKind && operand.AsIdent() == "variables" {
			return w.names["variables."+name]
		}
		return w.choose(w.use(operand), name, false)
	case ast.CallKind:
		return w.call(e.AsCall())
	case ast.ListKind:
		w.walkAll(e.AsList().Elements())
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			w.walkAll([]ast.Expr{entry.AsMapEntry().Key(), entry.AsMapEntry().Value()})
		}
	case ast.StructKind:
		for _, field := range e.AsStruct().Fields() {
			w.walk(field.AsStructField().Value())
		}
	}
	return value{}
}

func (w *walker) walkAll(all []ast.Expr) {
	for _, e := range all {
		w.walk(e)
	}
}

// use is walk for an operand that must not be null.
func (w *walker) use(e ast.Expr) value {
	v := w.walk(e)
	if v.isNullable() && !v.wrapped {
		w.Reads = append(w.Reads, Read{Path: v.path, Nullable: true})
	}
	return v
}

// choose selects a field. If tolerant is set, its absence is no error.
func (w *walker) choose(parent value, name string, tolerant bool) value {
	child, read := parent.field(name)
	if child.path == nil {
		return child
	}
	if tolerant || parent.wrapped {
		read.Optional, w.Present[child.path.String()] = false, true
	}
	w.Reads = append(w.Reads, read)
	return child
}

func literal(e ast.Expr) (text string, ok bool) {
	s, ok := e.AsLiteral().(types.String)
	return string(s), ok
}

func (w *walker) call(call ast.CallExpr) value {
	name, args := call.FunctionName(), call.Args()
	if call.IsMemberFunction() {
		return w.method(call.Target(), name, args)
	}
	switch name {
	case operators.Has:
		if len(args) == 1 && args[0].Kind() == ast.SelectKind {
			w.choose(w.walk(args[0].AsSelect().Operand()), args[0].AsSelect().FieldName(), true)
		}
	case operators.Index, operators.OptIndex, operators.OptSelect:
		return w.index(args[0], args[1], name != operators.Index)
	case operators.In:
		w.walk(args[0])
		collection := w.use(args[1])
		if key, ok := literal(args[0]); ok && collection.isMap() {
			w.choose(collection, key, true)
		}
	case operators.Equals, operators.NotEquals, "type":
		w.compare(name, args)
	case operators.Conditional:
		w.Branches = true
		w.walk(args[0])
		return either(w.walk(args[1]), w.walk(args[2]))
	case operators.Add:
		return either(w.use(args[0]), w.use(args[1]))
	case "dyn":
		w.walkAll(args)
	default:
		w.Branches = w.Branches || name == operators.LogicalOr || name == operators.LogicalNot
		for _, arg := range args {
			w.use(arg)
		}
	}
	return value{}
}

func (w *walker) index(operand, by ast.Expr, tolerant bool) (child value) {
	var parent value
	if tolerant {
		parent = w.walk(operand)
	} else {
		parent = w.use(operand)
	}
	if key, ok := literal(by); ok {
		child = w.choose(parent, key, tolerant)
	} else {
		w.walk(by)
		child = parent.item()
	}
	child.wrapped = child.wrapped || tolerant
	return child
}

func (w *walker) compare(name string, args []ast.Expr) {
	guards := name == "type" || slices.ContainsFunc(args, func(e ast.Expr) bool { return e.AsLiteral() == types.NullValue })
	for _, arg := range args {
		if v := w.walk(arg); guards && v.path != nil {
			w.NotNull[v.path.String()] = true
		}
	}
}

func (w *walker) method(target ast.Expr, name string, args []ast.Expr) value {
	receiver := w.use(target)
	binds := len(args) > 1 && args[0].Kind() == ast.IdentKind
	switch {
	case name == "orValue" || name == "value" || name == "or":
		w.walkAll(args)
		receiver.wrapped = name == "or"
		return receiver
	case binds && name == "bind": // cel.bind(name, value, body)
		return w.within(map[string]value{args[0].AsIdent(): w.walk(args[1])}, args[2:])
	case binds && (name == "optMap" || name == "optFlatMap"):
		receiver.wrapped = false
		w.within(map[string]value{args[0].AsIdent(): receiver}, args[1:])
	case binds && slices.Contains(comprehensions, name):
		bound, body := map[string]value{args[0].AsIdent(): {}}, args[1:]
		if name != "map" && len(args) > 2 && args[1].Kind() == ast.IdentKind { // an index or a key, and then the value
			bound[args[1].AsIdent()], body = receiver.item(), args[2:]
		} else if !receiver.isMap() {
			bound[args[0].AsIdent()] = receiver.item()
		}
		if w.within(bound, body); (name == "filter" || name == "sortBy") && !receiver.isMap() {
			return receiver
		}
	default:
		w.walkAll(args)
	}
	return value{}
}

// within walks expressions with more names, and returns the value of the last.
func (w *walker) within(bound map[string]value, body []ast.Expr) (last value) {
	inner := &walker{w.Expression, maps.Clone(w.names)}
	maps.Copy(inner.names, bound)
	for _, e := range body {
		last = inner.walk(e)
	}
	return last
}
