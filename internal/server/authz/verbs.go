package authz

import (
	"slices"
	"strings"
)

// Verbs lists those that the API server or its admission plugins ask the authorizers about, for a resource.
var Verbs = []string{
	"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection", "proxy",
	"use", "bind", "escalate", "impersonate", "approve", "sign", "attest",
	"request-serviceaccounts-token-audience", "unsafe-delete-ignore-read-errors",
}

// IsVerb also accepts the wildcard, and the compound verbs such as impersonate:user-info.
func IsVerb(verb string) bool {
	return verb == "*" || slices.Contains(Verbs, verb) || strings.Contains(verb, ":")
}
