package kyverno

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// noteImageChecks records the verifyImages rules that may be about one of the object's images. None can be evaluated offline.
func (c *call) noteImageChecks(p *rulePolicy) {
	for _, r := range p.rules {
		if len(r.VerifyImages) == 0 || c.Object == nil || !c.isMatchedBy(p, r) {
			continue
		}
		if excepted, _ := c.isExcepted(p, r); excepted {
			continue
		}
		for _, check := range r.VerifyImages {
			if len(r.ImageExtractors) > 0 || c.hasImageFor(check) {
				enforces := cmp.Or(check.Action, p.spec.Action).enforces() || len(p.spec.Overrides) > 0 && p.enforces(&validateText{}, c.Request)
				c.cannotEvaluate(p.described, enforces, r.uses("verifyImages, which needs a registry"))
			}
		}
	}
}

// hasImageFor errs towards yes: it compares only as much of each reference as is plainly the start of a repository's name.
func (c *call) hasImageFor(check imageCheck) bool {
	references := check.References
	if check.Image != "" {
		references = append(slices.Clip(references), check.Image)
	}
	found := false
	objpath.Walk(c.Object.Object, func(path objpath.Path, value any) bool {
		image, isText := value.(string)
		if !isText || path[len(path)-1].Key != "image" {
			return true
		}
		names := []string{image, c.settings.registry + "/" + image, c.settings.registry + "/library/" + image}
		for _, reference := range references {
			start := reference[:strings.IndexAny(reference+"*", "*?:@{")]
			found = found || slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, start) })
		}
		return true
	})
	return found
}
