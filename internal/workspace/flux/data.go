package flux

import (
	"encoding/base64"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
)

// data is a ConfigMap or a Secret that variables or values come from.
type data struct {
	ref deployer.Ref
	// item is nil if we cannot see the object, or none of its values.
	item    *input.Item
	entries map[string]entry
}

type entry struct {
	text string
	path objpath.Path
	// gap is set if the text is, or holds, something that we cannot see.
	gap *input.Gap
}

func (d data) isSecret() bool { return d.ref.Kind.Kind == "Secret" }

// ciphertext starts each value that SOPS has encrypted, also within a file that a generator took in.
const ciphertext = "ENC[AES256_GCM,"

// data reads a ConfigMap or a Secret of the followed object's namespace.
func (f followed) data(kind, name string) data {
	d := data{ref: f.ref(schema.GroupKind{Kind: kind}, "", name), entries: map[string]entry{}}
	item := f.site.Find(d.ref)
	if item == nil {
		return d
	}
	for _, field := range []string{"data", "stringData"} {
		values, _ := item.Object.Object[field].(map[string]any)
		for key, value := range values {
			e := entry{path: objpath.Of(field, key)}
			e.text, _ = value.(string)
			if d.isSecret() && field == "data" {
				decoded, _ := base64.StdEncoding.DecodeString(e.text) // The server refuses a Secret that does not decode.
				e.text = string(decoded)
			}
			if at := slices.IndexFunc(item.Gaps, func(gap input.Gap) bool { return slices.Equal(gap.Path, e.path) }); at >= 0 {
				e.gap = &item.Gaps[at]
			} else if strings.Contains(e.text, ciphertext) {
				e.gap = &input.Gap{Doubt: finding.Encrypted}
			}
			d.entries[key] = e
		}
	}
	// An operator fills such a Secret later, or an export has left its values out.
	if len(d.entries) > 0 || !d.isSecret() {
		d.item = item
	}
	return d
}

func (e entry) isEncrypted() bool {
	return e.gap != nil && e.gap.Doubt == finding.Encrypted
}
