package grant

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A policy passes a write that a rule selects, or that the user may make without the pair.
//
// Admission is not told who allowed a request, and the authorizer, asked again, says yes because of the pair's own role.
// So that role comes with a marker, and a right without the marker is someone else's. A role or binding that is left over
// from an earlier grant still has its marker, and so gives nothing.
//
// Which binding RBAC names as its reason is a matter of chance, so the policy never goes by that.

// twins holds, for a verb, another that can do all that it does and is the same operation to admission.
var twins = map[string]string{"update": "patch", "patch": "update", "delete": "deletecollection"}

// Operations returns all that the target's policy must see, whichever verbs today's rules have.
func (t Target) Operations() []v1.OperationType {
	if t.connects() {
		return []v1.OperationType{v1.Connect}
	}
	return []v1.OperationType{v1.Create, v1.Update, v1.Delete}
}

// policyWriter collects variables. An expression may ask the authorizer only twice, and a variable is evaluated only when it is needed.
type policyWriter struct {
	Target
	variables []v1.Variable
}

// define returns how other expressions refer to the variable.
func (p *policyWriter) define(name, format string, args ...any) string {
	p.variables = append(p.variables, v1.Variable{Name: name, Expression: fmt.Sprintf(format, args...)})
	return "variables." + name
}

func policyOf(target Target, writes []Write, exemptions []Exemption) []runtime.Object {
	p := &policyWriter{Target: target}
	equivalent := "[variables.verb, variables.twin]"
	if target.connects() {
		equivalent = "[variables.verb]" // to read everything is not to exec everywhere
		p.define("verb", `"create"`)
		p.define("twin", `"get"`)
	} else {
		p.define("verb", `{"CREATE": "create", "UPDATE": "patch", "DELETE": "delete"}[request.operation]`)
		p.define("twin", `{"patch": %q, "delete": %q}[?variables.verb].orValue(variables.verb)`, twins["patch"], twins["delete"])
	}
	var used []string
	for _, w := range writes {
		used = append(used, w.Rule.variables()...)
	}
	for _, name := range distinct(used) {
		p.define(celName(name), "%s", celVariables[name])
	}
	var given, givenEverywhere, selected []string
	for i, w := range writes {
		verbs := p.define(fmt.Sprint("verbsOfRule", i+1), "%s\n? %s : []", celHolds(w.Grant.Spec.Subjects, w.Rule), CELList(w.markedVerbs()))
		if given = append(given, verbs); len(w.Rule.Namespaces) == 0 {
			givenEverywhere = append(givenEverywhere, verbs)
		}
		terms := append([]string{fmt.Sprintf("(variables.verb in %[1]s || variables.twin in %[1]s)", verbs)}, celSelects(target, w.Rule)...)
		selected = append(selected, p.define(fmt.Sprint("selectedByRule", i+1), "%s", strings.Join(terms, " &&\n")))
	}
	// This is authorizer.requestResource, which the server's type checker does not know.
	everywhere := p.define("everywhere", `authorizer.group(%q).resource(%q).subresource(%q).name(request.?name.orValue(""))`, target.Group, target.Resource, target.Subresource)
	here := p.define("here", "%s.namespace(%s)", everywhere, celNamespace)
	passes := slices.Concat(selected, p.otherRights("ByOtherRole", here, given))
	if len(givenEverywhere) < len(given) { // a right in all namespaces does not come from a RoleBinding
		passes = append(passes, p.otherRights("ByClusterBinding", everywhere, givenEverywhere)...)
	}
	passes = append(passes,
		// The Node authorizer is asked before RBAC, and gives no reason.
		p.define("allowedAsNode", "%s &&\n[%s.check(variables.verb)].all(answer, answer.allowed() && answer.reason() == \"\")", celIsNode, here),
		p.define("hasEveryVerb", `%s.check("*").allowed()`, here),
		p.define("unconfined", "%s.exists(verb, %s.subresource(%q).check(verb).allowed())", equivalent, here, target.Marked(Unconfined)))
	for i, e := range exemptions {
		passes = append(passes, p.define(fmt.Sprint("exemption", i+1), "%s", e.cel()))
	}
	objects := p.objects(strings.Join(passes, " ||\n"))
	if len(exemptions) > 0 {
		text, _ := json.Marshal(exemptions) // It holds only strings.
		objects[0].(metav1.Object).SetAnnotations(map[string]string{ExemptionsAnnotation: string(text)})
	}
	return objects
}

// otherRights defines that the user has the verb, or its twin, and not from the pair.
// Today's subjects are known without the marker, which an authorizer ahead of RBAC may hide, as OpenShift's does from a scoped token.
// The right itself is asked for again, so that a request gains nothing if its binding is deleted while it is under way.
func (p *policyWriter) otherRights(name, check string, given []string) (variables []string) {
	for _, verb := range []string{"verb", "twin"} {
		unnamed := ""
		if len(given) > 0 {
			unnamed = fmt.Sprintf("![%s].exists(verbs, variables.%s in verbs) &&\n", strings.Join(given, ", "), verb)
		}
		variables = append(variables, p.define(verb+name,
			"%[1]s!%[2]s.subresource(%[3]q).check(variables.%[4]s).allowed() &&\n%[2]s.check(variables.%[4]s).allowed()", unnamed, check, p.Marked(Confined), verb))
	}
	return variables
}

func (p *policyWriter) objects(passes string) []runtime.Object {
	meta := metav1.ObjectMeta{Name: p.PolicyName(), Labels: map[string]string{HalfLabel: "policy"}}
	return []runtime.Object{
		&v1.ValidatingAdmissionPolicy{TypeMeta: typeOf(v1.SchemeGroupVersion, "ValidatingAdmissionPolicy"), ObjectMeta: meta, Spec: v1.ValidatingAdmissionPolicySpec{
			FailurePolicy: new(v1.Fail),
			MatchConstraints: &v1.MatchResources{MatchPolicy: new(v1.Exact), ResourceRules: []v1.NamedRuleWithOperations{{RuleWithOperations: v1.RuleWithOperations{
				Operations: p.Operations(), Rule: v1.Rule{APIGroups: []string{p.Group}, APIVersions: []string{"*"}, Resources: []string{p.InRules()}},
			}}}},
			// The pair never gives deletecollection, whose deletions have no name.
			MatchConditions: []v1.MatchCondition{{Name: "not-a-collection", Expression: `request.operation != "DELETE" || request.?name.orValue("") != ""`}},
			Variables:       p.variables,
			Validations: []v1.Validation{{
				Expression: passes, Reason: new(metav1.StatusReasonForbidden),
				Message: fmt.Sprintf("no SelectorGrant of this user selects the object, both as it is and as it would be; "+
					"if another role is meant to allow this, run `kubeverdict grants` again with that role, or add %s/%s to its resources", p.InRules(), Unconfined),
			}},
		}},
		&v1.ValidatingAdmissionPolicyBinding{TypeMeta: typeOf(v1.SchemeGroupVersion, "ValidatingAdmissionPolicyBinding"), ObjectMeta: meta, Spec: v1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: meta.Name, ValidationActions: []v1.ValidationAction{v1.Deny},
		}},
	}
}
