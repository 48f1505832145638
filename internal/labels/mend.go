package labels

import (
	"maps"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/shell"
)

// mend returns the command that gives an object its predicted labels; "" if it has them.
func mend(o *Object, fieldManager string) string {
	if len(o.Set)+len(o.Removed) == 0 {
		return ""
	}
	words := []string{"kubectl", "label", "--overwrite"}
	if fieldManager != "" {
		words = append(words, "--field-manager="+fieldManager)
	}
	words = append(words, "--", strings.ToLower(o.Kind)+"/"+o.Name)
	for _, key := range slices.Sorted(maps.Keys(o.Set)) {
		words = append(words, key+"="+o.Set[key])
	}
	for _, key := range o.Removed {
		words = append(words, key+"-")
	}
	for i, word := range words {
		words[i] = shell.Quote(word)
	}
	return strings.Join(words, " ")
}
