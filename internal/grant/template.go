package grant

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/selector"
)

// template is a parsed selector whose values may hold variables. They are filled
// in after parsing, so a name such as `a,b` can never change what a selector means.
type template []selector.Requirement

// The parsers refuse $(name), so it goes through them as a word that is valid in a label.
const markPrefix = "0kv0"

var (
	written = regexp.MustCompile(`\$\((node|user|namespace)\)`)
	marked  = regexp.MustCompile(markPrefix + `(node|user|namespace)0`)
)

func parseFields(text string) (template, error) {
	parsed, err := fields.ParseSelector(text)
	if err != nil {
		return nil, err
	}
	requirements := selector.FromFields(parsed.Requirements())
	// The parser keeps spaces, and `a != b` would then hold for nearly everything.
	if slices.ContainsFunc(requirements, func(r selector.Requirement) bool {
		return r.Key != strings.TrimSpace(r.Key) || r.Values[0] != strings.TrimSpace(r.Values[0])
	}) {
		return nil, errors.New("a field selector takes no spaces around its operators and commas")
	}
	return requirements, nil
}

func parseLabels(text string) (template, error) {
	parsed, err := labels.ParseToRequirements(text)
	return selector.FromLabels(parsed), err
}

// parseTemplate takes a selector through a parser, with its variables marked.
func parseTemplate(text string, parser func(string) (template, error)) (template, error) {
	if strings.Contains(text, markPrefix) {
		return nil, fmt.Errorf("a selector cannot hold %q", markPrefix)
	}
	text = written.ReplaceAllString(text, markPrefix+"${1}0")
	if strings.Contains(text, "$(") || sight.HasPlaceholder(text) {
		return nil, errors.New("the variables are $(node), $(user) and $(namespace)")
	}
	requirements, err := parser(text)
	if err != nil {
		return nil, errors.New(marked.ReplaceAllString(err.Error(), "$$(${1})"))
	}
	if slices.ContainsFunc(requirements, func(r selector.Requirement) bool { return marked.MatchString(r.Key) }) {
		return nil, errors.New("a variable can stand in a value, not in a key")
	}
	return requirements, nil
}

// fill reports false if the user lacks a variable that the template has.
func (t template) fill(who user.Info) (filled []selector.Requirement, complete bool) {
	complete = true
	for _, requirement := range t {
		requirement.Values = slices.Clone(requirement.Values)
		for i, value := range requirement.Values {
			requirement.Values[i] = marked.ReplaceAllStringFunc(value, func(match string) string {
				text := variable(strings.TrimSuffix(strings.TrimPrefix(match, markPrefix), "0"), who)
				complete = complete && text != ""
				return text
			})
		}
		filled = append(filled, requirement)
	}
	return filled, complete
}

func variable(name string, who user.Info) string {
	switch name {
	case "user":
		return who.GetName()
	case "namespace":
		namespace, _, _ := serviceaccount.SplitUsername(who.GetName()) // empty for anyone else
		return namespace
	}
	if node, ok := strings.CutPrefix(who.GetName(), "system:node:"); ok && slices.Contains(who.GetGroups(), user.NodesGroup) {
		return node
	}
	if names := who.GetExtra()[serviceaccount.NodeNameKey]; len(names) == 1 {
		return names[0]
	}
	return ""
}
