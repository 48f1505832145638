package objpath

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Resolve reads a field as the API server writes it, against the value that it
// is about, and returns as much of the path as exists there. The text alone is
// ambiguous, since keys may hold dots. It reads validation's `a.b[0].c[key]` and
// server-side apply's `.a.b[name="x"].c[="y"]`.
func Resolve(field string, root any) (path Path, complete bool) {
	for field != "" {
		var (
			step Step
			ok   bool
		)
		switch value := root.(type) {
		case map[string]any:
			if step.Key, field, ok = cutKey(field, value); ok {
				root = value[step.Key]
			}
		case []any:
			step.IsIndex = true
			if step.Index, field, ok = cutItem(field, value); ok {
				root = value[step.Index]
			}
		}
		if !ok {
			return path, false
		}
		path = append(path, step)
	}
	return path, true
}

// cutKey takes the longest key of entries that the field starts with.
func cutKey(field string, entries map[string]any) (key, rest string, ok bool) {
	field, bracketed := strings.CutPrefix(field, "[")
	if !bracketed {
		field = strings.TrimPrefix(field, ".")
	}
	for end := len(field); end >= 0; end-- {
		rest := field[end:]
		if bracketed {
			if rest, ok = strings.CutPrefix(rest, "]"); !ok {
				continue
			}
		} else if rest != "" && rest[0] != '.' && rest[0] != '[' {
			continue
		}
		if _, ok := entries[field[:end]]; ok {
			return field[:end], rest, true
		}
	}
	return "", "", false
}

var (
	byIndex = regexp.MustCompile(`^(?:\[(\d+)\]|\.(\d+))`)
	byKeys  = regexp.MustCompile(`^\[(?:[^=,\]]*=(?:"(?:[^"\\]|\\.)*"|[^,\]]*),?)+\]`)
	keyPair = regexp.MustCompile(`([^=,\[\]]*)=("(?:[^"\\]|\\.)*"|[^,\]]*)`)
)

// cutItem takes an index, or the last item with the given keys: of two with the same, the second is at fault.
func cutItem(field string, items []any) (index int, rest string, ok bool) {
	if match := byIndex.FindStringSubmatch(field); match != nil {
		index, err := strconv.Atoi(match[1] + match[2])
		return index, field[len(match[0]):], err == nil && index < len(items)
	}
	selector := byKeys.FindString(field)
	if selector == "" {
		return 0, "", false
	}
	pairs := keyPair.FindAllStringSubmatch(selector, -1)
	index, most := 0, 0
	for i, item := range items {
		if matched := matchKeys(item, pairs); matched > 0 && (matched >= most || matched >= len(pairs)-1) {
			index, most = i, matched
		}
	}
	return index, field[len(selector):], most > 0
}

// matchKeys counts the keys that an item has; 0 if one differs. A key that it lacks may have been defaulted.
func matchKeys(item any, pairs [][]string) int {
	matched := 0
	for _, pair := range pairs {
		value := item
		if pair[1] != "" {
			var ok bool
			if value, ok = Of(pair[1]).Get(item); !ok {
				continue
			}
		}
		text := fmt.Sprint(value)
		if _, isString := value.(string); isString {
			text = strconv.Quote(text)
		}
		if text != pair[2] {
			return 0
		}
		matched++
	}
	return matched
}
