package gatekeeper

import (
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/types"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
)

const externalData = "external_data"

// unavailableBuiltins says of each of Rego's functions that we do not run why that is.
var unavailableBuiltins = map[string]string{
	externalData:              "asks an external data provider",
	"http.send":               "needs the network",
	"net.lookup_ip_addr":      "needs the network",
	"json.match_schema":       "may fetch a schema",
	"json.verify_schema":      "may fetch a schema",
	"opa.runtime":             "reads Gatekeeper's process",
	"rand.intn":               "is random",
	"uuid.rfc4122":            "is random",
	"strings.render_template": "cannot be bounded",
}

// expandingBuiltins write a value out in one step that cannot be cancelled. A value that holds another
// many times over is small in memory, and may be of any size as text.
var expandingBuiltins = []string{
	"sprintf", "internal.template_string", "json.marshal", "json.marshal_with_options", "yaml.marshal",
	"urlquery.encode_object", "io.jwt.encode_sign", "array.flatten", "json.patch", "json.filter", "json.remove",
	"object.union", "object.union_n",
}

const (
	// maxOperandSize counts a byte of a string as one, and any other value as valueSize.
	maxOperandSize = 32 << 20
	valueSize      = 32
	maxShiftBits   = 1 << 16
)

// capabilities is needed to parse a template. It first replaces functions for the whole process, so that none can reach the code that dials.
var capabilities = sync.OnceValue(func() *ast.Capabilities {
	ast.RegisterBuiltin(&ast.Builtin{Name: externalData, Decl: types.NewFunction(types.Args(types.A), types.A)})
	for name, why := range unavailableBuiltins {
		topdown.RegisterBuiltinFunc(name, func(topdown.BuiltinContext, []*ast.Term, func(*ast.Term) error) error {
			return halt("it calls " + name + ", which " + why)
		})
	}
	for _, name := range expandingBuiltins {
		guard(name, areSmall)
	}
	guard("bits.lsh", func(operands []*ast.Term) bool {
		shift, isNumber := operands[1].Value.(ast.Number)
		return !isNumber || shift.Compare(ast.IntNumberTerm(maxShiftBits).Value) <= 0
	})
	offline := ast.CapabilitiesForThisVersion()
	offline.AllowNet = []string{}
	return offline
})

// guard lets a function run only on the operands that a test accepts.
func guard(name string, accepts func([]*ast.Term) bool) {
	original := topdown.GetBuiltin(name)
	topdown.RegisterBuiltinFunc(name, func(context topdown.BuiltinContext, operands []*ast.Term, yield func(*ast.Term) error) error {
		if !accepts(operands) {
			return halt("it calls " + name + " with a value that is too large")
		}
		return original(context, operands, yield)
	})
}

func areSmall(operands []*ast.Term) bool {
	size := 0
	for _, operand := range operands {
		ast.WalkTerms(operand, func(term *ast.Term) (skipChildren bool) {
			text, _ := term.Value.(ast.String)
			size += valueSize + len(text)
			return size > maxOperandSize
		})
	}
	return size <= maxOperandSize
}

// halt ends an evaluation, where any other error of a function would only leave its result undefined.
func halt(why string) error {
	return topdown.Halt{Err: review.Unavailable(why)}
}
