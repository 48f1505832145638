package input

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	yamlnode "go.yaml.in/yaml/v3"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/suggest"
)

// Redacted stands where a Secret's value would be printed.
const Redacted = "<redacted>"

// IsSecretKind reports whether a kind is Secret or SecretList, or a slip for either.
func IsSecretKind(kind string) bool {
	return suggest.IsSlip(strings.TrimSuffix(kind, "List"), "Secret")
}

// LooksLikeSecret reports whether a value is a Secret, or a map that was meant to be one.
func LooksLikeSecret(value any) bool {
	fields, _ := value.(map[string]any)
	kind, _ := fields["kind"].(string)
	secretType, _ := fields["type"].(string)
	return fields["stringData"] != nil || IsSecretKind(kind) ||
		fields["data"] != nil && (secretType == "Opaque" || strings.Contains(secretType, "kubernetes.io/"))
}

// What follows goes by the text, so that it also serves a document that does not parse.
var (
	kindEntry = regexp.MustCompile(`(?i)\bkind\\?["']?\s*:\s*(?:[&!]\S*\s+)*\\?["']?([a-z]+)`)
	// secretSigns match, in lower case, what only a Secret, its generator or a patch for it has. Each starts with plain letters, which are quick to find.
	secretSigns = []*regexp.Regexp{
		regexp.MustCompile(`string_?data\\?["']?\s*:`),
		regexp.MustCompile(`secrets?_?gen\w*\\?["']?\s*:`),
		regexp.MustCompile(`type["']?\s*:\s*["']?(?:opaque|[a-z.]*kubernetes\.io/[a-z])`),
		regexp.MustCompile(`path["']?\s*:\s*["']?/(?:string)?data\b`),
	}
	// hiddenKind matches, likewise, a kind that may be anything.
	hiddenKind = regexp.MustCompile(`\nkind *: *["']?[>|*$#{]`)
	// wholeSign matches what an object has beside its kind, and a piece of a Secret's value, such as a kubeconfig, does not.
	wholeSign      = regexp.MustCompile(`\bmetadata["']?\s*:|kustomize\.config\.k8s\.io/|kubeverdict/v`)
	secretKindLine = regexp.MustCompile(`(?m)^kind: *["']?Secret["']?\s*$`)
	credentialWord = regexp.MustCompile(`(?i)passw|pwd|secret|token|credential|auth|(?:api|access|private).?key|://[^/\s]*@`)
	frameLine      = regexp.MustCompile(`^(?:- )?(?:(?:apiVersion|kind|type): *[\w./-]+|(?:metadata|data|stringData):(?: *[\[{])?)$`)
	plainKey       = regexp.MustCompile(`^[\w./-]{1,63}$`)
)

// SuggestsCredential reports whether a key or a line has a word such as "password".
func SuggestsCredential(text string) bool {
	return credentialWord.MatchString(text)
}

// signs is what a text shows of holding a Secret.
type signs struct {
	// hasKind is false for a values file, a JSON patch, or a piece of some other document.
	hasKind     bool
	secretKinds int
	secretParts bool
}

func signsOf(text []byte) signs {
	lower := append([]byte("\n"), bytes.ToLower(text)...)
	startsWord := func(match []int) bool { return !syntax.IsWordChar(rune(lower[match[0]-1])) }
	found := signs{secretParts: hiddenKind.Match(lower) || slices.ContainsFunc(secretSigns, func(sign *regexp.Regexp) bool {
		return slices.ContainsFunc(sign.FindAllIndex(lower, -1), startsWord)
	})}
	for _, match := range kindEntry.FindAllSubmatch(text, -1) {
		found.hasKind = true
		if IsSecretKind(string(match[1])) {
			found.secretKinds++
		}
	}
	return found
}

// HoldsSecret reports whether the document may hold a Secret's value.
func (d *Document) HoldsSecret() bool {
	d.scanSigns.Do(func() {
		found := signsOf(d.Text)
		d.hasKind = found.hasKind
		d.holdsSecret = found.secretParts || found.secretKinds > 0 && found.secretKinds > countReferences(d.root())
	})
	return d.holdsSecret || d.followsBadSeparator || d.malformed && (!d.hasKind || !wholeSign.Match(d.Text))
}

// countReferences counts the maps below a node that only point to a Secret, as in `{kind: Secret, name: login}`.
// A patch's target is none, since the patch beside it holds the values.
func countReferences(node *yamlnode.Node) int {
	if node == nil {
		return 0
	}
	count := 0
	for i, child := range node.Content {
		if node.Kind == yamlnode.MappingNode && i%2 == 1 && node.Content[i-1].Value == "target" {
			continue
		}
		if isReference(child) {
			count++
		} else {
			count += countReferences(child)
		}
	}
	return count
}

func isReference(node *yamlnode.Node) bool {
	if node.Kind != yamlnode.MappingNode || slices.ContainsFunc(node.Content, func(n *yamlnode.Node) bool { return n.Kind != yamlnode.ScalarNode }) {
		return false
	}
	_, kind := child(node, objpath.Step{Key: "kind"})
	_, name := child(node, objpath.Step{Key: "name"})
	return kind != nil && kind.Value == "Secret" && name != nil
}

// excerpt returns a line of the document if it is sure to show no Secret's value, and else "".
func (d *Document) excerpt(line string) string {
	if frameLine.MatchString(line) || !d.HoldsSecret() && (d.hasKind || !SuggestsCredential(line)) { // The first test spares a scan of the text.
		return line
	}
	return ""
}

// frameOnly keeps a line of a Secret only if it is part of the frame. Any
// other may be a value, or one line of a long one, whatever it looks like.
func frameOnly(line string) string {
	if frameLine.MatchString(line) {
		return line
	}
	return ""
}

// isPublic reports whether a field of a Secret may be printed: it names the Secret, or is a label.
func isPublic(path objpath.Path) bool {
	for len(path) > 2 && path[0].Key == "items" {
		path = path[2:]
	}
	if len(path) < 2 || path[0].Key != "metadata" {
		return false
	}
	return len(path) == 2 && slices.Contains([]string{"name", "generateName", "namespace"}, path[1].Key) ||
		len(path) == 3 && path[1].Key == "labels"
}

// secretEntry writes a map entry anew, with its value only if that is public.
// A key with no value, or of an odd form, may be a value that has lost its place.
func secretEntry(path objpath.Path, column int, key, value *yamlnode.Node) string {
	if !plainKey.MatchString(key.Value) || value.Tag == "!!null" {
		return ""
	}
	shown := Redacted
	if value.Kind == yamlnode.ScalarNode && isPublic(path) && !strings.Contains(value.Value, "\n") {
		shown = value.Value
	}
	return strings.Repeat(" ", column-1) + key.Value + ": " + shown
}

// IsSecret reports whether the item is a Secret, or was meant to be one.
func (i *Item) IsSecret() bool {
	return i.Object != nil && LooksLikeSecret(i.Object.Object)
}

// SwallowedSecret reports whether a Secret has run into the item for want of a `---`, and so may have left its data there.
func (i *Item) SwallowedSecret() bool {
	return i.Object != nil && i.Document.odd && len(i.Root) == 0 && !i.IsSecret() && secretKindLine.Match(i.Document.Text)
}

// MayShowSecret reports whether what is said of the item may depend on a value of a Secret that it is, holds or was made with.
func (i *Item) MayShowSecret() bool {
	return i.Object != nil && (i.NearSecret || i.IsSecret() || i.Document.HoldsSecret())
}

// guard takes the excerpt from the place of a Secret's field, which may lie in a
// file that shows no sign of that, such as a patch, an env file or a chart's values.
func (i *Item) guard(path objpath.Path, place finding.Place) finding.Place {
	if place.Excerpt == "" || !i.IsSecret() || strings.HasSuffix(place.Excerpt, ": "+Redacted) {
		return place
	}
	if !isPublic(path) || !strings.HasPrefix(strings.TrimLeft(place.Excerpt, " -"), path[len(path)-1].Key+":") || !isOneEntry(place.Excerpt) {
		place.Excerpt = frameOnly(place.Excerpt)
	}
	return place
}

// isOneEntry reports whether a line is sure to hold no more than one value.
func isOneEntry(line string) bool {
	return !strings.Contains(line, ",")
}

var quotedInput = regexp.MustCompile(`(invalid map key|unsupported map key|unknown anchor|anchor|cannot decode|cannot unmarshal|invalid character|unsupported value)(?s:.*)`)

// withoutQuotes drops the part of a parser's error that quotes the input, if that may be a Secret's.
func (d *Document) withoutQuotes(message string) string {
	if !d.HoldsSecret() {
		return message
	}
	return quotedInput.ReplaceAllString(message, "$1 "+Redacted)
}
