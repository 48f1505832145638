// Package redact takes out of the output what must not be printed: Secrets' values, and values that differ between runs.
package redact

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/stable"
)

// Censor knows the Secrets of one run.
type Censor struct {
	masker *stable.Masker
	// secrets holds every version of each Secret by name, since a policy can quote the old one.
	secrets map[string][]server.Object
	// shared holds the values that a policy could quote about any object: those of its parameters.
	shared []string
}

// New takes every item of a run. If secretsAreParams, a policy could quote any Secret about any object.
func New(items []*input.Item, secretsAreParams bool) *Censor {
	c := &Censor{secrets: map[string][]server.Object{}, masker: stable.NewMasker(func(yield func([]byte) bool) {
		for i, item := range items {
			if (i == 0 || item.Document != items[i-1].Document) && !yield(item.Document.Text) {
				return
			}
		}
	})}
	for _, item := range items {
		if object := item.Object; object != nil && object.GetKind() == "Secret" {
			c.secrets[object.GetName()] = append(c.secrets[object.GetName()], object)
			if secretsAreParams {
				c.shared = append(c.shared, secretValues(object)...)
			}
		}
	}
	return c
}

// quotedValue is where a decoder prints a value in Go's notation, or a whole patch.
var quotedValue = regexp.MustCompile(`(?m)(expected [^,]*, got |cannot unmarshal number )\S.*$|(patch: Invalid value: |^Invalid value: )"(?:map\[|\{)(?:[^"\\]|\\.)*"`)

// For returns the function that cleans each message about an object. The manifest is nil for a document that holds none.
func (c *Censor) For(subject finding.Subject, manifest server.Object) func(string) string {
	values, isSecret := slices.Clone(c.shared), subject.Kind == "Secret"
	if isSecret {
		for _, secret := range c.secrets[subject.Name] {
			values = append(values, secretValues(secret)...)
		}
	}
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	if subject.Name == "" && manifest != nil {
		c.masker.Generated(manifest.GetGenerateName())
	}
	return func(text string) string {
		if isSecret {
			text = quotedValue.ReplaceAllString(text, "${1}${2}"+input.Redacted)
		}
		for _, value := range values {
			text = redact(text, value)
		}
		return c.masker.Mask(text)
	}
}

// secretValues returns each value in every form in which a message could hold it.
func secretValues(secret server.Object) []string {
	var values []string
	add := func(value string) {
		quoted := strconv.Quote(value)
		values = append(values, value, strings.TrimSpace(value), quoted[1:len(quoted)-1])
	}
	add(secret.GetAnnotations()[corev1.LastAppliedConfigAnnotation])
	objpath.Walk(secret.Object, func(path objpath.Path, value any) bool {
		if slices.Contains([]string{"apiVersion", "kind", "metadata", "type", "immutable"}, path[0].Key) {
			return false // whatever else it has may be data under a misspelt name
		}
		switch value.(type) {
		case map[string]any, []any, nil:
			return true
		}
		written := fmt.Sprint(value)
		add(written)
		add(base64.StdEncoding.EncodeToString([]byte(written)))
		if decoded, err := base64.StdEncoding.DecodeString(written); err == nil {
			add(string(decoded))
		}
		return false
	})
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}

// redact replaces a short value only where it stands as a word, or "a" would take every message apart.
func redact(text, value string) string {
	const short = 5
	if len(value) > short {
		return strings.ReplaceAll(text, value, input.Redacted)
	}
	isWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, value)
		out.WriteString(before)
		if !found {
			return out.String()
		}
		if written := out.String(); strings.TrimRightFunc(written, isWord) == written && strings.TrimLeftFunc(after, isWord) == after {
			out.WriteString(input.Redacted)
		} else {
			out.WriteString(value)
		}
		text = after
	}
}
