package fields

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// To have upstream treat a field as unknown, in its own words and under each kind of field validation,
// we send the field under a name that no release has, and take that name out of the answer.
const disguise = "-of-a-later-kubernetes"

// Reveal returns a text with the true names of disguised fields.
func Reveal(text string) string {
	return strings.ReplaceAll(text, disguise, "")
}

// Disguise returns the JSON of an object or a patch with the fields that a release does not have renamed; nil if it has none.
func Disguise(minor int, of reflect.Type, body []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return nil // the server says what is wrong with it
	}
	changed := rename(minor, of, value)
	operations, _ := value.([]any)
	for _, operation := range operations {
		if keys, ok := operation.(map[string]any); ok {
			changed = renameInOperation(minor, of, keys) || changed
		}
	}
	if !changed {
		return nil
	}
	disguised, _ := json.Marshal(value) // it came from JSON
	return disguised
}

func rename(minor int, of reflect.Type, value any) bool {
	found := Find(minor, of, value)
	for _, unknown := range found {
		child, _ := unknown.Path.Get(value)
		unknown.Path.Remove(value)
		renamed := slices.Clone(unknown.Path)
		renamed[len(renamed)-1].Key += disguise
		renamed.Set(value, child)
	}
	return len(found) > 0
}

// renameInOperation follows the path of one operation of a JSON patch, and then its value.
func renameInOperation(minor int, of reflect.Type, operation map[string]any) bool {
	pointer, _ := operation["path"].(string)
	steps := strings.Split(pointer, "/")
	for i := 1; i < len(steps) && of != nil; i++ {
		for of.Kind() == reflect.Pointer {
			of = of.Elem()
		}
		_, notIndex := strconv.Atoi(steps[i])
		switch {
		case of.Kind() == reflect.Slice && (notIndex == nil || steps[i] == "-"):
			of = of.Elem()
		case since[field{modelName(of), steps[i]}] > minor:
			steps[i] += disguise
			operation["path"] = strings.Join(steps, "/")
			return true
		default:
			of = typeOf(of, steps[i])
		}
	}
	return of != nil && rename(minor, of, operation["value"])
}
