package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// valueSet holds strings in order, so that a search takes the logarithm of their number.
type valueSet []string

func newValueSet(values []string) valueSet {
	slices.Sort(values)
	return slices.DeleteFunc(slices.Compact(values), func(value string) bool { return value == "" })
}

// longestAt returns the length of the longest member with which a text starts, or 0.
func (s valueSet) longestAt(text string) int {
	for text != "" {
		at, found := slices.BinarySearch(s, text)
		if found {
			return len(text)
		}
		if at == 0 {
			break
		}
		// Any member that starts the text also starts the member that sorts just before it.
		before, shared := s[at-1], 0
		for shared < min(len(before), len(text)) && before[shared] == text[shared] {
			shared++
		}
		text = text[:shared]
	}
	return 0
}

// valuesOf returns the secret values of items, in every form in which a message could hold them.
func valuesOf(items []*input.Item) valueSet {
	var values []string
	for _, item := range items {
		for _, hidden := range item.Hidden {
			values = appendEncodings(values, hidden)
		}
		secretFields(item.Object.Object, func(path objpath.Path, value any) {
			if isMisplacedValue(path, value) {
				values = appendForms(values, path[len(path)-1].Key)
			} else if value != nil {
				values = appendEncodings(values, fmt.Sprint(value))
			}
		})
	}
	return newValueSet(values)
}

func appendEncodings(values []string, written string) []string {
	values = append(appendForms(values, written), base64.StdEncoding.EncodeToString([]byte(written)))
	if decoded, err := base64.StdEncoding.DecodeString(written); err == nil {
		values = appendForms(values, string(decoded))
	}
	return values
}

// appendForms adds a value as it is, as Go and JSON quote it, and line by line.
func appendForms(values []string, value string) []string {
	asGo := strconv.Quote(value)
	asJSON, _ := json.Marshal(value) // a string always encodes
	values = append(values, value, strings.TrimSpace(value), asGo[1:len(asGo)-1], string(asJSON[1:len(asJSON)-1]))
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); isDistinctive(line) {
			values = append(values, line)
		}
	}
	return values
}

// isDistinctive reports whether a value is too unusual to be one of a message's own words or numbers.
func isDistinctive(value string) bool {
	const short, longestWord = 5, 15
	isWord := strings.Trim(value, "abcdefghijklmnopqrstuvwxyz") == ""
	return len(value) > longestWord || len(value) > short && !isWord
}
