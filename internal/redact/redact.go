// Package redact takes out of the output what must not be printed: Secrets' values, and values that differ between runs.
//
// An object is cleaned field by field. A message is the server's or a policy's own text, so
// there a value is replaced where it can have been quoted, and never inside a name or a key.
package redact

import (
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/stable"
)

// Censor knows the Secrets of one run. It is not safe for concurrent use.
type Censor struct {
	masker *stable.Masker
	// holders has the items that hold something secret. Every version of an object is there, since a policy can quote the old one.
	holders map[holder][]*input.Item
	// own has the values of the holders, once a message has needed them.
	own map[holder]valueSet
	// shared gives the values that a policy could quote about any object: those of its parameters.
	shared func() valueSet
}

// holder leaves out the namespace, which a manifest need not name.
type holder struct{ kind, name string }

// New takes every item of a run. If secretsAreParams, a policy could quote any Secret about any object.
func New(items []*input.Item, secretsAreParams bool) *Censor {
	c := &Censor{holders: map[holder][]*input.Item{}, own: map[holder]valueSet{}}
	c.masker = stable.NewMasker(func(yield func([]byte) bool) {
		for _, item := range items {
			if item.Object != nil && !eachText(item.Object.Object, func(text string) bool { return yield([]byte(text)) }) {
				return
			}
		}
	})
	var params []*input.Item
	documents := mentions{}
	for _, item := range items {
		isSecret := item.IsSecret()
		if isSecret && secretsAreParams {
			params = append(params, item)
		}
		if item.Object != nil && (isSecret || len(item.Hidden) > 0 || documents.mayEmbedSecret(item)) {
			key := holder{item.Object.GetKind(), item.Object.GetName()}
			c.holders[key] = append(c.holders[key], item)
		}
	}
	c.shared = sync.OnceValue(func() valueSet { return valuesOf(params) })
	return c
}

func (c *Censor) valuesOf(key holder) valueSet {
	values, known := c.own[key]
	if items := c.holders[key]; !known && len(items) > 0 {
		values = valuesOf(items)
		c.own[key] = values
	}
	return values
}

// For returns the function that cleans each message about an object. The manifest is nil for a document that holds none.
func (c *Censor) For(subject finding.Subject, manifest *unstructured.Unstructured) func(string) string {
	key, isSecret := holder{subject.Kind, subject.Name}, input.IsSecretKind(subject.Kind)
	if manifest != nil {
		key, isSecret = holder{manifest.GetKind(), manifest.GetName()}, input.LooksLikeSecret(manifest.Object)
		if key.name == "" {
			c.masker.Generated(manifest.GetGenerateName())
		}
	}
	public := sync.OnceValue(func() valueSet { return publicWords(subject, manifest) })
	return func(text string) string {
		if text == "" {
			return ""
		}
		if isSecret {
			text = withoutDecodedValues(text)
		}
		if own, shared := c.valuesOf(key), c.shared(); len(own)+len(shared) > 0 {
			text = replaceValues(text, public(), own, shared)
		}
		return c.masker.Mask(text)
	}
}

// eachText visits every key and string within a value, until visit returns false.
func eachText(value any, visit func(string) bool) bool {
	switch value := value.(type) {
	case string:
		return visit(value)
	case []any:
		for _, child := range value {
			if !eachText(child, visit) {
				return false
			}
		}
	case map[string]any:
		for key, child := range value {
			if !visit(key) || !eachText(child, visit) {
				return false
			}
		}
	}
	return true
}
