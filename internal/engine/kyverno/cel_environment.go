package kyverno

import (
	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/kyverno/kyverno/pkg/cel/compiler"
	"github.com/kyverno/sdk/extensions/cel/libs/globalcontext"
	"github.com/kyverno/sdk/extensions/cel/libs/hash"
	"github.com/kyverno/sdk/extensions/cel/libs/http"
	"github.com/kyverno/sdk/extensions/cel/libs/image"
	"github.com/kyverno/sdk/extensions/cel/libs/json"
	"github.com/kyverno/sdk/extensions/cel/libs/math"
	"github.com/kyverno/sdk/extensions/cel/libs/resource"
	"github.com/kyverno/sdk/extensions/cel/libs/time"
	"github.com/kyverno/sdk/extensions/cel/libs/transform"
	"github.com/kyverno/sdk/extensions/cel/libs/user"
	"github.com/kyverno/sdk/extensions/cel/libs/x509"
	"github.com/kyverno/sdk/extensions/cel/libs/yaml"
	"k8s.io/apimachinery/pkg/util/version"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/common"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/apiserver/pkg/cel/library"
	"k8s.io/apiserver/pkg/cel/mutation"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
)

// dialect says which of Kyverno's CEL environments a policy is compiled in.
type dialect struct {
	mutating bool
	// namespace is that of a namespaced policy, whose `resource` functions take none.
	namespace string
}

var (
	patchObjectType = types.NewObjectType("Object")
	jsonPatchType   = types.NewObjectType("JSONPatch")
)

var environments review.Memo[dialect, *cel.Env]

// environment returns one for a single policy, whose variables are declared to the provider as they are compiled.
func (d dialect) environment() (*cel.Env, *compiler.VariablesProvider) {
	shared := environments.Get(d, dialect.build)
	variables := compiler.NewVariablesProvider(shared.CELTypeProvider())
	return review.Must(shared.Extend(cel.CustomTypeProvider(variables), cel.Variable(compiler.VariablesKey, compiler.VariablesType))), variables
}

// build extends the API server's environment, and so keeps its limit on the cost of an expression.
func (d dialect) build() *cel.Env {
	base := review.Must(environment.MustBaseEnvSet(version.MajorMinor(1, 0)).Env(environment.StoredExpressions))
	declared := review.Must(apiservercel.NewDeclTypeProvider(compiler.NamespaceType, compiler.RequestType).EnvOptions(base.CELTypeProvider()))
	options := append(compiler.DefaultEnvOptionsWithCompat(),
		cel.Variable(compiler.ObjectKey, cel.DynType),
		cel.Variable(compiler.OldObjectKey, cel.DynType),
		cel.Variable(compiler.NamespaceObjectKey, compiler.NamespaceType.CelType()),
		cel.Variable(compiler.RequestKey, compiler.RequestType.CelType()),
		cel.Variable(compiler.ExceptionsKey, cel.MapType(cel.StringType, cel.ListType(cel.StringType))),
	)
	options = append(options, declared...)
	if d.mutating {
		options = append(options, common.ResolverEnvOption(&mutation.DynamicTypeResolver{}), environment.UnversionedLib(library.JSONPatch))
	}
	// Each evaluation binds `resource`, `http` and `globalContext` to its own lookups.
	options = append(options,
		resource.Lib(resource.Context{}, d.namespace, resource.Latest()),
		http.Lib(http.Context{}, http.Latest()),
		globalcontext.Lib(globalcontext.Context{}, globalcontext.Latest()),
		image.Lib(image.Latest()),
		user.Lib(user.Latest()),
		hash.Lib(hash.Latest()),
		math.Lib(math.Latest()),
		json.Lib(&json.JsonImpl{}, json.Latest()),
		yaml.Lib(&yaml.YamlImpl{}, yaml.Latest()),
		x509.Lib(x509.Latest()),
		time.Lib(time.Latest()),
		transform.Lib(transform.Latest()),
	)
	return review.Must(base.Extend(append(options, unavailableFunctions()...)...))
}

// unavailableFunctions declares those of Kyverno's functions that we do not run, so that a policy which has them
// compiles, and is unknown only for the requests on which it calls one.
func unavailableFunctions() []cel.EnvOption {
	declare := func(name, why string, result *cel.Type, signatures ...[]*cel.Type) cel.EnvOption {
		fail := cel.FunctionBinding(func(...ref.Val) ref.Val {
			return types.WrapErr(review.Unavailable("it calls " + name + ", which " + why))
		})
		var overloads []cel.FunctionOpt
		for i, parameters := range signatures {
			overloads = append(overloads, cel.Overload(name+"_"+string(rune('a'+i)), parameters, result, fail))
		}
		return cel.Function(name, overloads...)
	}
	text := []*cel.Type{cel.StringType}
	return []cel.EnvOption{
		declare("image.GetMetadata", "needs a registry", cel.DynType, text),
		declare("image.getMetadata", "needs a registry", cel.DynType, text),
		declare("random", "is random", cel.StringType, nil, text),
		declare("random.random", "is random", cel.StringType, nil, text),
		declare("gzip.compress", "cannot be bounded", cel.BytesType, []*cel.Type{cel.DynType}),
		declare("gzip.decompress", "cannot be bounded", cel.StringType, []*cel.Type{cel.BytesType}),
	}
}
