package finding

// Forgery holds the further fields of a finding about a label that can be forged.
type Forgery struct {
	Label string `json:"label,omitempty"`
	// On is Node or Namespace.
	On string `json:"on,omitempty"`
	// By holds user and group names.
	By    []string `json:"by,omitempty"`
	Route string   `json:"route,omitempty"`
	// Steps holds the requests by which one of By took the route.
	Steps []Step `json:"steps,omitempty"`
	// Indirect is set for a route that is more than one write of the label, or of what a controller reads.
	Indirect bool `json:"indirect,omitempty"`
	// Administrators is set if RBAC lets all of By do anything.
	Administrators bool `json:"administrators,omitempty"`
	// Through holds the bindings that let them.
	Through   []string `json:"through,omitempty"`
	TrustedBy []string `json:"trustedBy,omitempty"`
	// Witness is the file that --witness wrote.
	Witness string `json:"witness,omitempty"`
}

// Step is one request of a route.
type Step struct {
	As     string   `json:"as"`
	Groups []string `json:"groups,omitempty"`
	Verb   string   `json:"verb"`
	Subject
	Subresource string `json:"subresource,omitempty"`
	// Does says what the request is for.
	Does string `json:"does"`
}
