package finding

// Forgery holds the further fields of a finding about a label that can be forged.
type Forgery struct {
	Label string `json:"label,omitempty"`
	// On is Node or Namespace.
	On string `json:"on,omitempty"`
	// By holds user and group names.
	By    []string `json:"by,omitempty"`
	Route string   `json:"route,omitempty"`
	// Through holds the bindings that let them.
	Through   []string `json:"through,omitempty"`
	TrustedBy []string `json:"trustedBy,omitempty"`
	// Witness is the file that --witness wrote.
	Witness string `json:"witness,omitempty"`
}
