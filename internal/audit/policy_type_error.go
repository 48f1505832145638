package audit

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

var typeError = &rule.Rule{Run: eachPolicy(findTypeErrors), Rule: &finding.Rule{
	Name:     "policy-type-error",
	Severity: finding.Error,
	Summary:  "An expression does not fit the types of the object.",
	Help: "The API server compiles a policy without the object's schema, and accepts it. The expression then fails, or has a fixed value, on every request. " +
		"This is the server's own type checker. An error counts only if it holds for every kind that the policy matches, and would also be one at run time.",
	Example: `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: never-idle}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]
  validations: [{expression: "object.spec.replicas != '0'"}]
`,
	Remedy: "Compare values of one type, or convert one of them.",
}}

// objectType matches the name that the checker gives to an object's type, which has a number or a dot in it.
const objectType = `[A-Za-z][\w@]*[.\d][\w.@]*`

var (
	checkerError = regexp.MustCompile(`(?m)ERROR: <input>:\d+:\d+: (.*)$`)
	// staticOnly matches what does no harm at run time, when values are plain JSON. An undefined field has a rule of its own.
	staticOnly = regexp.MustCompile(`undefined field|unexpected failed resolution|expected type|'_\?_:_'|\bnull\b|\(list\(.*, list\(|\(map\(.*, map\(|timestamp|duration|bytes|` +
		`\((u?int|double), (u?int|double)\)|!error!|'or(Value)?'|` +
		// An object is a map then, so one can range over it, look into it and count it.
		`type '` + objectType + `' cannot be range|'@in' applied to '\(string, ` + objectType + `\)|'(_\[\??_\]|size)' applied to '\(?` + objectType)
	// The checker numbers its types by the clock.
	typeNumber = regexp.MustCompile(`\b([A-Z][A-Za-z]+)\d{3,}`)
)

func findTypeErrors(pass *rule.Pass, p *policy) {
	checks := make([]func(string) string, len(p.resources))
	for _, e := range p.expressions {
		if e.part() == "mutations" { // the checker lacks their types
			continue
		}
		var fault string
		for i, resource := range p.resources {
			if checks[i] == nil {
				checks[i] = typeCheck(pass.Cluster.Server, p, resource)
			}
			if fault = checks[i](e.text); fault == "" {
				break
			}
		}
		if fault != "" {
			pass.ReportState(p.Target, e.path, fault, fmt.Sprintf("%s of %s has a type error: %s", e.name(), p.Target, fault))
		}
	}
}

// typeCheck returns a function that gives an expression's first error for one resource, or "".
func typeCheck(stored *server.Server, p *policy, resource server.Resource) func(expression string) string {
	rule := v1.NamedRuleWithOperations{}
	rule.Rule = v1.Rule{APIGroups: []string{resource.Group}, APIVersions: []string{resource.Version}, Resources: []string{resource.Resource}}
	narrowed := &v1.ValidatingAdmissionPolicy{}
	narrowed.Spec.MatchConstraints, narrowed.Spec.Variables = &v1.MatchResources{ResourceRules: []v1.NamedRuleWithOperations{rule}}, p.Variables
	if !p.ParamKind.Empty() {
		narrowed.Spec.ParamKind = &v1.ParamKind{APIVersion: p.ParamKind.GroupVersion().String(), Kind: p.ParamKind.Kind}
	}
	checker := &validating.TypeChecker{SchemaResolver: stored, RestMapper: oneKind{kind: resource.Kind}}
	context := checker.CreateContext(narrowed)
	return func(expression string) string {
		errors := checkerError.FindAllStringSubmatch(checker.CheckExpression(context, expression).String(), -1)
		if i := slices.IndexFunc(errors, func(match []string) bool { return !staticOnly.MatchString(match[1]) }); i >= 0 {
			return typeNumber.ReplaceAllString(strings.TrimSpace(errors[i][1]), "$1")
		}
		return ""
	}
}

// oneKind answers the one question that the type checker asks of a mapper.
type oneKind struct {
	meta.RESTMapper
	kind schema.GroupVersionKind
}

func (m oneKind) KindsFor(schema.GroupVersionResource) ([]schema.GroupVersionKind, error) {
	return []schema.GroupVersionKind{m.kind}, nil
}
