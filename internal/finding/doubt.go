package finding

// Doubt is a class of reasons for an unknown verdict. A report groups unknowns by it.
// The package that meets a doubt declares it.
type Doubt struct {
	// Label follows a count of objects: "have no CRD".
	Label string
	// Remedy says how to turn them into verdicts: "give the CRDs with --cluster-state".
	Remedy string
	// Example names what one object lacks, such as an API group. The report lists the commonest.
	Example string
	// Incomplete is set if we failed to look, so that the run cannot pass.
	Incomplete bool
	// Routine is set if the summary says all that there is to say, so that no object is listed for it.
	Routine bool
}

// At returns the finding that makes a verdict unknown.
func (d Doubt) At(place Place, message string) *Finding {
	unknown := Unknown.At(place, message)
	unknown.Doubt = d
	return &unknown
}

// About returns the doubt with an example.
func (d Doubt) About(example string) Doubt {
	d.Example = example
	return d
}

// The doubts that several packages meet.
var (
	// Unreadable is for a file that was found in a folder and cannot be opened.
	Unreadable = Doubt{Label: "cannot be read", Remedy: "mend the file, or skip it in the configuration"}
	// NotChecked is for a limit, a crash, or a named file that cannot be opened.
	NotChecked = Doubt{Label: "could not be checked", Incomplete: true}
	// OurFault is for an object on which this program failed.
	OurFault = Doubt{Label: "met a fault of ours", Remedy: "please report it", Incomplete: true}
	// NotBuilt is for a chart or kustomization that may build elsewhere, or with other values.
	NotBuilt = Doubt{Label: "cannot be built here", Remedy: "give what each one names"}
	// Encrypted is for a verdict that rests on ciphertext.
	Encrypted = Doubt{Label: "rest on encrypted values", Remedy: "check them where they can be decrypted"}
	// Placeholder is for a verdict that rests on a variable with no value.
	Placeholder = Doubt{Label: "rest on a placeholder", Remedy: "give its value with --var"}
)
