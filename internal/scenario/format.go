// Package scenario runs test files: a cluster, and requests with their expected answers.
package scenario

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// file is a test as it is written.
type file struct {
	input.Header `json:",inline"`
	Description  string `json:"description"`
	// Cluster holds objects, and paths as strings.
	Cluster     []json.RawMessage `json:"cluster"`
	Controllers []string          `json:"controllers"`
	Steps       []step            `json:"steps"`
}

type step struct {
	Name   string              `json:"name"`
	As     string              `json:"as"`
	Groups []string            `json:"groups"`
	Extra  map[string][]string `json:"extra"`

	Verb        server.Verb `json:"verb"`
	Target      *target     `json:"target"`
	Subresource string      `json:"subresource"`

	// The bodies stay as written, since the server reports unknown fields in their order.
	Object    json.RawMessage `json:"object"`
	File      string          `json:"file"`
	Patch     json.RawMessage `json:"patch"`
	PatchType string          `json:"patchType"`

	FieldManager    string `json:"fieldManager"`
	FieldValidation string `json:"fieldValidation"`
	Force           bool   `json:"force"`
	DryRun          bool   `json:"dryRun"`

	Expect Expect `json:"expect"`
}

type target struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
}

var patchTypes = map[string]types.PatchType{
	"": types.MergePatchType, "merge": types.MergePatchType, "strategic": types.StrategicMergePatchType, "json": types.JSONPatchType,
}

// Expect is what a step's answer must be. A field that is not set is not compared.
type Expect struct {
	// Allowed defaults to what the other fields imply, and to true if they imply nothing.
	Allowed *bool   `json:"allowed,omitempty"`
	Code    *int    `json:"code,omitempty"`
	Reason  *string `json:"reason,omitempty"`
	// DeniedBy names a stage, an admission plugin or a policy.
	DeniedBy        string          `json:"deniedBy,omitempty"`
	Message         *string         `json:"message,omitempty"`
	MessageContains string          `json:"messageContains,omitempty"`
	Warnings        *[]string       `json:"warnings,omitempty"`
	Object          json.RawMessage `json:"object,omitempty"`
}
