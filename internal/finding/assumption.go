package finding

// Assumption is something that a verdict takes on trust. In JSON it is a sentence.
type Assumption struct {
	// Exists is an object that we took to be in the cluster.
	Exists Subject
	// Schema is a kind that we judged by something other than its CRD.
	Schema Schema
	// Claim is any other assumption, as a clause: "SOPS-encrypted values are valid".
	Claim string
}

// Schema says where the schema of a kind came from.
type Schema struct {
	Kind, Origin string
}

// Assume returns an assumption that is neither about an object's existence nor about a schema.
func Assume(claim string) Assumption {
	return Assumption{Claim: claim}
}

func (a Assumption) String() string {
	switch {
	case a.Claim != "":
		return a.Claim
	case a.Schema.Kind != "":
		return a.Schema.Kind + " has the schema of " + a.Schema.Origin
	}
	return a.Exists.String() + " exists"
}

// MarshalText writes the sentence.
func (a Assumption) MarshalText() ([]byte, error) {
	return []byte(a.String()), nil
}

// UnmarshalText reads the sentence back as a claim.
func (a *Assumption) UnmarshalText(text []byte) error {
	*a = Assume(string(text))
	return nil
}
