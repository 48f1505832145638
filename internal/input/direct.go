package input

import (
	"unicode/utf8"

	yamlv2 "go.yaml.in/yaml/v2"
)

// directValue reads YAML with kubectl's parser, and spares the way through JSON text.
// It reports false for all that JSON would change or refuse, and for any fault; Value then takes the long way.
func directValue(text []byte) (any, bool) {
	var parsed any
	if yamlv2.UnmarshalStrict(text, &parsed) != nil {
		return nil, false
	}
	return asJSON(parsed, 0)
}

func asJSON(value any, depth int) (any, bool) {
	ok := depth < maxDepth-1
	switch typed := value.(type) {
	case nil, bool:
		return value, ok
	case string:
		return value, ok && utf8.ValidString(typed)
	case int:
		return int64(typed), ok
	case []any:
		for i := 0; ok && i < len(typed); i++ {
			typed[i], ok = asJSON(typed[i], depth+1)
		}
		return value, ok
	case map[any]any:
		fields := make(map[string]any, len(typed))
		for key, child := range typed {
			name, isText := key.(string)
			if !ok || !isText || !utf8.ValidString(name) {
				return nil, false
			}
			fields[name], ok = asJSON(child, depth+1)
		}
		return fields, ok
	}
	return nil, false
}
