package audit

import (
	"slices"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubeverdict/kubeverdict/internal/celreads"
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// policy is an admission policy, with what its expressions read.
type policy struct {
	*cluster.Policy
	// resources holds those whose objects it sees; none, if it may see one whose schema we lack.
	resources   []server.Resource
	expressions []expression
}

type expression struct {
	*celreads.Expression
	text string
	path objpath.Path
}

// part is the list that holds the expression, such as validations.
func (e expression) part() string { return e.path[1].Key }

func (e expression) name() string { return e.path[1 : len(e.path)-1].String() }

// decides is false for an expression that only words a message.
func (e expression) decides() bool { return e.path[len(e.path)-1].Key == "expression" }

var policies = rule.Share(readPolicies)

func readPolicies(pass *rule.Pass) (all []*policy) {
	for _, written := range cluster.Admission(pass.Cluster.Server).Policies {
		all = append(all, newPolicy(pass.Cluster.Server, written))
	}
	return all
}

// eachPolicy returns the Run of a rule that looks at one policy at a time.
func eachPolicy(find func(*rule.Pass, *policy)) func(*rule.Pass) {
	return func(pass *rule.Pass) {
		for _, p := range policies.Of(pass) {
			find(pass, p)
		}
	}
}

func newPolicy(stored *server.Server, written *cluster.Policy) *policy {
	p := &policy{Policy: written, resources: resourcesOf(stored, written.Match)}
	var kinds []schema.GroupVersionKind
	for _, resource := range p.resources {
		kinds = append(kinds, resource.Kind)
	}
	p.analyse(celreads.NewScope(schemas(stored, kinds...), schemas(stored, written.ParamKind)))
	return p
}

// schemas returns them all, or none.
func schemas(stored *server.Server, kinds ...schema.GroupVersionKind) []*spec.Schema {
	var schemas []*spec.Schema
	for _, kind := range kinds {
		found, err := stored.ResolveSchema(kind)
		if err != nil {
			return nil
		}
		schemas = append(schemas, found)
	}
	return schemas
}

func (p *policy) analyse(scope *celreads.Scope) {
	add := func(text, variable, part string, index int, keys ...string) {
		if path := append(objpath.Of("spec", part).Index(index), objpath.Of(keys...)...); text != "" {
			analysed := scope.Analyse
			if variable != "" {
				analysed = func(text string) *celreads.Expression { return scope.Define(variable, text) }
			}
			p.expressions = append(p.expressions, expression{analysed(text), text, path})
		}
	}
	for i, variable := range p.Variables {
		add(variable.Expression, variable.Name, "variables", i, "expression")
	}
	for i, condition := range p.Conditions {
		add(condition.Expression, "", "matchConditions", i, "expression")
	}
	for i, validation := range p.Validations {
		add(validation.Expression, "", "validations", i, "expression")
		add(validation.MessageExpression, "", "validations", i, "messageExpression")
	}
	for i, annotation := range p.Annotations {
		add(annotation.ValueExpression, "", "auditAnnotations", i, "valueExpression")
	}
	for i, mutation := range p.Mutations {
		if mutation.JSONPatch != nil {
			add(mutation.JSONPatch.Expression, "", "mutations", i, "jsonPatch", "expression")
		}
		if mutation.ApplyConfiguration != nil {
			add(mutation.ApplyConfiguration.Expression, "", "mutations", i, "applyConfiguration", "expression")
		}
	}
}

// wholeObjectSubresources take an object of their resource's own kind.
var wholeObjectSubresources = []string{"", "status", "finalize", "ephemeralcontainers", "resize", "approval"}

func resourcesOf(stored *server.Server, match *v1.MatchResources) []server.Resource {
	var found []server.Resource
	served := stored.Resources()
	for _, rule := range match.ResourceRules {
		for _, written := range rule.Resources {
			name, subresource, _ := strings.Cut(written, "/")
			if name == "*" || !slices.Contains(wholeObjectSubresources, subresource) || slices.Contains(rule.APIGroups, "*") {
				return nil
			}
			before := len(found)
			for _, resource := range served {
				if resource.Resource == name && slices.Contains(rule.APIGroups, resource.Group) && includes(rule.APIVersions, resource.Version) {
					found = append(found, resource)
				}
			}
			if len(found) == before && !isAbsent(stored, rule.APIGroups, name) {
				return nil
			}
		}
	}
	return found
}

// isAbsent reports whether a resource is surely in none of the groups.
func isAbsent(stored *server.Server, groups []string, name string) bool {
	return !slices.ContainsFunc(groups, func(group string) bool {
		return group == "*" || !stored.AbsenceOf(schema.GroupResource{Group: group, Resource: name}).Certain
	})
}

func includes[T ~string](list []T, value T) bool {
	return slices.Contains(list, "*") || slices.Contains(list, value)
}

// narrows reports whether a selector has any term.
func narrows(selector *metav1.LabelSelector) bool {
	return selector != nil && selector.Size() > 0
}

// denying returns a policy's bindings that have the action Deny.
func denying(stored *server.Server, p *cluster.Policy) []*cluster.Binding {
	return slices.DeleteFunc(slices.Clone(p.Bindings), func(b *cluster.Binding) bool {
		binding, ok := stored.Stored(b.Target).(*v1.ValidatingAdmissionPolicyBinding)
		return !ok || !slices.Contains(binding.Spec.ValidationActions, v1.Deny)
	})
}

// objectReads returns the paths below the object that the policy's decision depends on.
func (p *policy) objectReads() []celreads.Path {
	var deciding []*celreads.Expression
	for _, e := range p.expressions {
		if e.decides() && e.part() != "variables" {
			deciding = append(deciding, e.Expression)
		}
	}
	return celreads.UsesOf(deciding...).Below(celreads.Object)
}
