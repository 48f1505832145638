package forgery

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/authz"
)

// classes tells which names and objects admission cannot tell apart, so that one of each is enough to try.
// A policy tells them apart by the strings that it or its parameters hold, or by asking the authorizer.
type classes struct {
	strings  []string
	patterns []*regexp.Regexp
	// asksAuthorizer is set if what else an identity may do can decide a write.
	asksAuthorizer bool
	// roles holds the rules that each subject is bound to, by the binding's namespace.
	roles map[[2]string][]string
	known map[string]string
}

var celString = regexp.MustCompile(`'([^'\n]*)'|"([^"\n]*)"`)

func newClasses(audited Cluster, bindings []*authz.Binding) *classes {
	c := &classes{known: map[string]string{}, roles: map[[2]string][]string{}}
	stored := cluster.Admission(audited.Server)
	for _, object := range audited.Given {
		if object.GroupVersionKind().Group == admissionv1.GroupName || isParams(stored, object) {
			c.read(object)
		}
	}
	c.strings = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(c.strings))), func(text string) bool { return text == "" })
	for _, text := range c.strings {
		if pattern, err := regexp.Compile(text); err == nil && strings.ContainsAny(text, `^$[(|*+\`) {
			c.patterns = append(c.patterns, pattern)
		}
	}
	ids := map[string]string{}
	for _, binding := range bindings {
		rules := fmt.Sprint(binding.Role.Kind, binding.Role.Name)
		if binding.Role.Kind == "Role" {
			rules = fmt.Sprint(binding.Rules)
		}
		if ids[rules] == "" {
			ids[rules] = fmt.Sprint(len(ids))
		}
		for _, subject := range binding.Subjects {
			key := [2]string{authz.NameOf(subject), binding.Namespace}
			c.roles[key] = append(c.roles[key], ids[rules])
		}
	}
	return c
}

func isParams(stored cluster.Stored, object server.Object) bool {
	return slices.ContainsFunc(stored.Bindings, func(b *cluster.Binding) bool { return b.Takes(object) })
}

func (c *classes) read(object server.Object) {
	objpath.Walk(object.Object, func(path objpath.Path, value any) bool {
		text, isText := value.(string)
		switch key := path[len(path)-1].Key; {
		case slices.Contains([]string{"metadata", "status", "message", "messageExpression", "clientConfig"}, key):
			return false
		case key == "expression":
			c.asksAuthorizer = c.asksAuthorizer || strings.Contains(text, "authorizer")
			for _, match := range celString.FindAllStringSubmatch(text, -1) {
				c.strings = append(c.strings, match[1]+match[2])
			}
		case isText:
			c.strings = append(append(c.strings, key), strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" ,\n", r) })...)
		}
		return true
	})
}

// of returns the same text for two that every string and pattern relates to alike; "" if none does.
func (c *classes) of(text string) string {
	class, ok := c.known[text]
	if ok {
		return class
	}
	for i, part := range c.strings {
		if strings.Contains(text, part) {
			class += fmt.Sprint(i, text == part, strings.HasPrefix(text, part), strings.HasSuffix(text, part))
		}
	}
	for i, pattern := range c.patterns {
		if pattern.MatchString(text) {
			class += fmt.Sprint("~", i)
		}
	}
	c.known[text] = class
	return class
}

func (c *classes) ofEntries(entries map[string]string) (class string) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if named := c.of(key); named != "" {
			class += named + "=" + c.of(entries[key]) + ","
		}
	}
	return class
}

// ofSubject also goes by the subject's roles, everywhere and in one namespace, if they can matter.
func (c *classes) ofSubject(subject rbacv1.Subject, namespace string, rolesMatter bool) string {
	name := authz.NameOf(subject)
	class := subject.Kind + c.of(name) + "/" + c.of(subject.Namespace)
	if strings.HasPrefix(name, "system:") && subject.Kind != rbacv1.ServiceAccountKind { // the server itself knows some of these
		class += name
	}
	if rolesMatter || c.asksAuthorizer {
		class += fmt.Sprint(c.roles[[2]string{name, ""}], c.roles[[2]string{name, namespace}])
	}
	return class
}
