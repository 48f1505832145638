package server

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"
)

// This file finds what server-side apply may treat otherwise than a create does, with no schema to load.
// It may doubt too much, which only costs time.

// listKeys names, for each list that apply merges by key, the field that tells its items apart. A test holds it to the schemas.
var listKeys = map[string][]string{
	"claims": {"name"}, "containers": {"name"}, "drivers": {"name"}, "env": {"name"}, "ephemeralContainers": {"name"}, "evictionResponders": {"name"},
	"imagePullSecrets": {"name"}, "initContainers": {"name"}, "matchConditions": {"name"}, "resourceClaims": {"name"}, "schedulingGates": {"name"},
	"secrets": {"name"}, "variables": {"name"}, "volumes": {"name"}, "webhooks": {"name"},
	"hostAliases": {"ip"}, "ownerReferences": {"uid"}, "ports": {"containerPort", "port"}, "topologySpreadConstraints": {"topologyKey"},
	"volumeDevices": {"devicePath"}, "volumeMounts": {"mountPath"}, "x-kubernetes-validations": {"rule"},
}

var plainMetadata = []string{"name", "namespace", "labels", "annotations", "finalizers", "ownerReferences", "creationTimestamp"}

const (
	// managedFields may be twice an object's size, and etcd takes 1.5 MiB. A CRD's are small, since its versions are one field.
	maxPlainBytes, maxPlainDefinitionBytes = 400 << 10, 1200 << 10
	// Apply reads its body as YAML, whose keys have a limit.
	maxKeyBytes = 500
	// A refusal is asked twice, and upstream words one in time that is quadratic in its faults. Each key of a map can be one.
	maxPlainKeys = 1000
)

func appliesAsItCreates(object Object) bool {
	metadata, _ := object.Object["metadata"].(map[string]any)
	for key := range metadata {
		if !slices.Contains(plainMetadata, key) {
			return false
		}
	}
	room := maxPlainBytes
	if object.GetKind() == "CustomResourceDefinition" {
		room = maxPlainDefinitionBytes
	}
	return isPlain("", object.Object, &room) && room > 0
}

// isPlain takes about a value's size from room.
func isPlain(key string, value any, room *int) bool {
	*room -= len(key) + len(`"":,`)
	switch value := value.(type) {
	case nil:
		return key == "creationTimestamp"
	case string:
		*room -= len(value)
		return isPlainText(value)
	case int64:
		return value == int64(int32(value)) || key == "maximum" || key == "minimum" // else it may wrap
	case float64:
		return false
	case map[string]any:
		if len(value) > maxPlainKeys {
			return false
		}
		if key == "status" && len(value) > 0 && value["type"] == nil { // not a schema's property of that name
			return false
		}
		for key, child := range value {
			if len(key) > maxKeyBytes || !isPlainText(key) || !isPlain(key, child, room) {
				return false
			}
		}
	case []any:
		// A list of numbers, or of nothing, also decodes into bytes, for which the schema wants a string.
		return len(value) > 0 && !mayRepeat(key, value) && !slices.ContainsFunc(value, func(item any) bool {
			_, isNumber := item.(int64)
			return isNumber || !isPlain("", item, room)
		})
	}
	return true
}

// isPlainText is false for the characters that JSON carries as they are, and YAML refuses or changes.
func isPlainText(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return r >= 0x7f && (r <= 0x9f || r == 0xfeff || r >= utf8.RuneError && r <= 0xffff)
	})
}

// mayRepeat reports whether a list may be a set or a map with two equal keys, or none.
func mayRepeat(name string, items []any) bool {
	if name == "args" || name == "command" {
		return false
	}
	seen := make(map[any]bool, len(items))
	for _, item := range items {
		if fields, ok := item.(map[string]any); ok {
			if listKeys[name] == nil {
				continue
			}
			item = nil
			for _, key := range listKeys[name] {
				item = cmp.Or(item, scalar(fields[key]))
			}
		}
		if item = scalar(item); item == nil || seen[item] {
			return true
		}
		seen[item] = true
	}
	return false
}

// scalar is nil for a value that cannot be a key.
func scalar(value any) any {
	switch value.(type) {
	case string, int64, bool:
		return value
	}
	return nil
}
