package forgery

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	psa "k8s.io/pod-security-admission/api"
	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/controller/nodefeatures"
	"github.com/kubeverdict/kubeverdict/internal/grant"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// This file writes the policies of a fix.

const guardPrefix = "kubeverdict-"

// guard returns a policy and its binding. Administrators and the trusted are exempt, and so are the given users.
func (s *Search) guard(name string, exempt []string, spec v1.ValidatingAdmissionPolicySpec) []server.Object {
	spec.MatchConditions = []v1.MatchCondition{{
		Name:       "not-an-administrator",
		Expression: fmt.Sprintf("!request.userInfo.?groups.orValue([]).exists(group,\n  group in %s)", grant.CELList(slices.Concat(administrators, s.owners.trust))),
	}}
	if users := slices.Concat(exempt, s.owners.trust); len(users) > 0 {
		spec.MatchConditions = append(spec.MatchConditions, v1.MatchCondition{Name: "not-trusted", Expression: "!(request.userInfo.username in " + grant.CELList(users) + ")"})
	}
	return bound(name, spec)
}

func bound(name string, spec v1.ValidatingAdmissionPolicySpec) []server.Object {
	metadata := metav1.ObjectMeta{Name: guardPrefix + name}
	for i := range spec.Validations {
		spec.Validations[i].Reason = new(metav1.StatusReasonForbidden)
	}
	spec.FailurePolicy = new(v1.Fail)
	policy := asObject(policyKind, &v1.ValidatingAdmissionPolicy{ObjectMeta: metadata, Spec: spec})
	return []server.Object{policy, asObject(policyBindingKind, &v1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: metadata, Spec: v1.ValidatingAdmissionPolicyBindingSpec{PolicyName: metadata.Name, ValidationActions: []v1.ValidationAction{v1.Deny}},
	})}
}

func writesTo(groups, resources []string, more ...v1.OperationType) *v1.MatchResources {
	return &v1.MatchResources{ResourceRules: []v1.NamedRuleWithOperations{{RuleWithOperations: v1.RuleWithOperations{
		Operations: append([]v1.OperationType{v1.Create, v1.Update}, more...),
		Rule:       v1.Rule{APIGroups: groups, APIVersions: []string{"*"}, Resources: resources},
	}}}}
}

func (s *Search) guardPolicies() []server.Object {
	return slices.Concat(s.labelGuard(controller.NodeKind), s.labelGuard(controller.NamespaceKind), s.nodeFeatureGuards(), s.constraintGuards())
}

func (s *Search) reservedKeys(kind schema.GroupVersionKind) map[string][]string {
	byOwner := map[string][]string{}
	for _, label := range s.reserved {
		if label.Kind == kind {
			byOwner[label.Owner] = append(byOwner[label.Owner], label.Key)
		}
	}
	if len(byOwner[labelsync.Name]) > 0 && len(s.sync.state.Constraints) > 0 {
		byOwner[labelsync.Name] = append(byOwner[labelsync.Name], labelsync.SyncLabel)
	}
	return byOwner
}

func (s *Search) labelGuard(kind schema.GroupVersionKind) []server.Object {
	byOwner := s.reservedKeys(kind)
	if len(byOwner) == 0 {
		return nil
	}
	resource := s.resourceOf(kind)
	resources := []string{resource.Resource}
	for _, subresource := range s.cluster.Subresources(resource) {
		resources = append(resources, resource.Resource+"/"+subresource)
	}
	spec := v1.ValidatingAdmissionPolicySpec{MatchConstraints: writesTo([]string{""}, resources), Variables: []v1.Variable{
		{Name: "before", Expression: "oldObject == null ? {} : oldObject.metadata.?labels.orValue({})"},
		{Name: "after", Expression: "object.metadata.?labels.orValue({})"},
	}}
	for _, owner := range slices.Sorted(maps.Keys(byOwner)) {
		expression := "variables.after[?key] == variables.before[?key]"
		if slices.Contains(byOwner[owner], psa.EnforceLevelLabel) { // anyone may tighten
			expression += fmt.Sprintf(` ||
  key.startsWith(%q) && variables.after[?key].orValue("") in %s`, psa.EnforceLevelLabel, grant.CELList([]string{string(psa.LevelRestricted), psa.VersionLatest}))
		}
		registered := slices.DeleteFunc(s.registeredKeys(), func(key string) bool { return !slices.Contains(byOwner[owner], key) })
		if kind == controller.NodeKind && len(registered) > 0 {
			expression += fmt.Sprintf(` ||
  oldObject == null && %q in request.userInfo.?groups.orValue([]) && key in %s`, user.NodesGroup, grant.CELList(registered))
		}
		expression = fmt.Sprintf("%s.all(key,\n  %s)", grant.CELList(byOwner[owner]), expression)
		if owners := s.centralAccounts(owner); len(owners) > 0 {
			expression = fmt.Sprintf("request.userInfo.username in %s ||\n%s", grant.CELList(owners), expression)
		}
		spec.Validations = append(spec.Validations, v1.Validation{Expression: expression, Message: "these labels are reserved: " + strings.Join(byOwner[owner], ", ")})
	}
	if slices.Contains(byOwner[labelsync.Name], psa.EnforceLevelLabel) && s.newNamespaceIsOpen() {
		spec.Validations = append(spec.Validations, v1.Validation{
			Expression: fmt.Sprintf("oldObject != null || %q in variables.after", psa.EnforceLevelLabel),
			Message:    fmt.Sprintf("a new Namespace needs the label %s: %s", psa.EnforceLevelLabel, psa.LevelRestricted),
		})
	}
	return s.guard(strings.ToLower(kind.Kind)+"-labels", nil, spec)
}

// centralAccounts returns a controller's accounts, less those of which every Node holds a token.
func (s *Search) centralAccounts(controllerName string) []string {
	return slices.DeleteFunc(s.owners.ownersOf(controllerName), func(name string) bool { return slices.Contains(s.nfd.workers(), name) })
}

// collectors delete what has lost its owner or its namespace.
var collectors = []string{server.ControllerIdentity("generic-garbage-collector").Name, server.ControllerIdentity("namespace-controller").Name}

func (s *Search) nodeFeatureGuards() []server.Object {
	keys := slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(s.reservedKeys(controller.NodeKind)))...)))
	_, served := s.cluster.Resolve(controller.RuleKind)
	if !served && len(s.nfd.rules) == 0 && (len(keys) == 0 || s.cluster.HoldsAll(definitionKind.GroupKind())) {
		return nil
	}
	groups := []string{controller.RuleKind.Group, controller.OperatorRuleKind.Group}
	objects := bound("node-feature-predicates", v1.ValidatingAdmissionPolicySpec{
		MatchConstraints: writesTo(groups, []string{"nodefeaturerules"}),
		Validations: []v1.Validation{{
			Expression: `object.?spec.?rules.orValue([]).all(rule,
  rule.?matchFeatures.orValue([]).size() > 0 ||
  rule.?matchAny.orValue([]).size() > 0 && rule.?matchAny.orValue([]).all(term, term.?matchFeatures.orValue([]).size() > 0) ||
  !has(rule.labels) && !has(rule.annotations) && !has(rule.taints) && !has(rule.extendedResources))`,
			Message: "a rule with no predicates would apply to every node; give it matchFeatures",
		}},
	})
	if len(keys) == 0 {
		return objects
	}
	for _, key := range keys {
		if short, ok := strings.CutPrefix(key, nfd.FeatureLabelNs+"/"); ok { // NFD adds the prefix
			keys = append(keys, short)
		}
	}
	variables := []v1.Variable{{Name: "reserved", Expression: grant.CELList(keys)}, {Name: "versions", Expression: "[object, oldObject].filter(version, version != null)"}}
	rules := v1.Validation{
		Expression: `variables.versions.all(version, version.?spec.?rules.orValue([]).all(rule,
  rule.?labelsTemplate.orValue("") == "" && !rule.?labels.orValue({}).exists(key, key in variables.reserved)))`,
		Message: "a rule that names a reserved label, or has a labelsTemplate, is reserved",
	}
	if s.nfd.refersBack() {
		rules = v1.Validation{Expression: "false", Message: "rules are reserved, since some of them go by the output of others"}
	}
	exempt := slices.Concat(s.centralAccounts(nodefeatures.Name), collectors)
	return slices.Concat(objects,
		s.guard("node-feature-rules", exempt, v1.ValidatingAdmissionPolicySpec{
			MatchConstraints: writesTo(groups, []string{"nodefeaturerules"}, v1.Delete), Variables: variables, Validations: []v1.Validation{rules},
		}),
		s.guard("node-features", exempt, v1.ValidatingAdmissionPolicySpec{
			MatchConstraints: writesTo(groups[:1], []string{"nodefeatures"}, v1.Delete), Variables: variables,
			Validations: s.nfd.featureValidations(),
		}))
}

// featureValidations lets a worker write the NodeFeature of the Node in its token, and nobody else one that can give a reserved label.
func (n *nodeFeatures) featureValidations() []v1.Validation {
	harmless := v1.Validation{
		Expression: `variables.versions.all(version,
  version.?spec.?features.orValue({}).size() == 0 && !version.?spec.?labels.orValue({}).exists(key, key in variables.reserved))`,
		Message: "a NodeFeature that has features, or names a reserved label, is reserved",
	}
	if len(n.workers()) == 0 {
		return []v1.Validation{harmless}
	}
	isWorker := "request.userInfo.username in " + grant.CELList(n.workers())
	harmless.Expression = isWorker + " ||\n" + harmless.Expression
	return []v1.Validation{harmless, {
		Expression: fmt.Sprintf(`!(%s) ||
variables.versions.all(version,
  [version.metadata.?labels[?%q].orValue("")] == request.userInfo.?extra[?%q].orValue([]))`, isWorker, nfd.NodeFeatureObjNodeNameLabel, serviceaccount.NodeNameKey),
		Message: "a worker may write only the NodeFeature of the Node that its token names",
	}}
}

// refersBack reports whether any rule goes by what earlier ones set.
func (n *nodeFeatures) refersBack() bool {
	return slices.ContainsFunc(n.rules, func(object *nfd.NodeFeatureRule) bool {
		return strings.Contains(strings.ToLower(string(mustMarshal(object.Spec))), `"`+nfd.RuleBackrefDomain+"."+nfd.RuleBackrefFeature+`"`)
	})
}

func (s *Search) constraintGuards() []server.Object {
	if len(s.sync.state.Constraints) == 0 || len(s.reservedKeys(controller.NamespaceKind)[labelsync.Name]) == 0 {
		return nil
	}
	var roles []string
	for _, role := range s.sync.loose {
		roles = append(roles, role.Namespace+"/"+role.Name)
	}
	const why = " is reserved, since Pod Security levels follow it"
	guard := func(name, group string, resources []string, expression, what string) []server.Object {
		return s.guard(name, []string{server.ControllerIdentity("clusterrole-aggregation-controller").Name}, v1.ValidatingAdmissionPolicySpec{
			MatchConstraints: writesTo([]string{group}, resources), Validations: []v1.Validation{{Expression: expression, Message: what + why}},
		})
	}
	return slices.Concat(
		guard("sccs", securityv1.GroupName, []string{"securitycontextconstraints"}, "false", "an SCC"),
		guard("scc-roles", rbacv1.GroupName, []string{"roles", "clusterroles"}, fmt.Sprintf(`!has(object.rules) || object.rules == null || !object.rules.exists(rule,
  rule.verbs.exists(verb, verb in ["use", "*"]) && rule.?apiGroups.orValue([]).exists(group, group in [%q, "*"]))`, securityv1.GroupName), "a role that gives an SCC"),
		guard("scc-bindings", rbacv1.GroupName, []string{"rolebindings", "clusterrolebindings"}, fmt.Sprintf(`object.?subjects.orValue([]).all(subject, subject.kind == "User") ||
!((object.roleRef.kind == "Role" ? request.namespace : "") + "/" + object.roleRef.name in %s)`, grant.CELList(roles)), "a binding that gives an SCC"),
	)
}
