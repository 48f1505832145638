package input

import (
	"regexp"
	"slices"
	"strings"

	yamlnode "go.yaml.in/yaml/v3"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// Redacted stands where a Secret's value would be printed.
const Redacted = "<redacted>"

var (
	secretKind = regexp.MustCompile(`kind["']?\s*:\s*(?:[&!]\S*\s+)*["']?Secret(?:List)?\b|secretGenerator`)
	harmless   = regexp.MustCompile(`^(?:- )?(?:apiVersion|kind|type): *[\w./-]+$|^(?:- )?(?:metadata|data|stringData):$`)
)

// HoldsSecret goes by the text, so that it also serves a document that does not parse.
func (d *Document) HoldsSecret() bool {
	d.scan()
	return d.holdsSecret
}

// withoutValue keeps a line of a Secret only if it is part of the frame. Any
// other may be a value, or one line of a long one, whatever it looks like.
func withoutValue(line string) string {
	if harmless.MatchString(line) {
		return line
	}
	return ""
}

// secretEntry writes a map entry anew, with its value only if that is plain metadata.
func secretEntry(path objpath.Path, column int, key, value *yamlnode.Node) string {
	within := func(keys ...string) bool {
		return slices.ContainsFunc(path, func(step objpath.Step) bool { return slices.Contains(keys, step.Key) })
	}
	shown := Redacted
	if value.Kind == yamlnode.ScalarNode && within("metadata") && !within("data", "stringData", "annotations") {
		shown = value.Value
	}
	return strings.Repeat(" ", column-1) + key.Value + ": " + shown
}
