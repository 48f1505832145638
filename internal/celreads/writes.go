package celreads

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// construct handles what a mutation builds: Object.spec{...} and JSONPatch{...}.
func (w *walker) construct(built ast.StructExpr) {
	typePath := strings.Split(built.TypeName(), ".")
	onlyTests := slices.ContainsFunc(built.Fields(), func(entry ast.EntryExpr) bool {
		op, _ := literal(entry.AsStructField().Value())
		return entry.AsStructField().Name() == "op" && op == "test"
	})
	for _, entry := range built.Fields() {
		field := entry.AsStructField()
		w.consumeAll(field.Value())
		pointer, isLiteral := literal(field.Value())
		switch {
		case typePath[0] == "Object":
			w.write(append(typePath[1:], field.Name()), false)
		case typePath[0] == "JSONPatch" && field.Name() == "path" && isLiteral && !onlyTests:
			w.write(objpath.Tokens(pointer), true)
		}
	}
}

// write follows a path into the object, as far as its schemas have it. A JSON pointer has a step for a list's index; a type's name has none.
func (w *walker) write(steps []string, indexed bool) {
	at := w.scope.roots[Object].sources[0]
	var read Read
	for _, step := range steps {
		if at.isList() {
			at = at.item()
			if indexed {
				continue
			}
		}
		at, read = at.field(step)
		if read.Undefined {
			break
		}
	}
	w.Writes = append(w.Writes, Read{Path: at.path, Undefined: read.Undefined, Siblings: read.Siblings})
}
