package celreads

import (
	"maps"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// walker follows fields through an expression. Each value that walk returns is either passed on or consumed.
type walker struct {
	*Expression
	scope *Scope
	// names holds the roots, and what the enclosing comprehensions bind.
	names map[string]value
}

func (w *walker) walk(e ast.Expr) value {
	switch e.Kind() {
	case ast.IdentKind:
		return w.name(e)
	case ast.SelectKind:
		return w.choose(e.AsSelect().Operand(), e.AsSelect().FieldName(), false)
	case ast.CallKind:
		return w.call(e.AsCall())
	case ast.ListKind:
		var items value
		for _, item := range e.AsList().Elements() {
			items = either(items, w.walk(item).collected())
		}
		return items
	case ast.MapKind:
		values := value{foreign: e.AsMap().Size() > 0}
		for _, entry := range e.AsMap().Entries() {
			w.consumeAll(entry.AsMapEntry().Key())
			values = either(values, w.walk(entry.AsMapEntry().Value()).collected())
		}
		return values
	case ast.StructKind:
		w.construct(e.AsStruct())
	case ast.LiteralKind:
		if text, ok := literal(e); ok {
			w.uses.Strings = append(w.uses.Strings, text)
		}
		return value{foreign: e.AsLiteral() != types.NullValue}
	}
	return computed
}

func literal(e ast.Expr) (text string, ok bool) {
	s, ok := e.AsLiteral().(types.String)
	return string(s), ok
}

// literals returns the strings of a literal, or of a list of them.
func literals(e ast.Expr) (texts []string) {
	for _, each := range append([]ast.Expr{e}, e.AsList().Elements()...) {
		if text, ok := literal(each); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// consume notes that all of a value matters.
func (w *walker) consume(v value, compared ...string) {
	for _, s := range v.sources {
		w.uses.Fields = append(w.uses.Fields, Use{Path: s.path, Whole: true, Compared: compared})
	}
}

func (w *walker) consumeAll(all ...ast.Expr) {
	for _, e := range all {
		w.consume(w.walk(e))
	}
}

// touch notes that a value's presence, size or keys matter.
func (w *walker) touch(v value) {
	for _, s := range v.sources {
		w.uses.Fields = append(w.uses.Fields, Use{Path: s.path})
	}
}

// operand is walk for a value that must not be null.
func (w *walker) operand(e ast.Expr) value {
	v := w.walk(e)
	if v.isNullable() && !v.wrapped {
		w.Reads = append(w.Reads, Read{Path: v.sources[0].path, Nullable: true})
	}
	return v
}

func (w *walker) isVariables(e ast.Expr) bool {
	_, shadowed := w.names["variables"]
	return e.AsIdent() == "variables" && !shadowed
}

func (w *walker) name(e ast.Expr) value {
	if v, known := w.names[e.AsIdent()]; known {
		return v
	}
	all := computed
	if w.isVariables(e) {
		for _, name := range slices.Sorted(maps.Keys(w.scope.variables)) {
			all = either(all, w.variable(name).collected())
		}
	}
	return all
}

func (w *walker) variable(name string) value {
	defined, ok := w.scope.variables[name]
	if !ok {
		return computed
	}
	w.variables = append(w.variables, defined.definition)
	return defined.value
}

// choose selects a field of an operand. If tolerant is set, its absence is no error.
func (w *walker) choose(operand ast.Expr, name string, tolerant bool) value {
	switch {
	case w.isVariables(operand):
		return w.variable(name)
	case tolerant:
		return w.fieldOf(w.walk(operand), name, true)
	}
	return w.fieldOf(w.operand(operand), name, false)
}

func (w *walker) fieldOf(parent value, name string, tolerant bool) value {
	child, read := parent.field(name)
	if tolerant || parent.wrapped {
		read.Optional = false
		for _, s := range child.sources {
			w.Present[s.path.String()] = true
		}
	}
	if read.Path != nil {
		w.Reads = append(w.Reads, read)
	}
	return child
}

func (w *walker) call(call ast.CallExpr) value {
	name, args := call.FunctionName(), call.Args()
	if call.IsMemberFunction() {
		return w.method(call.Target(), name, args)
	}
	switch {
	case name == operators.Has && len(args) == 1 && args[0].Kind() == ast.SelectKind:
		w.touch(w.choose(args[0].AsSelect().Operand(), args[0].AsSelect().FieldName(), true))
	case name == operators.Index || name == operators.OptIndex || name == operators.OptSelect:
		return w.index(args[0], args[1], name != operators.Index)
	case name == operators.In:
		w.contains(args[1], args[0])
	case name == operators.Equals || name == operators.NotEquals:
		w.compare(args[0], args[1])
		w.compare(args[1], args[0])
	case name == operators.Conditional:
		w.Branches = true
		w.consumeAll(args[0])
		return either(w.walk(args[1]), w.walk(args[2]))
	case name == operators.Add:
		return either(w.operand(args[0]), w.operand(args[1]))
	case name == "dyn" && len(args) == 1:
		return w.walk(args[0])
	case name == "size" && len(args) == 1:
		w.touch(w.operand(args[0]))
	case name == "type" && len(args) == 1:
		w.testForNull(w.walk(args[0]))
	default:
		w.Branches = w.Branches || name == operators.LogicalOr || name == operators.LogicalNot
		for _, arg := range args {
			w.consume(w.operand(arg))
		}
	}
	return computed
}

func (w *walker) index(operand, by ast.Expr, tolerant bool) (child value) {
	if key, ok := literal(by); ok {
		w.uses.Strings = append(w.uses.Strings, key)
		child = w.choose(operand, key, tolerant)
	} else {
		walk := w.operand
		if tolerant {
			walk = w.walk
		}
		child = walk(operand).item()
		w.consumeAll(by)
	}
	child.wrapped = child.wrapped || tolerant
	return child
}

// contains handles `member in collection`, which asks about a map's keys or a list's items.
func (w *walker) contains(collection, member ast.Expr) {
	w.consume(w.walk(member), literals(collection)...)
	whole := w.operand(collection)
	key, isLiteral := literal(member)
	if isLiteral && (whole.isMap() || isMetadataMap(whole)) {
		w.touch(w.fieldOf(whole, key, true))
		return
	}
	w.consume(whole, literals(member)...)
}

// isMetadataMap knows the maps that every kind has, with no schema.
func isMetadataMap(v value) bool {
	return len(v.sources) > 0 && !slices.ContainsFunc(v.sources, func(s source) bool {
		end := s.path[max(len(s.path)-2, 0):]
		return s.nesting > 0 || !slices.Equal(end, Path{"metadata", "labels"}) && !slices.Equal(end, Path{"metadata", "annotations"})
	})
}

// compare handles one side of == or !=.
func (w *walker) compare(side, other ast.Expr) {
	if v := w.walk(side); other.AsLiteral() == types.NullValue {
		w.testForNull(v)
	} else {
		w.consume(v, literals(other)...)
	}
}

func (w *walker) testForNull(v value) {
	w.touch(v)
	for _, s := range v.sources {
		w.NotNull[s.path.String()] = true
	}
}

var comprehensions = []string{
	"all", "exists", "exists_one", "existsOne", "filter", "map", "transformList", "transformMap", "transformMapEntry", "sortBy",
}

func (w *walker) method(target ast.Expr, name string, args []ast.Expr) value {
	receiver := w.operand(target)
	binds := len(args) > 1 && args[0].Kind() == ast.IdentKind
	switch {
	case name == "orValue" || name == "value" || name == "or":
		for _, arg := range args {
			receiver = either(receiver, w.walk(arg))
		}
		receiver.wrapped = name == "or"
		return receiver
	case name == "size" || name == "hasValue":
		w.touch(receiver)
	case binds && name == "bind": // cel.bind(name, value, body)
		return w.within(map[string]value{args[0].AsIdent(): w.walk(args[1])}, args[2:])
	case binds && (name == "optMap" || name == "optFlatMap"):
		w.touch(receiver)
		receiver.wrapped = false
		result := w.within(map[string]value{args[0].AsIdent(): receiver}, args[1:])
		result.wrapped = true
		return result
	case binds && slices.Contains(comprehensions, name):
		return w.comprehension(receiver, name, args)
	default:
		var compared []string
		for _, arg := range args {
			compared = append(compared, literals(arg)...)
		}
		w.consume(receiver, compared...)
		w.consumeAll(args...)
	}
	return computed
}

func (w *walker) comprehension(receiver value, name string, args []ast.Expr) value {
	w.touch(receiver)
	// With no schema, a map cannot be told from a list, and its keys count as its values.
	first := receiver.item()
	if receiver.isMap() {
		first = computed
	}
	bound, body := map[string]value{args[0].AsIdent(): first}, args[1:]
	if name != "map" && len(args) > 2 && args[1].Kind() == ast.IdentKind { // an index or a key, and then the value
		bound, body = map[string]value{args[0].AsIdent(): computed, args[1].AsIdent(): receiver.item()}, args[2:]
	}
	last := w.within(bound, body)
	if name == "map" || name == "transformList" {
		return last.collected()
	}
	w.consume(last)
	if (name == "filter" || name == "sortBy") && !receiver.isMap() {
		return receiver
	}
	return computed
}

// within walks expressions with more names. It consumes all but the last, and returns that one's value.
func (w *walker) within(bound map[string]value, body []ast.Expr) (last value) {
	inner := &walker{w.Expression, w.scope, maps.Clone(w.names)}
	maps.Copy(inner.names, bound)
	for _, e := range body {
		w.consume(last)
		last = inner.walk(e)
	}
	return last
}
