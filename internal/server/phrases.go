package server

import (
	"net/http"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file holds all that the server decides by upstream's words, where a Status has no field that tells.
// Its test sends real requests, so a release that rewords one of them fails there.

// isDecodingFault reports whether a refusal is of a body that could not be read as its kind.
func isDecodingFault(status *metav1.Status) bool {
	switch status.Code {
	case http.StatusBadRequest, http.StatusUnsupportedMediaType:
		return true
	case http.StatusUnprocessableEntity:
		return strings.Contains(status.Message, "is invalid: patch: ")
	}
	return strings.HasPrefix(status.Message, "failed to create typed patch") || strings.HasPrefix(status.Message, "failed to convert new object")
}

var failedConversion = regexp.MustCompile(`conversion webhook for .* failed: `)

// needsConversionWebhook reports whether a refusal is that of a conversion webhook which gave no answer.
func needsConversionWebhook(status *metav1.Status) bool {
	return failedConversion.MatchString(status.Message)
}

var policyInMessage = regexp.MustCompile(`(?:ValidatingAdmissionPolicy|policy) ['"]([^'"]+)['"].* denied request`)

// policyNamedBy returns the admission policy that a refusal names, or "". It is the only sign of a policy
// that lacks its parameters, or whose mutation fails.
func policyNamedBy(status *metav1.Status) string {
	if match := policyInMessage.FindStringSubmatch(status.Message); match != nil {
		return match[1]
	}
	return ""
}
