package finding

// Assumption is something that a verdict takes on trust. In JSON it is a sentence.
type Assumption struct {
	// Exists is an object that we took to be in the cluster.
	Exists Subject
	// Claim is any other assumption, as a clause: "SOPS-encrypted values are valid".
	Claim string
}

// Assume returns an assumption that is not about an object's existence.
func Assume(claim string) Assumption {
	return Assumption{Claim: claim}
}

func (a Assumption) String() string {
	if a.Claim != "" {
		return a.Claim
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
