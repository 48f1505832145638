package grant

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	apiservercel "k8s.io/apiserver/pkg/cel"

	"github.com/kubeverdict/kubeverdict/selector"
)

// This file writes subjects and selectors in CEL. Users' text enters only through strconv.Quote, whose escapes CEL shares.

const (
	celUser      = "request.userInfo.username"
	celGroups    = "request.userInfo.?groups.orValue([])"
	celNamespace = `request.?namespace.orValue("")`
)

var celIsNode = fmt.Sprintf(`%s.startsWith("system:node:") && %q in %s`, celUser, user.NodesGroup, celGroups)

// celVariables works out what the function variable does.
var celVariables = map[string]string{
	"user":      celUser,
	"namespace": fmt.Sprintf(`%[1]s.matches("^system:serviceaccount:[a-z0-9-]+:[a-z0-9.-]+$") ? %[1]s.split(":")[2] : ""`, celUser),
	"node": fmt.Sprintf("%s\n? %s.substring(%d)\n: request.userInfo.?extra[?%q].optMap(names, size(names) == 1 ? names[0] : \"\").orValue(\"\")",
		celIsNode, celUser, len("system:node:"), serviceaccount.NodeNameKey),
}

// celName is a variable's name in a policy, where `namespace` is a reserved word.
func celName(variable string) string {
	return variable + "Name"
}

// CELList writes a list of string literals.
func CELList(values []string) string { return celList(values, strconv.Quote) }

func celList(values []string, write func(string) string) string {
	items := make([]string, len(values))
	for i, value := range values {
		items[i] = write(value)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// celHolds is true for the grant's subjects, in the rule's namespaces.
func celHolds(subjects []rbacv1.Subject, rule *Rule) string {
	var users, groups, either []string
	for _, subject := range subjects {
		if subject.Kind == rbacv1.GroupKind {
			groups = append(groups, subject.Name)
		} else {
			users = append(users, NameOf(subject))
		}
	}
	if len(users) > 0 {
		either = append(either, celUser+" in "+CELList(users))
	}
	if len(groups) > 0 {
		either = append(either, celGroups+".exists(group, group in "+CELList(groups)+")")
	}
	holds := strings.Join(either, " || ")
	if len(rule.Namespaces) > 0 {
		return fmt.Sprintf("(%s) && %s in %s", holds, celNamespace, CELList(rule.Namespaces))
	}
	return holds
}

// variables returns the names of those that the rule's selectors use.
func (r *Rule) variables() (names []string) {
	for _, match := range written.FindAllStringSubmatch(r.FieldSelector+","+r.LabelSelector, -1) {
		names = append(names, match[1])
	}
	return distinct(names)
}

// celSelects returns terms that all hold if the rule selects both the old and the new object.
func celSelects(target Target, rule *Rule) (terms []string) {
	for _, name := range rule.variables() {
		terms = append(terms, "variables."+celName(name)+` != ""`)
	}
	var ofObject []string
	for _, term := range rule.fields {
		comparison := map[selector.Operator]string{selector.In: " == ", selector.NotIn: " != "}[term.Operator] + celValue(term.Values[0])
		switch term.Key {
		case metav1.ObjectNameField:
			terms = append(terms, "request.name"+comparison)
		case namespaceField:
			terms = append(terms, celNamespace+comparison)
		default:
			ofObject = append(ofObject, fmt.Sprintf("%s.optMap(v, string(v)).orValue(%q)%s", celField(term.Key), target.whenAbsent(term.Key), comparison))
		}
	}
	for _, term := range rule.labels {
		ofObject = append(ofObject, celLabel(term))
	}
	if len(ofObject) > 0 {
		terms = append(terms, "[object, oldObject].all(o, o == null ||\n  "+strings.Join(ofObject, " &&\n  ")+")")
	}
	return terms
}

var identifier = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9]*$`)

func celField(path string) string {
	keys := strings.Split(path, ".")
	needsQuotes := func(key string) bool {
		escaped, _ := apiservercel.Escape(key)
		return escaped != key || !identifier.MatchString(key)
	}
	if !slices.ContainsFunc(keys, needsQuotes) {
		return "o.?" + strings.Join(keys, ".?")
	}
	text := "dyn(o)"
	for _, key := range keys {
		text += "[?" + strconv.Quote(key) + "]"
	}
	return text
}

func celLabel(term selector.Requirement) string {
	label := fmt.Sprintf("o.metadata.?labels[?%q]", term.Key)
	test := "v in " + celList(slices.Sorted(slices.Values(term.Values)), celValue)
	if sign, compares := map[selector.Operator]string{selector.Gt: ">", selector.Lt: "<"}[term.Operator]; compares {
		test = fmt.Sprintf(`v.matches("^[0-9]+$") && int(v) %s int(%q)`, sign, term.Values[0])
	}
	holds := fmt.Sprintf("%s.optMap(v, %s).orValue(false)", label, test)
	if term.Operator == selector.Exists || term.Operator == selector.DoesNotExist {
		holds = label + ".hasValue()"
	}
	if term.Operator == selector.NotIn || term.Operator == selector.DoesNotExist {
		return "!" + holds
	}
	return holds
}

// celValue joins a value's text and its variables.
func celValue(value string) string {
	var parts []string
	variables := marked.FindAllStringSubmatch(value, -1)
	for i, text := range marked.Split(value, -1) {
		if text != "" || len(variables) == 0 {
			parts = append(parts, strconv.Quote(text))
		}
		if i < len(variables) {
			parts = append(parts, "variables."+celName(variables[i][1]))
		}
	}
	return strings.Join(parts, " + ")
}
