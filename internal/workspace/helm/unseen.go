package helm

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/finding"
)

// Unseen describes values that only the cluster knows. A chart that fails to render with them is unknown.
type Unseen struct {
	Doubt finding.Doubt
	// What names them in a sentence: "Secret shop/values, which is encrypted".
	What string
	// InPlace is set if each one is there as a placeholder. Otherwise any refusal may be for their lack.
	InPlace bool
}

var wholePlaceholder = regexp.MustCompile(`^\$\{[^}]+\}$`)

// consumesPlaceholder reports whether a value that is one placeholder is missing from the output.
// The chart may then have made a number or a choice of it, and nothing in the objects shows where.
func (r *run) consumesPlaceholder() bool {
	isRendered := func(text string) bool {
		return slices.ContainsFunc(r.output.Templates, func(template rendered) bool { return bytes.Contains(template.Text, []byte(text)) })
	}
	for _, values := range r.release.Values {
		for _, value := range scalarsOf(decode(values).decoded) {
			if wholePlaceholder.MatchString(value) && !isRendered(value) && !isRendered(base64.StdEncoding.EncodeToString([]byte(value))) {
				return true
			}
		}
	}
	return false
}

// lackOfAll returns the values that any object of the release may have been rendered without, or nil.
func (r *run) lackOfAll() *Unseen {
	if unseen := r.release.Unseen; unseen != nil && (!unseen.InPlace || r.consumesPlaceholder()) {
		return unseen
	}
	return nil
}

// lackBehind returns what a template was rendered without, or nil.
func (r *run) lackBehind(template rendered) *Unseen {
	if r.lack != nil || template.Lacks == "" {
		return r.lack
	}
	return &Unseen{Doubt: r.whyMissing(template.Lacks).Doubt, What: "the values of the subchart " + template.Lacks + ", which is not available"}
}
