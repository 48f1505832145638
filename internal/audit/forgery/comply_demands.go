package forgery

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/kubeverdict/kubeverdict/internal/celreads"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// This file guesses which labels and annotations a policy asks for. A wrong guess costs a request, since the server judges each.

const labelsField, annotationsField = "labels", "annotations"

// demand is a label or an annotation that a policy names.
type demand struct {
	field, key string
	// likely holds the values that the policy names for it and that objects have, and others every other word of the policy.
	likely, others []string
}

// mostDemands bounds those of one guard.
const mostDemands = 16

// demandReader collects the demands of one guard.
type demandReader struct {
	demands []demand
	words   []string
	// searched holds the fields that CEL goes through, so that any word may be a key.
	searched []string
}

func (gs *guards) readDemands(guard guardName) []demand {
	var reader demandReader
	for _, part := range gs.parts[guard] {
		reader.read(gs.cluster.Object(part.Kind.GroupKind(), part.Namespace, part.Name))
		if part.Kind.Group == gatekeeperConstraints {
			reader.read(gs.cluster.Object(gatekeeperTemplate, "", strings.ToLower(part.Kind.Kind)))
		}
	}
	for _, field := range reader.searched {
		for _, word := range reader.words {
			reader.add(field, word)
		}
	}
	for i := range reader.demands {
		d := &reader.demands[i]
		d.likely, d.others = append(d.likely, gs.valuesInUse(d.field, d.key)...), reader.words
	}
	return reader.demands
}

// valuesInUse returns some that the cluster's own objects have, and that its policies are thus likely to accept.
func (w *world) valuesInUse(field, key string) (values []string) {
	const most = 2
	for _, object := range w.cluster.Given {
		for _, metadata := range []objpath.Path{objpath.Of("metadata"), objpath.Of("spec", "template", "metadata")} {
			value, _ := metadata.Key(field).Key(key).Get(object.Object)
			if text, isText := value.(string); isText && len(values) < most && object.GetKind() != secretKind.Kind && !slices.Contains(values, text) {
				values = append(values, text)
			}
		}
	}
	return values
}

func (r *demandReader) add(field, key string, patterns ...string) {
	i := slices.IndexFunc(r.demands, func(d demand) bool { return d.field == field && d.key == key })
	if i < 0 {
		if len(r.demands) == mostDemands || len(content.IsLabelKey(key)) > 0 {
			return
		}
		i, r.demands = len(r.demands), append(r.demands, demand{field: field, key: key})
	}
	for _, pattern := range patterns {
		r.demands[i].likely = append(r.demands[i].likely, exampleOf(pattern))
	}
}

var (
	// keyInCode matches a key as Rego and JMESPath write it.
	keyInCode = regexp.MustCompile(`\b(labels|annotations)(?:\.(\w[\w-]*)|[.\[]["']([^"']+)["'])`)
	// notDemanded holds the parts of a policy that say what it applies to, or how it answers.
	notDemanded = []string{"status", "match", "exclude", "matchConstraints", "matchResources", "paramKind", "paramRef", "crd", "message", "messageExpression", "expression"}
)

func (r *demandReader) read(object server.Object) {
	if object == nil || object.GetKind() == secretKind.Kind { // a Secret's values must not reach a witness
		return
	}
	r.readCEL(object)
	objpath.Walk(object.Object, func(path objpath.Path, value any) bool {
		text, isText := value.(string)
		if len(path) == 1 {
			return path[0].Key != "metadata" && path[0].Key != "status"
		}
		if slices.Contains(notDemanded, path[len(path)-1].Key) {
			return false
		}
		if isText {
			r.readText(object, path, text)
		}
		return true
	})
}

func (r *demandReader) readCEL(object server.Object) {
	uses, _ := celreads.Deciding(object.Object)
	for _, text := range uses.Strings {
		r.words = append(r.words, exampleOf(text))
	}
	for _, use := range uses.Fields {
		i := slices.IndexFunc(use.Path, func(step string) bool { return step == labelsField || step == annotationsField })
		switch {
		case i < 0 || use.Path[0] != celreads.Object:
		case i+1 < len(use.Path) && use.Path[i+1] != celreads.Item:
			r.add(use.Path[i], use.Path[i+1], use.Compared...)
		case use.Whole || i+1 < len(use.Path):
			r.searched = append(r.searched, use.Path[i])
		}
	}
}

// readText reads Kyverno's patterns and conditions, Rego, and parameters.
func (r *demandReader) readText(object server.Object, path objpath.Path, text string) {
	for _, match := range keyInCode.FindAllStringSubmatch(text, -1) {
		r.add(match[1], match[2]+match[3])
	}
	if !strings.Contains(text, "{") && object.GroupVersionKind().Group != policyKind.Group {
		r.words = append(r.words, wordsOf(text)...)
	}
	end, parent := path[len(path)-1], path[:len(path)-1]
	if field := strings.Trim(parent[len(parent)-1].Key, "=()"); !end.IsIndex && (field == labelsField || field == annotationsField) {
		r.add(field, exampleOf(strings.Trim(end.Key, "=()")), strings.Split(text, "|")...)
		return
	}
	for _, field := range []string{labelsField, annotationsField} {
		if !strings.Contains(strings.ToLower(path.String()), strings.TrimSuffix(field, "s")) {
			continue
		}
		allowed := parent.Key("allowedRegex").Text(object.Object) // as Gatekeeper's library has it
		for _, key := range wordsOf(text) {
			if end.Key != "allowedRegex" {
				r.add(field, key, allowed)
			}
		}
	}
}

// exampleOf returns a text that a pattern matches: a regular expression, or else one with the wildcards ? and *.
func exampleOf(pattern string) string {
	pattern = strings.TrimSpace(pattern)
	if parsed, err := syntax.Parse(pattern, syntax.Perl); err == nil && strings.ContainsAny(pattern, `^$[(+\|`) {
		return matchOf(parsed.Simplify())
	}
	return strings.NewReplacer("?*", "x", "?", "x", "*", "x").Replace(pattern)
}

func matchOf(re *syntax.Regexp) (text string) {
	switch re.Op {
	case syntax.OpLiteral:
		return string(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "x"
	case syntax.OpCharClass: // its runes are the ends of ranges
		for _, plain := range "xX1" {
			for ends := range slices.Chunk(re.Rune, 2) {
				if ends[0] <= plain && plain <= ends[1] {
					return string(plain)
				}
			}
		}
		return string(re.Rune[:min(len(re.Rune), 1)])
	case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
		return matchOf(re.Sub[0])
	case syntax.OpConcat:
		for _, part := range re.Sub {
			text += matchOf(part)
		}
	}
	return text
}
