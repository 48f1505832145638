// Package testfile declares the format of a test, for those that read one and those that write one.
// docs/test.schema.json describes the same to editors.
package testfile

import (
	"encoding/json"

	"github.com/kubeverdict/kubeverdict/internal/input"
)

// Kind is that of a test's header.
const Kind = "Test"

// File is a test as it is written.
type File struct {
	input.Header `json:",inline"`
	Description  string `json:"description,omitempty"`
	// Platform adds a distribution's own admission and kinds.
	Platform string `json:"platform,omitempty"`
	// Cluster holds objects, and paths as strings.
	Cluster     []json.RawMessage `json:"cluster"`
	Controllers []string          `json:"controllers,omitempty"`
	Steps       []Step            `json:"steps"`
}

// Step is a request, and what its answer must be.
type Step struct {
	Name   string              `json:"name,omitempty"`
	As     string              `json:"as,omitempty"`
	Groups []string            `json:"groups,omitempty"`
	Extra  map[string][]string `json:"extra,omitempty"`

	Verb        string  `json:"verb,omitempty"`
	Target      *Target `json:"target,omitempty"`
	Subresource string  `json:"subresource,omitempty"`

	FieldSelector string `json:"fieldSelector,omitempty"`
	LabelSelector string `json:"labelSelector,omitempty"`
	AllNamespaces bool   `json:"allNamespaces,omitempty"`

	// The bodies stay as written, since the server reports unknown fields in their order.
	Object    json.RawMessage `json:"object,omitempty"`
	File      string          `json:"file,omitempty"`
	Patch     json.RawMessage `json:"patch,omitempty"`
	PatchType string          `json:"patchType,omitempty"`

	FieldManager    string `json:"fieldManager,omitempty"`
	FieldValidation string `json:"fieldValidation,omitempty"`
	Force           bool   `json:"force,omitempty"`
	DryRun          bool   `json:"dryRun,omitempty"`

	Expect Expect `json:"expect"`
}

// Target names what a step is about.
type Target struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
}

// Expect is what a step's answer must be. A field that is not set is not compared.
type Expect struct {
	// Allowed defaults to what the other fields imply, and to true if they imply nothing.
	Allowed *bool   `json:"allowed,omitempty"`
	Code    *int    `json:"code,omitempty"`
	Reason  *string `json:"reason,omitempty"`
	// DeniedBy names a stage, an admission plugin or a policy.
	DeniedBy        string    `json:"deniedBy,omitempty"`
	Message         *string   `json:"message,omitempty"`
	MessageContains string    `json:"messageContains,omitempty"`
	Warnings        *[]string `json:"warnings,omitempty"`
	// AuditAnnotations is a subset of those that the request leaves. A null asks for one to be absent.
	AuditAnnotations map[string]*string `json:"auditAnnotations,omitempty"`
	// Object is a part of the response.
	Object json.RawMessage `json:"object,omitempty"`
}
