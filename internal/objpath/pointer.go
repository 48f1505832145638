package objpath

import (
	"strconv"
	"strings"
)

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// Tokens returns the keys and indexes of a JSON pointer.
func Tokens(pointer string) []string {
	tokens := strings.Split(pointer, "/")[1:]
	for i, token := range tokens {
		tokens[i] = pointerEscapes.Replace(token)
	}
	return tokens
}

// Follow returns the path that tokens stand for in a value, and what is there. A number is an index only where that has a list.
func Follow(value any, tokens []string) (path Path, _ any) {
	for _, token := range tokens {
		step := Step{Key: token}
		if _, isList := value.([]any); isList {
			if index, err := strconv.Atoi(token); err == nil && index >= 0 {
				step = Step{Index: index, IsIndex: true}
			}
		}
		path = append(path, step)
		value, _ = Path{step}.Get(value)
	}
	return path, value
}
