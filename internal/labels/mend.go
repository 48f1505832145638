package labels

import (
	"maps"
	"regexp"
	"slices"
	"strings"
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
		words[i] = shellWord(word)
	}
	return strings.Join(words, " ")
}

var plainWord = regexp.MustCompile(`^[\w./-][\w./=-]*$`)

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
