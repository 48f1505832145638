package flux

import (
	"sync"

	fluxapi "github.com/fluxcd/pkg/apis/kustomize"
	"github.com/fluxcd/pkg/apis/meta"
	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
)

var expressionEnvironment = sync.OnceValue(func() *cel.Env {
	object := cel.ObjectType("google.protobuf.Struct")
	environment, _ := cel.NewEnv( // The options are fixed.
		cel.HomogeneousAggregateLiterals(), cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(), ext.Strings(), ext.Sets(), ext.Encoders(),
		cel.Variable("self", object), cel.Variable("dep", object))
	return environment
})

// checkExpressions refuses the CEL that a controller cannot read. It then applies nothing.
func (f followed) checkExpressions(target *deployer.Target, checks []fluxapi.CustomHealthCheck, dependencies []meta.DependencyReference) {
	refuse := func(at objpath.Path, why string) { target.Fail(f.site.Refuse(at, at.String()+": "+why)) }
	const unparsed = "failed to parse the CEL expression: "
	for i, check := range checks {
		for _, field := range [][2]string{{"current", check.Current}, {"failed", check.Failed}, {"inProgress", check.InProgress}} {
			if field[1] == "" {
				continue
			}
			if _, issues := expressionEnvironment().Parse(field[1]); issues.Err() != nil {
				refuse(objpath.Of("spec", "healthCheckExprs").Index(i).Key(field[0]), unparsed+issues.Errors()[0].Message)
			}
		}
	}
	for i, dependency := range dependencies {
		if dependency.ReadyExpr == "" {
			continue
		}
		at := objpath.Of("spec", "dependsOn").Index(i).Key("readyExpr")
		if compiled, issues := expressionEnvironment().Compile(dependency.ReadyExpr); issues.Err() != nil {
			refuse(at, unparsed+issues.Errors()[0].Message)
		} else if !compiled.OutputType().IsExactType(cel.BoolType) {
			refuse(at, "CEL expression output type mismatch: expected bool, got "+compiled.OutputType().String())
		}
	}
}
