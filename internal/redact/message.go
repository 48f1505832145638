package redact

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// The phrases of Kubernetes, kustomize and Helm that this package goes by.
var (
	// decodedValue is where a decoder prints a value in Go's notation, or a whole patch.
	decodedValue = regexp.MustCompile(`(?m)(expected [^,]*, got |cannot unmarshal number )\S.*$|(patch: Invalid value: |^Invalid value: )"(?:map\[|\{)(?:[^"\\]|\\.)*"`)
	// policyText is where the message of a policy or a webhook begins.
	policyText = regexp.MustCompile(`denied (?:the )?request: |failed for ValidatingAdmissionPolicy '[^']*' with binding '[^']*': `)
	// validationText marks the server's own validation, which puts any value in quotes.
	validationText = regexp.MustCompile(`\b(?:Invalid value|Required value|Unsupported value|Duplicate value|Too long|Forbidden)\b|` +
		`is invalid: |field not declared in schema|strict decoding error|illegal base64`)
	// quotedByBuild is where a build starts to print an object, a literal, an env file's line or a patch back.
	quotedByBuild = regexp.MustCompile(`(?s)(?:\{"|\[[^\]\n]*=|map\[|\bapiVersion: |(literal source:? |invalid utf8 bytes|unable to parse SM or JSON patch from |` +
		"cannot unmarshal \\S+ |cannot decode |unknown anchor |invalid map key: |unsupported map key|invalid character |out of bounds for value |node contents:|-- FILE)).*")
	// envLine is where kustomize quotes what it took for the name of a variable.
	envLine = regexp.MustCompile(`"(?:[^"\\]|\\.)*"( is not a valid key name)`)
)

func withoutDecodedValues(text string) string {
	return decodedValue.ReplaceAllString(text, "${1}${2}"+input.Redacted)
}

// replaceValues blanks each value in a message, except within a public word. A value that could
// be one of the server's own words, such as "a", goes only if it is in quotes or a policy may have put it there.
func replaceValues(text string, public valueSet, sets ...valueSet) string {
	freeFrom, shortestFree := 0, 4
	if at := policyText.FindStringIndex(text); at != nil {
		freeFrom, shortestFree = at[1], 1
	} else if validationText.MatchString(text) {
		freeFrom = len(text)
	}
	var out strings.Builder
	for i := 0; i < len(text); {
		length := 0
		for _, set := range sets {
			length = max(length, set.longestAt(text[i:]))
		}
		keep := 1
		if word := public.longestAt(text[i:]); word > 0 && word >= length && isWhole(text, i, word) {
			keep = word
		} else if length > 0 {
			isFree := i >= freeFrom && length >= shortestFree && (length > shortestWhole || isWhole(text, i, length))
			if isFree || isDistinctive(text[i:i+length]) || isQuoted(text, i, length) {
				out.WriteString(input.Redacted)
				i += length
				continue
			}
		}
		out.WriteString(text[i : i+keep])
		i += keep
	}
	return out.String()
}

// shortestWhole is the length up to which a value must stand as a word, or "test" would take "latest" apart.
const shortestWhole = 5

func isWhole(text string, start, length int) bool {
	inWord := func(i int) bool {
		return i >= 0 && i < len(text) && (text[i] >= '0' && text[i] <= '9' || text[i]|' ' >= 'a' && text[i]|' ' <= 'z')
	}
	return !inWord(start-1) && !inWord(start+length)
}

func isQuoted(text string, start, length int) bool {
	return strings.HasSuffix(text[:start], `"`) && (strings.HasPrefix(text[start+length:], `"`) || strings.HasPrefix(text[start+length:], `\"`))
}

// BuildError cleans the message of a failed build, where nothing tells what was bound for a Secret. It
// cuts the message where it starts to quote its input, and blanks each of a chart's values that could be a credential.
func BuildError(message string, values ...map[string]any) string {
	message = quotedByBuild.ReplaceAllString(message, "${1}"+input.Redacted)
	message = envLine.ReplaceAllString(message, input.Redacted+"${1}")
	var credentials, keys []string
	for _, tree := range values {
		objpath.Walk(tree, func(path objpath.Path, value any) bool {
			keys = append(keys, path[len(path)-1].Key)
			switch value.(type) {
			case map[string]any, []any, bool, nil:
			default:
				if text := fmt.Sprint(value); input.SuggestsCredential(path.String()) || mayBeCredential(text) {
					credentials = appendEncodings(credentials, text)
				}
			}
			return true
		})
	}
	return replaceValues(message, newValueSet(keys), newValueSet(credentials))
}

var ordinaryValue = regexp.MustCompile(`^(?:[A-Za-z][a-z]*(?:[-./_ ]?[A-Z]?[a-z]{2,})*|v?[0-9.]+[A-Za-z]{0,2})$`)

// mayBeCredential is false for what is plainly made of words, and for a version or a quantity.
func mayBeCredential(text string) bool {
	return isDistinctive(text) && !ordinaryValue.MatchString(text)
}
